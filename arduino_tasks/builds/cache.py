"""The build cache. Whatever is missing or damaged in it is a miss, never an error or a wrong result."""

from __future__ import annotations

import contextlib
import hashlib
import json
import os
import shutil
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from arduino_tasks import locking, system
from arduino_tasks.builds.digests import digest_of, file_digest
from arduino_tasks.errors import CancelledError
from arduino_tasks.files import TEMPORARY_PREFIX, disk_usage, remove, temporary_beside
from arduino_tasks.project.discovery import entries
from arduino_tasks.project.settings import Settings
from arduino_tasks.toolchain.cli import Cli

FORMAT = 1  # Part of every key. Raise it when records or what keys cover change.

_RECORD = "record"
_ABANDONED_SECONDS = 3600


@dataclass(frozen=True)
class Entry:
    """A record and the files that belong to it, written and dropped together."""

    folder: str
    record: dict[str, Any]

    @property
    def files(self) -> dict[str, str]:
        """Digests by name."""
        files: dict[str, str] = self.record["files"]
        return files

    def copy(self, name: str, target: Path) -> bool:
        """Copy a file out. False if it was damaged or has just been dropped."""
        try:
            with open(os.path.join(self.folder, self.files[name]), "rb", buffering=0) as source:
                data = source.readall()
        except FileNotFoundError:
            return False
        if hashlib.sha256(data).hexdigest() != self.files[name]:
            return False
        mode = 0o777 if name in self.record["programs"] else 0o666
        with open(target, "wb", opener=lambda path, flags: os.open(path, flags, mode)) as file:
            file.write(data)
        return True

    def mark_used(self) -> None:
        with contextlib.suppress(FileNotFoundError):
            os.utime(self.folder)


class Cache:
    def __init__(self) -> None:
        self.home = system.cache_folder()
        self.folder = self.home / "builds"  # All that `clean_caches --cache` removes.
        self.folder.mkdir(parents=True, exist_ok=True)
        if self.home.stat().st_mode & 0o077:  # It holds the values of defines. A restored archive may be open to all.
            self.home.chmod(0o700)
        self._entries = self.folder / "entries"
        self._grown = False

    def cli(self, settings: Settings, *, ask_again: bool = False, offline: bool = False) -> Cli:
        return Cli.find(settings, self.folder / "cli", ask_again=ask_again, offline=offline)

    def find(self, key: str, since: float = 0.0) -> Iterator[Entry]:
        """The variants stored under a key, other than those older than `since`."""
        for variant in entries(os.path.join(self._entries, key)).values():
            try:
                with open(os.path.join(variant.path, _RECORD), "rb") as file:
                    check, _, body = file.read().decode().partition("\n")
            except (OSError, ValueError):
                continue
            if check == digest_of(body) and (record := json.loads(body))["created"] >= since:
                yield Entry(variant.path, record)

    def put(self, key: str, variant: str, record: dict[str, Any], files: Mapping[str, Path]) -> Entry:
        target = self._entries / key / variant
        with self._scratch() as draft:
            record = record | {"created": time.time(), "files": {name: file_digest(it) for name, it in files.items()}}
            record["programs"] = [name for name, source in files.items() if os.access(source, os.X_OK)]
            for name, source in files.items():
                shutil.copyfile(source, draft / record["files"][name])
            body = json.dumps(record)
            (draft / _RECORD).write_bytes(f"{digest_of(body)}\n{body}".encode())
            self._drop(target)
            with contextlib.suppress(OSError):  # Another run stored or pruned this key just now. Either will do.
                target.parent.mkdir(exist_ok=True)
                draft.rename(target)
        self._grown = True
        return Entry(str(target), record)

    def prune(self, limit: int) -> None:
        """Drop what was used longest ago until the rest fits, and what killed runs left behind."""
        if not self._grown:
            return
        self._grown = False
        held = []
        for key in entries(self._entries).values():
            with contextlib.suppress(FileNotFoundError):
                if not key.name.startswith(TEMPORARY_PREFIX):
                    held += [(it.stat().st_mtime, disk_usage(it.path), Path(it)) for it in entries(key.path).values()]
                elif time.time() - key.stat().st_mtime > _ABANDONED_SECONDS:
                    shutil.rmtree(key)
        total = 0
        for _, size, folder in sorted(held, reverse=True):
            total += size
            if total > limit:
                self._drop(folder)
                with contextlib.suppress(OSError):  # The key has other variants.
                    folder.parent.rmdir()
        for folder in self.idle_workspaces():
            remove(folder)

    def idle_workspaces(self) -> Iterator[Path]:
        """The working folders that killed runs left behind. Each is locked until the next is asked for."""
        for name in entries(self.folder / "work"):
            with contextlib.suppress(CancelledError), self.lock(name, cancelled=lambda: True):
                yield self.folder / "work" / name

    def lock(self, name: str, cancelled: Callable[[], bool]) -> contextlib.AbstractContextManager[None]:
        return locking.exclusive(self.folder / "locks" / name, cancelled=cancelled)

    def in_use(
        self, *, alone: bool = False, on_wait: Callable[[], None] = lambda: None
    ) -> contextlib.AbstractContextManager[None]:
        """Builds and uploads share this lock. Cleaning holds it alone."""
        return locking.shared(self.home / "in-use.db", alone=alone, on_wait=on_wait)

    @contextlib.contextmanager
    def _scratch(self) -> Iterator[Path]:
        folder = temporary_beside(self._entries / "draft")
        folder.mkdir(parents=True)
        try:
            yield folder
        finally:
            remove(folder)

    def _drop(self, folder: Path) -> None:
        if folder.exists():
            with self._scratch() as trash, contextlib.suppress(FileNotFoundError):
                # At once, so that no reader sees half an entry.
                system.despite_readers(lambda: folder.rename(trash / "old"))
