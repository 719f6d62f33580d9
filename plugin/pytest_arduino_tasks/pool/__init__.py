"""Runs on a list of boards: on all of them at once, or planned for CI."""
