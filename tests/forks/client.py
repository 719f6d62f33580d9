"""Has the server run Python's arguments with this process's streams, folder and environment, and ends as that does.

It starts a thousand times, so it imports only what is built in.
"""

import _socket
import marshal
import posix
import sys

if __name__ == "__main__":
    address, *arguments = sys.argv[1:]
    connection = _socket.socket(_socket.AF_UNIX)
    connection.connect(address)
    streams = b"".join(number.to_bytes(4, sys.byteorder) for number in range(3))
    connection.sendmsg([b"."], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, streams)])
    connection.sendall(marshal.dumps((arguments, posix.getcwd(), posix.environ)))
    [status] = connection.recv(1)
    posix._exit(status)
