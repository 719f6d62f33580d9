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
        names, pattern = self._spellings
        return pattern.sub(lambda match: f"${{{names[match[0]]}}}", text)

    def local(self, text: str) -> str:
        return _NAME.sub(lambda match: self.folders.get(match[1], match[0]), text)

    @functools.cached_property
    def _spellings(self) -> tuple[dict[str, str], re.Pattern[str]]:
        pairs = [*((Path(folder), name) for name, folder in self.folders.items()), *self._aliases.items()]
        names = {spelling: name for folder, name in pairs for spelling in (str(folder), folder.as_posix())}
        longest_first = sorted(names, key=len, reverse=True)
        return names, re.compile(f"(?:{'|'.join(map(re.escape, longest_first))})(?=[/\\\\\"']|$)")
