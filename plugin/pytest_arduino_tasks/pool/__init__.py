"""Runs on a list of boards: on all at once, off a bad one, and planned for CI."""
