"""Gets a profile ready to compile or upload: installed, probed, and with the quickest safe data folder."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from arduino_tasks import system
from arduino_tasks.builds.cache import FORMAT, Cache
from arduino_tasks.builds.digests import digest_of
from arduino_tasks.builds.inputs import Inputs, Survey
from arduino_tasks.errors import CancelledError, TasksError
from arduino_tasks.project import sources
from arduino_tasks.project.model import Cell, Profile
from arduino_tasks.project.settings import Limit
from arduino_tasks.toolchain import indexes, installs, view
from arduino_tasks.toolchain.cli import Cli
from arduino_tasks.toolchain.processes import Family
from arduino_tasks.toolchain.properties import Properties


@dataclass(frozen=True)
class Setup:
    properties: Properties
    data: Path  # The data folder to show arduino-cli.


class Setups:
    def __init__(
        self, cli: Cli, cache: Cache, survey: Callable[[], Survey], limit: Limit, tell: Callable[[str], None]
    ) -> None:
        self._cli = cli
        self._cache = cache
        self._survey = survey
        self._limit = limit
        self._tell = tell
        self._turn = threading.RLock()  # So that threads of one run do not report each other as another run.
        self._has_updated = False
        self._known: dict[str, Setup] = {}
        self._failures: dict[object, str] = {}

    def install(self, profile: Profile, family: Family) -> bool:
        """Install what the profile pins. True if anything was missing."""
        if not installs.missing(self._cli, profile):
            return False
        with self._changing(family, (profile.platforms, profile.index_libraries)):
            try:
                installs.install(self._cli, profile, family, self._limit, self._tell)
            except installs.MissingLibraryError as error:
                self._update_library_index(error, family)
                installs.install(self._cli, profile, family, self._limit, self._tell)
        return True

    def _update_library_index(self, error: TasksError, family: Family) -> None:
        """Once in a run. Platforms need none of this: arduino-cli fetches their indexes for each install."""
        if self._has_updated:
            raise error
        self._has_updated = True
        self._tell("A pinned library is not in the library index. Updating it")
        try:
            indexes.refresh(self._cli, indexes.library_index(self._cli), family, self._limit)
        except CancelledError:
            raise
        except TasksError as failure:
            raise TasksError(f"{error}\nThe index could not be updated: {failure}") from None

    def get(self, inputs: Inputs, family: Family) -> Setup:
        """The setup of an installed profile. arduino-cli is asked once for each board and platform."""
        cli, profile = self._cli, inputs.cell.profile
        # A newer package index makes arduino-cli install newer helpers. That must happen here, under the lock.
        index = inputs.snapshot.file(str(cli.data / "package_index.json"))
        pinned_libraries = inputs.libraries.digest if profile.pinned else None
        board = [inputs.core_parts["the platform"], profile.fqbn, profile.declared, pinned_libraries]
        key = digest_of([FORMAT, "setup", cli.version, cli.data, index, board])
        if key not in self._known or not view.serves(cli, profile, self._known[key].data):
            with self._changing(family, key):
                self._known[key] = self._prepare(key, inputs.cell, family)
        return self._known[key]

    def _prepare(self, key: str, cell: Cell, family: Family) -> Setup:
        cli, profile = self._cli, cell.profile
        entry = next(self._cache.find(key), None)
        viewable = entry.record["viewable"] if entry else profile.pinned and not view.would_show(cli, profile)
        data = cli.data
        if viewable and system.CAN_SYMLINK and (cli.data / "package_index.json").exists():
            data = self._cache.folder / "views" / digest_of(cli.data)[:8]
            view.prepare(cli, profile, data, self._same_library)
        if not entry:
            values = installs.read_properties(cli, profile, family, self._limit, data)
            entry = self._cache.put(key, "all", {"viewable": viewable, "properties": values}, {})
        entry.mark_used()
        return Setup(Properties(entry.record["properties"]), data)

    def _same_library(self, real: Path, copy: Path) -> bool:
        snapshot = self._survey().snapshot
        return snapshot.tree(sources.library_files, real).files == snapshot.tree(sources.library_files, copy).files

    @contextlib.contextmanager
    def _changing(self, family: Family, attempt: object) -> Iterator[None]:
        """Hold the install lock. What failed once in this run fails again at once, with the same words."""
        with self._turn:
            if attempt in self._failures:
                raise TasksError(self._failures[attempt])
            try:
                with installs.lock(self._cli, family, self._tell):
                    yield
            except CancelledError:
                raise
            except TasksError as error:
                self._failures[attempt] = str(error)
                raise
