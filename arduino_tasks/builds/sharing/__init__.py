"""Compiles each source file once for each way in which it really differs, and hands the objects to arduino-cli."""
