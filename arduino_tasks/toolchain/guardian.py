"""Ends the processes that carry a mark in their environment.

arduino-cli gives each child a process group of its own, and a host core detaches altogether, so no signal to a group
reaches them all. The environment is the one thing that they all inherit, on every system.

Run as a script, this file waits for its owner to die, even by `kill -9`, and then ends what the owner left behind.
It imports nothing of ours, so that it starts in a few milliseconds.
"""

from __future__ import annotations

import contextlib
import sys
import time

GRACE_SECONDS = 2.0
GIVE_UP_SECONDS = 10.0  # A process stuck in a driver cannot be killed at all.


def end_marked(variable: str, prefix: str, patience: float = 0.0, only: int | None = None) -> None:
    """Wait `patience` seconds for the marked processes to leave, then ask them to, then kill them."""
    import psutil

    def marked() -> list[psutil.Process]:
        found = []
        for pid in [only] if only else psutil.pids():
            with contextlib.suppress(psutil.Error, OSError):
                process = psutil.Process(pid)
                mark = process.environ().get(variable)
                if mark is not None and mark.startswith(prefix):
                    found.append(process)
        return found

    deadline = time.monotonic() + patience
    asked: set[int] = set()
    # A process shows no environment while it replaces its program, so one empty look is not enough.
    while (processes := marked() or marked()) and (late := time.monotonic() - deadline) < GIVE_UP_SECONDS:
        for process in processes:
            with contextlib.suppress(psutil.Error):
                if late > GRACE_SECONDS:
                    process.kill()
                elif late >= 0 and process.pid not in asked:
                    asked.add(process.pid)
                    process.terminate()
        time.sleep(0.005)


if __name__ == "__main__":
    sys.stdin.buffer.read()  # The owner holds the other end of this pipe and never writes.
    end_marked(sys.argv[1], "")
