"""Finds the sketches below a folder."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path

MAIN_SUFFIXES = (".ino", ".pde")

_GENERATED_NAMES = frozenset({"build", "node_modules", "__pycache__"})
_GENERATED_MARKS = frozenset({"pyvenv.cfg", "conda-meta", "build.options.json"})


@dataclass(frozen=True)
class NearSketch:
    """A folder that arduino-cli refuses as a sketch, because none of its .ino files is named after it."""

    folder: Path
    files: tuple[str, ...]

    @property
    def advice(self) -> str:
        name = self.folder.resolve().name
        likely_main = [file for file in self.files if Path(file).stem.casefold() == name.casefold()] or self.files
        if len(likely_main) == 1:
            return f"Rename {likely_main[0]} to {name}.ino, or give the folder the name of that file."
        return f"One of its {len(self.files)} sketch files must be called {name}.ino."


def main_file_name(folder_name: str, names: Collection[str]) -> str | None:
    """The file that makes a folder with these entries a sketch."""
    return next((folder_name + suffix for suffix in MAIN_SUFFIXES if folder_name + suffix in names), None)


def is_generated(folder_name: str, names: Collection[str]) -> bool:
    """Whether a folder with these entries is a virtual environment or build output."""
    generated = folder_name in _GENERATED_NAMES or not _GENERATED_MARKS.isdisjoint(names)
    return generated and not main_file_name(folder_name, names)


def entries(folder: str | Path) -> dict[str, os.DirEntry[str]]:
    """The entries of a folder, sorted by name. A folder that does not exist has none."""
    try:
        with os.scandir(folder) as found:
            return {entry.name: entry for entry in sorted(found, key=lambda entry: entry.name)}
    except (FileNotFoundError, NotADirectoryError):
        return {}


def is_folder(entry: os.DirEntry[str]) -> bool:
    return os.path.isdir(entry) if entry.is_symlink() else entry.is_dir()  # `is_dir` raises on a loop.


def find_sketches(root: Path, ignored: Collection[Path] = ()) -> Iterator[Path]:
    """The main file of each sketch. One that several paths lead to is found once, by its real path if possible."""
    return (found for found in scan(root, ignored) if isinstance(found, Path))


def scan(root: Path, ignored: Collection[Path] = ()) -> Iterator[Path | NearSketch]:
    """The main file of each sketch, and each folder that is nearly a sketch."""
    sketch_folders = set()
    for folder, real_name, names in _walk(root, ignored):
        if main := main_file_name(real_name, names):
            sketch_folders.add(folder)
            if folder / main not in ignored:
                yield folder / main
            continue
        files = [name for name in names if name.lower().endswith(MAIN_SUFFIXES) and not name.startswith(".")]
        files = [name for name in files if folder / name not in ignored and (folder / name).is_file()]
        if files and sketch_folders.isdisjoint(folder.parents):  # Within a sketch, they are drafts or old versions.
            yield NearSketch(folder, tuple(files))


def _walk(root: Path, ignored: Collection[Path]) -> Iterator[tuple[Path, str, Collection[str]]]:
    """Each folder that may hold sources, with its real name and the names of its entries. Parents come first."""
    seen: set[str] = set()
    folders = [root]
    links: list[Path] = []
    while folders or links:
        folder = folders.pop() if folders else links.pop(0)
        real = os.path.realpath(folder)
        if real in seen or not os.access(folder, os.R_OK | os.X_OK):
            continue
        seen.add(real)
        contents = entries(folder)
        if folder != root and is_generated(folder.name, contents):
            continue
        yield folder, os.path.basename(real), contents
        for entry in reversed(contents.values()):
            if entry.name.startswith(".") or not is_folder(entry):
                continue
            child = folder / entry.name
            if child in ignored:
                continue
            if not entry.is_symlink():
                folders.append(child)
            elif not root.is_relative_to(child.resolve()):
                links.append(child)
