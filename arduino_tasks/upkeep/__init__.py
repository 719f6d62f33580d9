"""Looking after a repository: sizes, pins, disk space, and its first files."""
