"""Compiles may fill every core while a simulated board is flashed."""

import contextlib
import os

import psutil

from ci.lab import session
from tests.harness import profiles, says


@contextlib.contextmanager
def starved(pid, rivals):
    core = {min(os.sched_getaffinity(0))}
    # Linux may share a core out by session, so each rival gets its own.
    busy = [
        psutil.Popen(["sh", "-c", "while kill -0 $PPID; do :; done"], start_new_session=True) for _ in range(rivals)
    ]
    try:
        for it in (pid, *(it.pid for it in busy)):
            os.sched_setaffinity(it, core)
        yield
    finally:
        for it in busy:
            it.kill()
            it.wait()


def test_a_simulated_board_keeps_up_with_the_uploader(repo, tmp_path):
    repo.sketch("A", says('"hi"'), profiles("uno"))
    repo.build()
    others = set(psutil.Process().children())
    with session.board(tmp_path / "uno") as port:
        (board,) = (it for it in set(psutil.Process().children()) - others if "simulator" in it.exe())
        with starved(board.pid, rivals=10):
            done = repo.run("avrdude", "-patmega328p", "-carduino", "-P", port, "-DUflash:w:A/build/uno/A.ino.hex:i")
    assert "not responding" not in done
