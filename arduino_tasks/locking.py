"""Locks between runs. The system frees them when their holder dies."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator
from pathlib import Path

from arduino_tasks.errors import CancelledError


@contextlib.contextmanager
def exclusive(
    path: Path, *, cancelled: Callable[[], bool] = lambda: False, on_wait: Callable[[], None] = lambda: None
) -> Iterator[None]:
    """Hold a lock file against other processes and other threads."""
    import filelock

    lock = filelock.FileLock(path, poll_interval=0.01, preserve_lock_file=True)
    try:
        try:
            lock.acquire(blocking=False)
        except filelock.Timeout:
            if cancelled():
                raise
            on_wait()
            lock.acquire(cancel_check=cancelled)
    except filelock.Timeout:
        raise CancelledError("Stopped.") from None
    try:
        yield
    finally:
        lock.release()
