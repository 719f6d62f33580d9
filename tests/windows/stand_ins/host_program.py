"""Stands in for a host core's program: it sends what the firmware would print, and then echoes one connection."""

import json
import os
import re
import socket
import sys
from pathlib import Path


def main():
    firmware = Path(sys.argv[1])
    printed = re.findall(rb'println\("(.*?)"\)', firmware.read_bytes())
    with socket.create_server(("127.0.0.1", 0)) as server:
        info = {"port": server.getsockname()[1], "pid": os.getpid()}
        Path(f"{firmware}.host-arduino.json").write_text(json.dumps(info))
        print("listening", flush=True)
        connection, _ = server.accept()
    with connection:
        connection.sendall(b"".join(line + b"\r\n" for line in printed))
        while received := connection.recv(4096):
            connection.sendall(received)


if __name__ == "__main__":
    main()
