"""Runs with a list of boards: which can take each test, running on all at once, and moving off a bad one."""
