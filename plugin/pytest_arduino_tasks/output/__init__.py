"""What a board has said: kept on disk, searched, and read for results and crashes."""
