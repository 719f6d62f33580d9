"""A pluggable monitor whose boards are programs: it runs the file at the port's address."""

import json
import socket
import subprocess
import sys


def main() -> None:
    board = None
    for line in sys.stdin:
        verb, _, rest = line.strip().partition(" ")
        answer: dict[str, object] = {"eventType": verb.lower(), "message": "OK", "protocolVersion": 1}
        if verb == "DESCRIBE":
            answer["port_description"] = {"protocol": sys.argv[1], "configuration_parameters": {}}
        elif verb == "OPEN":
            client, _, address = rest.partition(" ")
            host, _, port = client.rpartition(":")
            with socket.create_connection((host, int(port))) as link:
                command = [address.removeprefix("lab://"), "attached"]
                board = subprocess.Popen(command, stdin=link.fileno(), stdout=link.fileno())
        elif verb in ("CLOSE", "QUIT") and board:
            board.kill()
            board.wait()
        print(json.dumps(answer), flush=True)
        if verb == "QUIT":
            return


if __name__ == "__main__":
    main()
