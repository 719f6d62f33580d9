"""What a cell is known to depend on before it compiles. What the compile turns out to read is in `trace`."""

from __future__ import annotations

import functools
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from arduino_tasks.builds.anchors import Anchors
from arduino_tasks.builds.cache import FORMAT
from arduino_tasks.builds.digests import Memo, Snapshot, Tree, digest_of
from arduino_tasks.files import relative_name
from arduino_tasks.project import build_config, sources
from arduino_tasks.project.build_config import Macros
from arduino_tasks.project.discovery import entries
from arduino_tasks.project.model import Cell, Library, Platform
from arduino_tasks.toolchain import installs
from arduino_tasks.toolchain.cli import Cli

_COMPILER_VARIABLES = (
    "CPATH",
    "C_INCLUDE_PATH",
    "CPLUS_INCLUDE_PATH",
    "LIBRARY_PATH",
    "COMPILER_PATH",
    "GCC_EXEC_PREFIX",
    "SOURCE_DATE_EPOCH",
)


@dataclass(frozen=True)
class Installed:
    """Platforms or libraries that arduino-cli keeps, as they are on disk."""

    digest: str
    trees: dict[Path, Tree]


@dataclass(frozen=True)
class Inputs:
    cell: Cell
    macros: Macros
    snapshot: Snapshot
    anchors: Anchors
    sketch: Tree
    own_libraries: dict[Path, Tree]
    libraries: Installed
    platforms: Installed
    core_parts: dict[str, str]  # Digests of what the core depends on, by the words that `--explain` uses.
    parts: dict[str, str]  # The same for the whole cell.

    @functools.cached_property
    def key(self) -> str:
        return digest_of([FORMAT, self.cell.id, self.parts])

    @property
    def trees(self) -> list[Tree]:
        return [
            self.sketch,
            *self.own_libraries.values(),
            *self.libraries.trees.values(),
            *self.platforms.trees.values(),
        ]

    def covers(self, path: str) -> bool:
        path = path.replace("/", os.sep)
        return any(path in tree.paths for tree in self.trees)

    def holds(self, observations: Mapping[str, str]) -> bool:
        """Whether each file or folder of a record is as the record saw it."""
        return all(self.snapshot.observe(self.anchors.local(it)) == state for it, state in observations.items())


class Survey:
    """Reads the inputs of any number of cells from one snapshot."""

    def __init__(self, cli: Cli, root: Path, memo: Memo, warnings: str, variables: Mapping[str, str]) -> None:
        self.snapshot = Snapshot(memo)
        self._cli = cli
        self._root = root
        self._variables = variables
        self._common = {
            "the arduino-cli version": cli.version,
            "the warning level": warnings,
            "the compiler's environment": digest_of([os.environ.get(name) for name in _COMPILER_VARIABLES]),
        }
        self._config = functools.cache(build_config.read)
        self._platforms = functools.cache(self._read_platforms)
        self._libraries = functools.cache(self._read_libraries)
        self._name = functools.cache(relative_name)

    def inputs(self, cell: Cell) -> Inputs:
        profile, folder = cell.profile, cell.sketch.folder
        macros = self._config(cell.sketch).macros(profile.name, self._variables)
        sketch = self.snapshot.tree(sources.sketch_files, folder)
        own = {it: self.snapshot.tree(sources.library_files, it) for it in profile.library_folders}
        platforms = self._platforms(profile.platforms if profile.pinned else (), profile.fqbn.split(":")[1])
        libraries = self._libraries(profile.index_libraries if profile.declared else None)
        listed = [str(it) if isinstance(it, Library) else self._name(it, folder) for it in profile.libraries]
        core_parts = self._common | {
            "the board": profile.fqbn,
            "the platform": digest_of([profile.platforms, platforms.digest]),
            "the defines": digest_of([macros.defines, macros.flags, macros.build_property]),
        }
        parts = core_parts | {
            "the profile": digest_of([listed, profile.declared, cell.in_place]),
            "the installed libraries": libraries.digest,
            **{f"the library {self._name(it, self._root)}": tree.digest for it, tree in own.items()},
            **{f"{cell.sketch.id}/{name}": digest for name, digest in sketch.files.items()},
        }
        folders = {"data": self._cli.data, "sketchbook": self._cli.sketchbook, "sketch": folder}
        anchors = Anchors({f"library{number}": it for number, it in enumerate(own)} | folders)
        return Inputs(cell, macros, self.snapshot, anchors, sketch, own, libraries, platforms, core_parts, parts)

    def _read_platforms(self, pins: tuple[Platform, ...], architecture: str) -> Installed:
        if pins:
            return self._installed_platforms(installs.platform_folder(self._cli, pin) for pin in pins)
        # A board may borrow its core from another vendor's platform of its architecture, and any installed tool.
        packages, hardware = self._cli.data / "packages", self._cli.sketchbook / "hardware"
        folders = sorted([*packages.glob(f"*/hardware/{architecture}/*/"), *hardware.glob(f"*/{architecture}/")])
        overall = [self.snapshot.file(str(it / "platform.txt")) for it in (packages, hardware)]
        tools = sorted(it.relative_to(packages).as_posix() for it in packages.glob("*/tools/*/*"))
        tools += sorted(it.relative_to(hardware).as_posix() for it in hardware.glob("*/tools/*/*"))
        if any(installs.release(folder).get("libraryDependencies") for folder in folders):  # Their newest versions.
            overall.append(self.snapshot.file(str(self._cli.data / "library_index.json")))
        return self._installed_platforms(folders, overall, tools)

    def _installed_platforms(self, folders: Iterable[Path], *more: object) -> Installed:
        trees = {folder: self.snapshot.tree(sources.platform_files, folder) for folder in folders}
        # Of the receipt only the tools count. The rest differs between two installs of one version.
        described = [
            (it.name, tree.files | {installs.RECEIPT: ""}, installs.release(it).get("toolsDependencies"))
            for it, tree in trees.items()
        ]
        return Installed(digest_of([described, more]), trees)

    def _read_libraries(self, pins: tuple[Library, ...] | None) -> Installed:
        """Those that a profile pins or, with no profile, all that arduino-cli may choose from."""
        if pins is None:
            shelves = filter(None, (self._cli.sketchbook / "libraries", self._cli.builtin_libraries))
            folders = [shelf / name for shelf in shelves for name in entries(shelf) if not name.startswith(".")]
        else:
            folders = [installs.library_folder(self._cli, pin) for pin in pins]
        trees = {folder: self.snapshot.tree(sources.library_files, folder) for folder in folders}
        return Installed(digest_of([(folder.name, tree.digest) for folder, tree in trees.items()]), trees)
