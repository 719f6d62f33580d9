"""What the modules of one pytest run share. Nothing is loaded or started before a sketch needs it."""

from __future__ import annotations

import contextlib
import fnmatch
import functools
import os
import tempfile
import threading
import time
from collections.abc import Callable, Iterable
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import pytest

from arduino_tasks.boards.holding import LockPolicy
from arduino_tasks.boards.pool import Health, Pool
from arduino_tasks.boards.resources import BoardResources
from arduino_tasks.builds.builder import Builder, BuildOptions, Observer
from arduino_tasks.errors import TasksError
from arduino_tasks.log import logging_to
from arduino_tasks.processes import ProcessGroup
from arduino_tasks.project import versions
from arduino_tasks.project.discovery import find_sketches
from arduino_tasks.project.model import Cell
from arduino_tasks.project.repository import Project
from arduino_tasks.upkeep import cleaning
from pytest_arduino_tasks import durations
from pytest_arduino_tasks.board_list import find_inventory
from pytest_arduino_tasks.console import Console
from pytest_arduino_tasks.options import Options

RUN = pytest.StashKey["Run"]()


def find_project(request_root: str | None, rootdir: Path) -> Project:
    return Project.load(Path(request_root)) if request_root else Project.around(rootdir)


class Run(Observer):
    def __init__(self, config: pytest.Config) -> None:
        self.config = config
        self.options = Options.of(config)
        self.console = Console(config)
        self.overrides = versions.parse(self.options.request.platforms, self.options.request.libraries)
        self.has_sketches = False  # Known after collection.
        self.resources = contextlib.ExitStack()
        self.resources.enter_context(logging_to(self.console.say, verbose=self.options.request.verbose))
        self.board_resources = BoardResources(self.options.lock_folder)
        self._upcoming: list[Cell] | None = None
        self._holds_results = False
        logs = Path(config.getoption("root_logdir") or tempfile.gettempdir()).resolve() / "pytest-embedded"
        # An xdist worker is handed the controller's.
        self.shared: dict[str, Any] = getattr(config, "workerinput", {}).get("arduino") or {
            "started": time.time(),
            "log_folder": str(logs / datetime.now(UTC).strftime("%Y-%m-%d_%H-%M-%S-%f")),
        }
        self.pool = self._open_pool()

    def _open_pool(self) -> Pool | None:
        if not (inventory := find_inventory(self.config, self.options.request)):
            return None
        if "scratch" not in self.shared:
            self.shared["scratch"] = self.resources.enter_context(tempfile.TemporaryDirectory(prefix="arduino-tasks-"))
            self.shared["durations"] = durations.recall(self.config.rootpath)
        health, timeout = Health(Path(self.shared["scratch"])), self.config.option.device_lock_timeout
        return Pool(inventory, health, self.options.lock_folder, timeout, self.console.say)

    @property
    def mode(self) -> str:
        return str(self.config.option.run_mode)

    @property
    def log_folder(self) -> Path:
        return Path(self.shared["log_folder"])

    @property
    def lock_policy(self) -> LockPolicy:
        option = self.config.option
        return LockPolicy(self.options.lock_folder, option.device_lock_timeout, self.console.say, option.device_lock)

    @functools.cached_property
    def project(self) -> Project:
        return find_project(self.options.request.root, self.config.rootpath)

    @functools.cached_property
    def project_has_sketches(self) -> bool:
        return self.has_sketches or any(find_sketches(self.project.root))

    @functools.cached_property
    def builder(self) -> Builder:
        request = self.options.request
        since = (request.clean_since or self.shared["started"]) if self.config.option.clean else 0.0
        options = BuildOptions(jobs=request.jobs, warnings=request.warnings, offline=request.offline, clean_since=since)
        return Builder(self.project, options, self)

    def close(self) -> None:
        self.resources.close()
        self.board_resources.close()

    def told(self, news: str) -> None:
        self.console.say(news)

    def plan_ahead(self, cells: Callable[[], Iterable[Cell]]) -> None:
        """Learn, once, what the modules to come will build. Of xdist's workers, the first to ask builds for all."""
        if self._upcoming is None:
            self._upcoming = list({it.id: it for it in cells()}.values()) if self._is_first_to_plan() else []

    def _is_first_to_plan(self) -> bool:
        if not self.pool:  # xdist's own schedulers hand out modules in an order that we cannot know.
            return not hasattr(self.config, "workerinput")
        try:
            Path(self.shared["scratch"], "planned").touch(exist_ok=False)
        except FileExistsError:
            return False
        return True

    def build_ahead(self) -> None:
        """Fill the cache for them. Each looks again in its turn, since a conftest may change its inputs."""
        if not self._upcoming:
            return
        builder, group, upcoming, self._upcoming = self.builder, ProcessGroup(), self._upcoming, []

        def warm() -> None:
            with contextlib.suppress(TasksError, OSError):  # The module that it concerns meets and reports it.
                builder.warm(upcoming, group)

        thread = threading.Thread(target=warm, name="arduino-tasks build ahead", daemon=True)
        self.resources.callback(thread.join)
        self.resources.callback(group.cancel)
        thread.start()

    def quarantine(self, *names: str) -> str | None:
        """Why the settings quarantine a test or a case that has these names, if they do."""
        for pattern, reason in self.project.settings.quarantine if self.has_sketches else ():
            if any(name == pattern or fnmatch.fnmatchcase(name, pattern) for name in names):
                return reason or "no reason is given"
        return None

    def note_result(self, path: Path) -> None:
        """Let `clean_caches --results` find a file or log folder that this run made, once the run has ended."""
        if not self._holds_results:
            self.resources.enter_context(cleaning.results_in_use(self.project.root))
            self._holds_results = True
        cleaning.note_test_result(self.project.root, Path(os.path.realpath(path)))
