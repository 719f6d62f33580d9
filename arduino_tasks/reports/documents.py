"""The JSON of `matrix --json` and `build --report`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from arduino_tasks.builds.results import CellResult
from arduino_tasks.project.model import Cell, Matrix

SCHEMA_VERSION = 1
LISTS = ("cells", "problems", "excluded", "no_board")


def matrix_document(matrix: Matrix) -> dict[str, Any]:
    return {
        "schema_version": SCHEMA_VERSION,
        "cells": [_cell(cell) for cell in matrix.wanted],
        "problems": [{"sketch": problem.sketch, "message": problem.message} for problem in matrix.problems],
        "excluded": [_cell(cell) | {"reason": cell.excluded} for cell in matrix.cells if cell.excluded],
        "no_board": [sketch.id for sketch in matrix.boardless],
    }


def build_document(matrix: Matrix, results: Sequence[CellResult], part: str | None = None) -> dict[str, Any]:
    """`part` names the shard or job that this is, for a merge."""
    cells = [_cell(result.cell) | _outcome(result) for result in results]
    return matrix_document(matrix) | {"cells": cells} | ({"part": part} if part else {})


def _cell(cell: Cell) -> dict[str, Any]:
    described = {"id": cell.id, "sketch": cell.sketch.id, "profile": cell.profile.name, "fqbn": cell.profile.fqbn}
    return described | ({"versions": list(cell.versions)} if cell.versions else {})


def _outcome(result: CellResult) -> dict[str, Any]:
    return {
        "status": result.status,
        "seconds": round(result.seconds, 3),
        "flash": result.flash,
        "ram": result.ram,
        "flash_limit": result.flash_limit,
        "ram_limit": result.ram_limit,
        "diagnostics": [asdict(diagnostic) for diagnostic in result.diagnostics],
        "message": result.message,
        "reasons": list(result.reasons),
        **({"verification": result.verification} if result.verification else {}),
    }
