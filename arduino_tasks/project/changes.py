"""Finds the cells that a change since a git ref can affect, with no earlier build.

A changed path affects a cell unless it is known not to. It is known not to if it is none of the cell's own files,
nothing in the cell's text can name it, and it is of a kind that arduino-cli does not take up by itself.
"""

from __future__ import annotations

import functools
import os
import re
from collections.abc import Sequence
from pathlib import Path

from arduino_tasks.errors import TasksError
from arduino_tasks.files import MAX_CONFIG_BYTES, contains
from arduino_tasks.log import log
from arduino_tasks.project import build_config, git, rules, sources
from arduino_tasks.project.model import Cell, CellOptions, Sketch
from arduino_tasks.project.reach import Reach, may_read
from arduino_tasks.project.sketch_yaml import FILE_NAMES

_BUILD_CONFIGURATION = re.compile(r"(?:boards|platform|programmers)(?:\.local)?\.txt|arduino-cli\.yaml|.*\.(?:ld|a|so)")
_TOOLCHAIN_MARKERS = ("platform.txt", "package_index.json")  # What marks a platform, and arduino-cli's data folder.
_DOCUMENT = re.compile(
    r"""(?: (?:.*/)? (?:readme|change(?:log|s)|licen[cs]e|copying|notice|contributing|authors|code_of_conduct)
            (?:[.-]\w+)?? (?:\.(?:md|rst|adoc|txt))?
          | (?:.*/)? (?:keywords\.txt | \.git(?:ignore|modules) | \.editorconfig | \.clang-format)
          | (?:docs?|\.github)/.*\.(?:md|rst|adoc|txt|html|pdf|png|jpe?g|gif|svg|ya?ml) | [^/]*\.(?:md|rst|adoc) )""",
    re.IGNORECASE | re.VERBOSE,
)


class _TestSource:
    """Python files that are searched for many names. The small ones are kept in memory."""

    def __init__(self, files: list[Path]) -> None:
        self._large = [file for file in files if file.stat().st_size > MAX_CONFIG_BYTES]
        self._text = b"\n".join(file.read_bytes() for file in files if file not in self._large)

    def mentions(self, name: str) -> bool:
        encoded = os.fsencode(name)
        return encoded in self._text or any(contains(file, encoded) for file in self._large)


