"""The functions behind `import arduino_tasks`."""

from __future__ import annotations

import contextlib
import os
import sys
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from arduino_tasks.boards import flashed, locks
from arduino_tasks.builds.builder import Builder, BuildOptions
from arduino_tasks.builds.results import CellResult, Diagnostic
from arduino_tasks.errors import TasksError
from arduino_tasks.project.model import Cell
from arduino_tasks.project.repository import Project
from arduino_tasks.project.selection import Selection, select

__all__ = ["Cell", "CellResult", "Diagnostic", "Project", "TasksError"]


def load_project(root: str | os.PathLike[str] = ".") -> Project:
    """The project whose noxfile and settings are in `root`."""
    return Project.load(Path(root))


def select_cells(
    project: Project, *paths: str, profiles: Sequence[str] = (), exclude: Sequence[str] = ()
) -> list[Cell]:
    """The cells that `nox -s build` would build. Raises `TasksError` if none matches or a file is broken."""
    matrix = select(project, Selection(paths=paths, profiles=profiles, exclude=exclude))
    if matrix.problems:
        raise TasksError("\n".join(matrix.messages))
    return list(matrix.wanted)


def build_cells(
    project: Project,
    cells: Sequence[Cell],
    *,
    jobs: int | None = None,
    clean: bool = False,
    warnings: str | None = None,
) -> list[CellResult]:
    """Build quietly and in parallel. A cell that fails gives a result with the status `failed`; it does not raise."""
    options = BuildOptions(jobs=jobs, warnings=warnings, clean_since=time.time() if clean else 0.0)
    return Builder(project, options).build(cells)


@contextlib.contextmanager
def hold_boards(
    *ports: str, timeout: float = locks.DEFAULT_TIMEOUT, lock_dir: str | os.PathLike[str] | None = None
) -> Iterator[None]:
    """Keep other runs off these boards, taking all or none. Raises `TasksError` after `timeout` seconds."""

    def claims() -> list[locks.Claim]:
        return [claim for port in ports for claim in locks.claims_for(port, f"held as {port}")]

    folder = locks.folder_for(lock_dir)
    with locks.hold(claims, folder, timeout, lambda news: print(news, file=sys.stderr)):
        flashed.forget(folder, claims())
        yield
