"""Digests of files and folders. Content decides; a file's stamps only save us from reading it again."""

from __future__ import annotations

import hashlib
import json
import os
import stat
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from arduino_tasks import system
from arduino_tasks.files import read_record, write_json
from arduino_tasks.project import sources

ABSENT = ""

# A file this young could change again within one tick of the file system's clock, and keep its stamps.
_SETTLED_NS = 2_000_000_000
_ALWAYS_READ_BELOW = 0 if system.HAS_CHANGE_TIME else 1024 * 1024
_MAX_REMEMBERED = 100_000


def digest_of(value: object) -> str:
    """The digest of anything that JSON can hold."""
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=str).encode()).hexdigest()[:32]


def file_digest(path: str | Path) -> str:
    try:
        with open(path, "rb", buffering=0) as file:
            digest = hashlib.sha256()
            while block := file.read(1 << 20):
                digest.update(block)
    except OSError:
        return ABSENT
    return digest.hexdigest()


class Memo:
    """The digests of earlier runs, each valid while its file keeps its size, inode and both of its times."""

    def __init__(self, file: Path) -> None:
        self._file = file
        self._earlier = read_record(file)
        self._new: dict[str, str] = {}
        self._saving = threading.Lock()

    def look(self, path: str) -> tuple[str, str]:
        """A file's digest and its stamps."""
        try:
            status = os.stat(path)
        except OSError:
            return ABSENT, ""
        if not stat.S_ISREG(status.st_mode):
            return ABSENT, ""
        stamps = f"{status.st_size} {status.st_ino} {status.st_mtime_ns} {status.st_ctime_ns}"
        known_stamps, _, digest = str(self._new.get(path) or self._earlier.get(path)).rpartition(" ")
        if known_stamps != stamps or status.st_size < _ALWAYS_READ_BELOW:
            settled = time.time_ns() - status.st_ctime_ns > _SETTLED_NS
            digest = file_digest(path)
            if settled and digest and known_stamps != stamps:
                self._new[path] = f"{stamps} {digest}"
        return digest, stamps

    def save(self) -> None:
        with self._saving:
            new, self._new = self._new, {}
            if new:
                self._earlier = self._earlier | new if len(self._earlier) < _MAX_REMEMBERED else new
                write_json(self._file, self._earlier)


@dataclass(frozen=True)
class Tree:
    """The files of a folder that can change a build."""

    files: dict[str, str]  # Digests by name.
    paths: frozenset[str]
    stamps: int  # Differs after any write, even one that was undone.

    @cached_property
    def digest(self) -> str:
        return digest_of(self.files)

    @cached_property
    def shape(self) -> str:
        """All but the content of code, which the compiler's dependency lists cover file by file."""
        return digest_of({name: sources.is_code(name) or digest for name, digest in self.files.items()})


class Snapshot:
    """The file system at one moment: each file and folder is looked at once, however many cells use it."""

    def __init__(self, memo: Memo) -> None:
        self._memo = memo
        self._files: dict[str, tuple[str, str]] = {}
        self._trees: dict[tuple[object, Path], Tree] = {}

    def file(self, path: str) -> str:
        return self._look(path)[0]

    def tree(self, listing: Callable[[Path], sources.Files], folder: Path) -> Tree:
        if (listing, folder) not in self._trees:
            looks = {name: (path, *self._look(path)) for name, path in listing(folder)}
            self._trees[listing, folder] = Tree(
                {name: digest for name, (_, digest, _) in looks.items() if digest},
                frozenset(path for path, _, _ in looks.values()),
                hash(tuple(looks.values())),
            )
        return self._trees[listing, folder]

    def observe(self, subject: str) -> str:
        """The state of a file or, if `subject` ends in a slash, the names of the headers in a folder."""
        if not subject.endswith("/"):
            return self.file(subject)
        if subject not in self._files:
            self._files[subject] = digest_of(sorted(name for name, _ in sources.nearby_headers(Path(subject)))), ""
        return self._files[subject][0]

    def _look(self, path: str) -> tuple[str, str]:
        if path not in self._files:
            self._files[path] = self._memo.look(path)
        return self._files[path]