class Changes:
    """The paths that differ from a git ref, and the cells that they can affect."""

    def __init__(self, root: Path, ref: str, all_cells: Sequence[Cell]) -> None:
        try:
            self._top = git.top_level(root)
            changed = git.changed_since(self._top, ref)
            self._folders = git.changed_links_since(self._top, ref)
        except TasksError as error:
            raise TasksError(f"--changed: {error}") from None
        self._paths = sorted(path for path in changed if "__pycache__" not in path.parts)
        self._folders |= {path for path in self._paths if path.is_symlink() or path.is_dir()}
        self._root = root
        self._cells = all_cells
        self._sketches = {cell.sketch.folder for cell in all_cells}
        self._libraries: set[Path] = set()
        for cell in all_cells:
            self._libraries.update(cell.profile.library_folders)
        self._sketch_reach = functools.lru_cache(maxsize=16)(self._read_sketch)
        self._library_reach = functools.cache(self._read_library)
        self._reaches_any_cell = functools.cache(self._may_reach_any_cell)
        self._leaves_repository = functools.lru_cache(maxsize=64)(self._reaches_outside)
        self._test_source = functools.cache(self._read_test_source)

    def affect(self, cell: Cell) -> bool:
        cause = next((path for path in self._paths if self._may_change(cell, path)), None)
        if cause:
            log.debug("%s is selected, because %s changed", cell.id, cause)
        return cause is not None or self._reads_outside_repository(cell)

    def affect_tests_of(self, cell: Cell) -> bool:
        """A test can open any file. It is taken to leave alone only documents, and other sketches and libraries."""
        peers = (other for other in self._cells if other.sketch.folder.parent == cell.sketch.folder)
        if self.affect(cell) or any(self.affect(peer) for peer in peers):
            return True
        return any(self._may_be_opened(cell, path) for path in self._paths)

    def _may_change(self, cell: Cell, path: Path) -> bool:
        if self._is_declared_input(cell, path) or self._reaches_any_cell(path):
            return True
        # Without a pin, arduino-cli takes libraries and platforms from folders that may lead into the repository.
        if not cell.profile.pinned and not self._is_known_harmless(path):
            return True
        return may_read(self._reaches(cell), path, may_be_on_include_path=not self._is_in_example(path))

    def _is_declared_input(self, cell: Cell, path: Path) -> bool:
        """The same files as in the cell's key in the cache, but also those that are gone."""
        folder = cell.sketch.folder
        if path.name == ".env":
            return bool(build_config.read(cell.sketch, cell.profile_file).defines(cell))
        if path.name == build_config.FILE_NAME and path in build_config.candidates(cell.sketch, cell.profile_file):
            return True
        if path.name in FILE_NAMES:  # Adding or removing a nearer one changes the profile too.
            is_on_the_way = folder.is_relative_to(path.parent) and path.is_relative_to(cell.profile_file.parent)
            if is_on_the_way or path == cell.profile_file:
                return True
        if path == cell.profile_file.resolve():
            return True
        if name := self._name_within(folder, path):
            is_own = sources.is_sketch_input(name) and not self._is_hidden_document(path)
            if is_own or rules.MARKER.fullmatch(name):
                return True
        return any(self._is_in_library(library, path) for library in cell.profile.library_folders)

    def _may_reach_any_cell(self, path: Path) -> bool:
        if path in (self._root / "pyproject.toml", self._root / "noxfile.py") or path.name == ".gitattributes":
            return True
        if path in self._folders:  # A submodule or a symlink, which may hold anything.
            return not self._is_in_example(path)
        if self._is_known_harmless(path):
            return False
        for folder in path.parents:
            if folder.is_relative_to(self._top) and any((folder / name).exists() for name in _TOOLCHAIN_MARKERS):
                return True
        is_stray = not self._is_in_any_library(path)
        return is_stray and bool(_BUILD_CONFIGURATION.fullmatch(path.name) or sources.is_code(path.name))

    def _is_known_harmless(self, path: Path) -> bool:
        """Whether only a cell that owns this path, or names it, can depend on it."""
        if self._is_in_example(path) and not _BUILD_CONFIGURATION.fullmatch(path.name):
            return not self._is_in_any_library(path)
        is_configuration = path.name in (*FILE_NAMES, ".env") or not sources.is_sketch_input(path.name)
        return is_configuration or path.suffix == ".ino" or self._is_document(path)

    def _may_be_opened(self, cell: Cell, path: Path) -> bool:
        """Whether the cell's tests may read or import this path."""
        folder = cell.sketch.folder
        owner = self._sketch_of(path)
        if path.is_relative_to(folder) and (owner == folder or not self._is_apart_from(folder, owner)):
            return True
        if self._is_document(path):
            return self._test_source(folder).mentions(path.name)
        if owner and not folder.is_relative_to(owner):
            if path.suffix == ".py" and path.name != "conftest.py":  # It can be imported by its bare name.
                return self._test_source(folder).mentions(path.stem)
            return self._test_source(folder).mentions(owner.name)
        if self._is_in_any_library(path) and sources.is_code(path.name):
            return self._test_source(folder).mentions(path.name)
        return True

    def _is_apart_from(self, folder: Path, other: Path | None) -> bool:
        """Whether a sketch within this one has nothing to do with it, as the examples of a root that is a sketch."""
        return folder in (self._top, self._root) and other is not None and not other.name.startswith("peer_")

    def _read_test_source(self, folder: Path) -> _TestSource:
        """The text of a sketch's tests, and of the modules beside and above them."""
        files = {Path(file) for file in sources.test_files(folder)}
        for above in (folder, *folder.parents):
            if above.is_relative_to(self._top):
                files.update(above.glob("*.py"))
        return _TestSource([file for file in files if file.is_file()])

    def _reads_outside_repository(self, cell: Cell) -> bool:
        """git cannot tell whether a file outside the repository has changed."""
        folders = (cell.sketch.folder, *cell.profile.library_folders)
        if not all(folder.is_relative_to(self._top) for folder in folders):
            return True
        return any(map(self._leaves_repository, self._reaches(cell)))

    def _reaches_outside(self, reach: Reach) -> bool:
        return any(not path.is_relative_to(self._top) and os.path.isfile(path) for path in reach.paths)

    def _reaches(self, cell: Cell) -> list[Reach]:
        libraries = cell.profile.library_folders
        reaches = [self._sketch_reach(cell.sketch, cell.profile_file, cell.options, libraries)]
        return reaches + [self._library_reach(library, libraries) for library in libraries]

    def _read_sketch(
        self, sketch: Sketch, profile_file: Path, options: CellOptions, libraries: tuple[Path, ...]
    ) -> Reach:
        files = list(sources.sketch_files(sketch.folder))
        if config_file := build_config.find(sketch, profile_file):
            files.append((config_file.name, str(config_file)))
        reach = Reach(files, [sketch.folder, *map(sources.include_folder, libraries)])
        reach.add_options(options, sketch.folder)
        return reach

    def _read_library(self, folder: Path, libraries: tuple[Path, ...]) -> Reach:
        return Reach(sources.library_files(folder), map(sources.include_folder, libraries))

    def _sketch_of(self, path: Path) -> Path | None:
        """The nearest sketch that holds a path."""
        return next((folder for folder in path.parents if folder in self._sketches), None)

    def _is_in_example(self, path: Path) -> bool:
        """Whether a sketch holds the path, other than one at the root, which holds everything."""
        return self._sketch_of(path) not in (None, self._top, self._root)

    def _name_within(self, folder: Path, path: Path) -> str | None:
        """A path's name from a folder, unless it belongs to a sketch within. Below `src`, arduino-cli compiles all."""
        if not path.is_relative_to(folder):
            return None
        name = path.relative_to(folder).as_posix()
        sketch = self._sketch_of(path)
        is_nested = sketch is not None and sketch != folder and sketch.is_relative_to(folder)
        return None if is_nested and not name.startswith(("src/", "utility/")) else name

    def _is_in_library(self, library: Path, path: Path) -> bool:
        name = self._name_within(library, path)
        return name is not None and sources.is_library_input(library, name)

    def _is_in_any_library(self, path: Path) -> bool:
        return any(self._is_in_library(library, path) for library in self._libraries)

    def _is_document(self, path: Path) -> bool:
        tops = (top for top in (self._top, self._root) if path.is_relative_to(top))
        return any(_DOCUMENT.fullmatch(path.relative_to(top).as_posix()) for top in tops)

    def _is_hidden_document(self, path: Path) -> bool:
        return self._is_document(path) and "/." in f"/{path.relative_to(self._top).as_posix()}"
