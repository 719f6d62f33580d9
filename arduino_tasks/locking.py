"""Locks between runs. The system frees them when their holder dies."""

from __future__ import annotations

import contextlib
import itertools
import os
from collections.abc import Callable, Iterator
from pathlib import Path

from arduino_tasks.errors import CancelledError, TasksError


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


@contextlib.contextmanager
def shared(path: Path, *, alone: bool, on_wait: Callable[[], None]) -> Iterator[None]:
    """Hold a lock along with others, or else `alone`. The file is an SQLite database in which nothing is stored."""
    import sqlite3

    import filelock

    with contextlib.suppress(FileNotFoundError):
        if path.stat().st_size:  # It is damaged, and SQLite would refuse it.
            os.truncate(path, 0)
    with contextlib.ExitStack() as stack:
        try:
            lock = stack.enter_context(contextlib.closing(filelock.ReadWriteLock(path, is_singleton=False)))
            acquire = lock.acquire_write if alone else lock.acquire_read
            for attempt in itertools.count():
                with contextlib.suppress(filelock.Timeout):
                    acquire(timeout=0.2)  # In slices, because Ctrl-C does not interrupt SQLite's own wait.
                    break
                if attempt == 0:
                    on_wait()
        except sqlite3.Error as error:
            raise TasksError(f"Cannot lock {path}: {error}. Is its disk full or read-only?") from None
        stack.callback(lock.release)
        yield
