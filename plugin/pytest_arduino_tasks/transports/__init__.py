"""The ways to reach a board: a serial port, the simulator, a socket and a pluggable monitor."""
