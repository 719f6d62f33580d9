"""Uploads to a board of `wired_board.py`: flash.py PORT PROGRAM"""

import sys

import serial

port, program = sys.argv[1:]
with serial.serial_for_url(port, timeout=20) as link:
    link.write(b"\0upload " + program.encode() + b"\n")
    if not link.read_until(b"\0done\n").endswith(b"\0done\n"):
        sys.exit("The board did not answer.")
