"""Boards: their ports, the locks that give each one user at a time, and the simulator."""
