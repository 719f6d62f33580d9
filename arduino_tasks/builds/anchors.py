"""Writes paths from named folders, so that a record made in one checkout holds in another."""

from __future__ import annotations

import functools
import re
from collections.abc import Mapping
from pathlib import Path

_NAME = re.compile(r"\$\{(\w+)\}")


class Anchors:
    def __init__(self, folders: Mapping[str, Path], aliases: Mapping[Path, str] | None = None) -> None:
        """`aliases` are our own stand-ins for some of the `folders`. They are written as the folder they stand for."""
        self.folders = {name: str(folder) for name, folder in folders.items()}
        self._aliases = aliases or {}

    def extended(self, folders: Mapping[str, Path], aliases: Mapping[Path, str] | None = None) -> Anchors:
        return Anchors({name: Path(it) for name, it in self.folders.items()} | dict(folders), aliases)

    def portable(self, text: str) -> str:
        for spelling, name in self._spellings:
            if spelling in text:
                for end in "/\\\"'\0":  # Whole names only: /a/lib is no part of /a/lib2.
                    text = f"{text}\0".replace(spelling + end, name + end)[:-1]
        return text

    def local(self, text: str) -> str:
        return _NAME.sub(lambda match: self.folders.get(match[1], match[0]), text)

    @functools.cached_property
    def _spellings(self) -> list[tuple[str, str]]:
        """The longest first, so that a folder within another gets its own name."""
        pairs = [*((Path(folder), name) for name, folder in self.folders.items()), *self._aliases.items()]
        names = {spelling: f"${{{name}}}" for folder, name in pairs for spelling in (str(folder), folder.as_posix())}
        return sorted(names.items(), key=lambda item: len(item[0]), reverse=True)
