"""Wraps the firmware as ESP-IDF does an application: a header, a segment, a checksum, and a hash of all that."""

import functools
import hashlib
import operator
import struct
import sys
from pathlib import Path

if __name__ == "__main__":
    firmware = Path(f"{sys.argv[1]}.bin")
    description = bytes(0x90) + hashlib.sha256(Path(f"{sys.argv[1]}.elf").read_bytes()).digest()
    segment = description + firmware.read_bytes()
    image = b"\xe9\x01" + bytes(21) + b"\x01" + struct.pack("<II", 0, len(segment)) + segment
    image += bytes(15 - len(image) % 16) + bytes([functools.reduce(operator.xor, segment, 0xEF)])
    image += hashlib.sha256(image).digest()
    firmware.write_bytes(image)
    Path(f"{sys.argv[1]}.merged.bin").write_bytes((b"\xff" * 0x10000 + image).ljust(4 << 20, b"\xff"))
