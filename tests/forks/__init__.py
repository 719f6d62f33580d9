"""A stand-in for the `python` command, which runs nox and pytest in forks of a process that has their imports done.

Imports are most of what a short command costs. A fork skips them, and still has an environment, a working folder,
standard streams, module state and an exit status of its own. Its `sys.executable` is the stand-in, so the pytest that
`hw` starts and xdist's workers are forks too.

The process that the caller sees is only a client of `server`, so a test of signals or process ids needs the real one.
"""

import contextlib
import os
import socket
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from ci.lab.debian import write_script

HERE = Path(__file__).parent
MARK = "LAB_FORK_SERVER"

# The last pattern is how xdist starts a worker.
LAUNCHER = """
case "$1 $2 $3" in
  "-m nox "* | "-m pytest "* | "-P -m pytest" | "-m arduino_tasks "* | "-u -c import sys;exec("*)
    exec "{python}" -I -S "{client}" "{address}" "$@" ;;
esac
exec "{python}" "$@"
"""


@dataclass(frozen=True)
class Forks:
    python: str
    server_pid: int

    def includes(self, process):
        """The system shows the server's environment for a fork, and for each fork of that."""
        return process.pid != self.server_pid and process.environ().get(MARK) == self.python


@contextlib.contextmanager
def serving(env):
    # Not among pytest's folders, since the path of a socket must be short.
    with tempfile.TemporaryDirectory(prefix="forks-") as folder, socket.socket(socket.AF_UNIX) as listener:
        python = os.path.join(folder, "python")
        address = os.path.join(folder, "socket")
        write_script(Path(python), LAUNCHER.format(python=sys.executable, client=HERE / "client.py", address=address))
        listener.bind(address)
        listener.listen()
        with subprocess.Popen(
            [sys.executable, "-P", HERE / "server.py", str(listener.fileno()), MARK],
            cwd=folder,
            env=env | {MARK: python},
            stdin=subprocess.PIPE,
            pass_fds=[listener.fileno()],
            start_new_session=True,
        ) as server:
            listener.close()  # If the server fails, its clients are refused, and do not wait for it.
            yield Forks(python, server.pid)
