"""The folders that a run empties: `arduino_reset_dirs` before each test, and the artifacts under `--clean`."""

from __future__ import annotations

import re
from pathlib import Path, PureWindowsPath

import pytest

from arduino_tasks.errors import TasksError
from arduino_tasks.files import remove
from arduino_tasks.project import git, sources
from pytest_arduino_tasks.run import Run


class Folders:
    def __init__(self, run: Run) -> None:
        self._run = run
        self._reset_names: list[str] = run.config.getini("arduino_reset_dirs")
        for name in self._reset_names:
            parts = set(re.split(r"[/\\]", name)) - {"", "."}
            if not parts or ".." in parts or PureWindowsPath(name).anchor:
                raise TasksError(f"arduino_reset_dirs: `{name}` must be a folder below the test's own.")

    @pytest.hookimpl(tryfirst=True)  # Before xdist starts the workers that will write there.
    def pytest_sessionstart(self) -> None:
        config, folder = self._run.config, self._run.options.artifact_folder
        if (
            not config.option.clean
            or config.option.collectonly
            or hasattr(config, "workerinput")
            or not folder.is_dir()
        ):
            return
        has_sources = any(
            sources.is_code(path.name) or path.suffix == ".py" or path.name == ".git" for path in folder.rglob("*")
        )
        if has_sources or git.tracks_anything_in(folder) or config.rootpath.resolve().is_relative_to(folder.resolve()):
            raise pytest.UsageError(
                f"--clean would delete {folder}, which holds sources. Change --arduino-test-artifact-dir."
            )
        remove(folder)

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        for folder in {item.path.parent for item in session.items} if self._reset_names else ():
            try:
                self._to_reset(folder)
            except TasksError as error:
                raise pytest.UsageError(str(error)) from None

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> None:
        if self._reset_names and self._run.mode != "build":
            for path in self._to_reset(item.path.parent):
                remove(path)

    def _to_reset(self, folder: Path) -> list[Path]:
        paths = []
        for base in (folder, *sorted(folder.glob("peer_*/"))):
            for name in self._reset_names:
                path = base / name
                if path.is_file() or path.resolve() != folder.resolve() / path.relative_to(folder):
                    raise TasksError(
                        f"arduino_reset_dirs: {path} is a file or lies behind a symlink, so it is not deleted."
                    )
                paths.append(path)
        return paths
