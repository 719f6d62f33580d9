"""Finds the cells that a change since a git ref can affect, with no earlier build. In doubt a cell is affected."""

from __future__ import annotations

import functools
import os
import re
from collections.abc import Sequence
from pathlib import Path

from arduino_tasks.errors import TasksError
from arduino_tasks.project import build_config, git, rules, sources
from arduino_tasks.project.model import Cell
from arduino_tasks.project.sketch_yaml import FILE_NAMES

# An include, `__has_include`, `.incbin`, macro or option that names a path outside its own folder.
_REACHES_OUT = re.compile(rb"""(?:["<]|-I\s*|-include\s*)(?:[\w./-]*/)?\.\./|include\s*\(?\s*["<]/|-I\s*"?/""")
_STEERS_BUILDS = re.compile(r"(?:boards|platform|programmers)(?:\.local)?\.txt|arduino-cli\.yaml|.*\.(?:ld|a|so)")
_NEVER_COMPILED = (".md", ".rst", ".adoc", ".py", ".yml", ".yaml", ".toml", ".lock", ".ino")


class Changes:
    def __init__(self, root: Path, ref: str, all_cells: Sequence[Cell]) -> None:
        try:
            self._top = git.top_level(root)
            self._paths = {it for it in git.changed_since(self._top, ref) if "__pycache__" not in it.parts}
        except TasksError as error:
            raise TasksError(f"--changed: {error}") from None
        self._sketch_changed = functools.cache(self._check_sketch)
        self._library_changed = functools.cache(self._check_library)
        self._cells = all_cells
        self._sketches = {cell.sketch.folder for cell in all_cells}
        libraries = {folder for cell in all_cells for folder in cell.profile.library_folders}
        # What belongs to no sketch or library can reach any cell, through an option, a symlink or the sketchbook.
        homes = self._sketches | {it / "src" if sources.has_src_layout(it) else it for it in libraries}
        strays = (
            it
            for it in self._paths
            if _STEERS_BUILDS.fullmatch(it.name) or (sources.is_code(it.name) and it.suffix != ".ino")
        )
        self._dotenv_changed = any(it.name == ".env" for it in self._paths)
        self._everything = root / "pyproject.toml" in self._paths or any(homes.isdisjoint(it.parents) for it in strays)

    def affect(self, cell: Cell) -> bool:
        # Adding or removing a nearer sketch.yaml changes the profile as much as editing the one in effect.
        folders = (it for it in cell.sketch.main_file.parents if it.is_relative_to(cell.profile_file.parent))
        profile_files = {folder / name for folder in folders for name in FILE_NAMES} | {cell.profile_file.resolve()}
        return (
            self._everything
            or not self._paths.isdisjoint(profile_files)
            or (self._dotenv_changed and bool(build_config.read(cell.sketch).defines))
            or self._sketch_changed(cell.sketch.folder)
            or any(map(self._library_changed, cell.profile.library_folders))
        )

    def affect_tests_of(self, cell: Cell) -> bool:
        """Also true for a changed peer or test, and for Python outside the sketches, which any test may import."""
        folder = cell.sketch.folder
        peers = (it for it in self._cells if it.sketch.folder.parent == folder)
        shared = (it for it in self._paths if it.suffix in (".py", ".ini", ".toml") or it.name == ".env")
        return (
            any(map(self.affect, (cell, *peers)))
            or any(path.is_relative_to(folder) for path in self._paths)
            or any(self._sketches.isdisjoint(path.parents) for path in shared)
        )

    def _check_sketch(self, folder: Path) -> bool:
        own = (name for name in self._names_below(folder) if sources.is_sketch_input(name))
        visible = any(not name.startswith(".") or rules.MARKER.fullmatch(name) for name in own)
        return visible or self._may_differ(folder, sources.sketch_files(folder))

    def _check_library(self, folder: Path) -> bool:
        names = self._names_below(folder)
        if sources.has_src_layout(folder):
            direct = any(name == "library.properties" or name.partition("/")[0] == "src" for name in names)
        else:
            direct = any(sources.is_flat_library_input(name) for name in names)
        return direct or self._may_differ(folder, sources.library_files(folder))

    def _names_below(self, folder: Path) -> list[str]:
        """The changed paths below a folder, less those of the sketches within it."""
        names = []
        for path in self._paths:
            if path.is_relative_to(folder):
                name = path.relative_to(folder).as_posix()
                between = (parent for parent in path.parents if folder in parent.parents)
                if name.startswith("src/") or self._sketches.isdisjoint(between):
                    names.append(name)
        return names

    def _may_differ(self, folder: Path, files: sources.Files) -> bool:
        """Whether git cannot see the folder, or the folder draws on a changed file elsewhere."""
        if not folder.is_relative_to(self._top) or not self._paths.isdisjoint((folder, *folder.parents)):
            return True  # Outside the repository, or in a submodule that changed.
        others_changed = any(it.suffix not in _NEVER_COMPILED for it in self._paths)
        for name, path in files:
            real = Path(os.path.realpath(path))
            if real in self._paths or not real.is_relative_to(self._top):
                return True
            if others_changed and sources.is_code(name) and real.is_file() and _REACHES_OUT.search(real.read_bytes()):
                return True
        return False
