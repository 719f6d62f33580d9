"""The queue for boards. A waiter's ticket names the boards that later runs must leave to it."""

from __future__ import annotations

import contextlib
import json
import os
import time
from collections.abc import Collection
from pathlib import Path

from arduino_tasks.files import read_record, remove

# A waiter touches its ticket at every look. One that was killed or suspended thus soon holds up nobody.
_ALIVE_SECONDS = 2.0
_ABANDONED_SECONDS = 600.0


def shared_mode(folder: Path) -> int:
    """Whoever may write to the lock folder may use the files in it."""
    return 0o644 | (folder.stat().st_mode & 0o022)


def write_shared(path: Path, value: object) -> None:
    """In place: in a folder that users share, one may not replace or create over another's file."""
    with contextlib.suppress(FileExistsError):
        path.touch(exist_ok=False)
        path.chmod(shared_mode(path.parent))
    with open(os.open(path, os.O_WRONLY | os.O_TRUNC | getattr(os, "O_NOFOLLOW", 0)), "w", encoding="ascii") as file:
        json.dump(value, file)


class Ticket:
    def __init__(self, folder: Path) -> None:
        self._file = folder / f"waiting-{time.time_ns():020}-{os.urandom(4).hex()}"
        self._keys: list[str] | None = None

    def promised_to_earlier(self) -> set[str]:
        keys: set[str] = set()
        for file in self._file.parent.glob("waiting-*"):
            with contextlib.suppress(OSError):  # It has just been served, or is not ours to delete.
                age = time.time() - file.stat().st_mtime
                if age > _ABANDONED_SECONDS:
                    file.unlink()
                elif age < _ALIVE_SECONDS and file.name < self._file.name:
                    keys.update(read_record(file).get("keys", ()))
        return keys

    def wait_for(self, keys: Collection[str]) -> None:
        if self._keys == sorted(keys) and self._file.exists():
            os.utime(self._file)
        else:
            self._keys = sorted(keys)
            write_shared(self._file, {"keys": self._keys})

    def close(self) -> None:
        remove(self._file)
