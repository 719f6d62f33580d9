"""Tells the files that a platform's scripts write into the sketch or the platform from those that a user saves.

Such a file would make its cell stale with every build. So it counts as what it was before the scripts got to it: we
remember that for each content that they leave. Any other content is the user's, and counts as itself.

A file that changed during a compile is watched during the next, before and after each group of scripts. One write at
the right moment may still be an editor's, so a script must have been seen at a file before its changes are excused.
"""

from __future__ import annotations

import functools
from collections.abc import Collection, Iterable
from pathlib import Path

import msgspec

from arduino_tasks.builds.cache import Cache
from arduino_tasks.builds.digests import file_digest, file_stamps
from arduino_tasks.builds.inputs import Inputs
from arduino_tasks.files import read_record, write_json
from arduino_tasks.toolchain.pauses import Pauses

Originals = dict[str, dict[str, str]]  # By path, and by each digest that a script left there: the digest before.

_MOST_DIGESTS = 50


class Watch:
    """Who wrote to some files during one compile."""

    def __init__(self, paths: Collection[str]) -> None:
        self.paths = paths
        self.by_scripts: list[tuple[str, str, str]] = []  # Each write: the path, and its digests before and after.
        self.by_others: set[str] = set()
        self._stamps = {path: file_stamps(path) for path in paths}
        self._digests = {path: file_digest(path) for path in paths}

    def surround(self, groups: Iterable[str], pauses: Pauses) -> None:
        for group in groups if self.paths else ():
            pauses.before(group, self.look)
            pauses.after(group, functools.partial(self.look, after_scripts=True))

    def look(self, *, after_scripts: bool = False) -> None:
        for path in self.paths:
            stamps = file_stamps(path)
            if stamps == self._stamps[path]:
                continue
            digest = file_digest(path)
            if after_scripts:
                self.by_scripts.append((path, self._digests[path], digest))
            else:
                self.by_others.add(path)
            self._stamps[path] = stamps
            self._digests[path] = digest


class ScriptOutputs:
    def __init__(self, cache: Cache) -> None:
        self._cache = cache
        self._file = cache.folder / "script-outputs"

    def originals(self) -> Originals:
        try:
            return msgspec.convert(read_record(self._file), Originals)
        except msgspec.ValidationError:
            return {}

    def known_in(self, inputs: Inputs) -> set[str]:
        return {path for path in self.originals() if folder_of(path, inputs)}

    def expect(self, paths: Iterable[str]) -> None:
        """Take these for a script's files without having seen it at them."""
        with self._cache.lock(self._file.name, "noting a script's files"):
            write_json(self._file, {path: {} for path in paths} | self.originals())

    def learn(self, watch: Watch, new_files: Collection[str]) -> set[str]:
        """Note what the scripts did, and return the files whose changes are excused.

        `new_files` appeared during the compile before. If a script has now written one, it made that one too.
        """
        if not watch.by_scripts:
            return set(watch.paths) - watch.by_others
        unexcused = set(watch.by_others)
        with self._cache.lock(self._file.name, "noting a script's files"):
            originals = self.originals()
            trusted = {*originals, *new_files}
            for path, before, after in watch.by_scripts:
                if path in watch.by_others:
                    continue
                known = originals.setdefault(path, {})
                if path in new_files:
                    known[before] = ""
                if before != after and path in trusted:
                    known[after] = known.get(before, before)
                elif before != after:
                    unexcused.add(path)
                originals[path] = dict(list(known.items())[-_MOST_DIGESTS:])
            write_json(self._file, originals)
        return set(watch.paths) - unexcused


def folder_of(path: str, inputs: Inputs) -> Path | None:
    """The sketch or the platform that holds this file."""
    folders = [tree.folder for tree in (inputs.sketch, *inputs.platforms.trees.values())]
    return next((folder for folder in folders if Path(path).is_relative_to(folder)), None)
