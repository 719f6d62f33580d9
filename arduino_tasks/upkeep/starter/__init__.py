"""The files that `init` writes into a repository."""
