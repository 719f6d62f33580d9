"""`nox -s cell`: one session for each cell, tagged with its profile."""

from __future__ import annotations

import functools
from pathlib import Path

import nox

from arduino_tasks.errors import TasksError, describe
from arduino_tasks.project.model import Matrix, Problem
from arduino_tasks.project.repository import Project
from arduino_tasks.sessions._invocation import Invocation


@functools.cache
def _parts(root: Path) -> dict[str, Matrix]:
    """Each session's part of the matrix. A problem gets a session too, which fails, so that it is never missed."""
    try:
        matrix = Project.load(root).matrix()
    except (TasksError, OSError) as error:
        matrix = Matrix(problems=(Problem(".", describe(error)),))
    parts = {cell.id: Matrix(cells=(cell,)) for cell in matrix.wanted}
    parts |= {f"{it.sketch}:{it.profile or 'broken'}": Matrix(problems=(it,)) for it in matrix.problems}
    return parts or {"none": Matrix(problems=(Problem(".", f"No cell found below {root}."),))}


def parameters(root: Path) -> list[nox.param]:
    every_profile = sorted({cell.profile.name for part in _parts(root).values() for cell in part.cells})
    made = []
    for name, part in _parts(root).items():
        profile = part.cells[0].profile.name if part.cells else part.problems[0].profile
        # A file that cannot be read may hold any profile, so every tag selects it.
        made.append(nox.param(name, id=name, tags=[profile] if profile else every_profile))
    return made


def run(call: Invocation, cell_id: str) -> bool:
    from arduino_tasks.sessions import _build

    matrix = _parts(call.project.root)[cell_id]
    return _build.succeeded(matrix, _build.build_and_show(call, matrix))
