"""`nox -s build`"""

from __future__ import annotations

import time
from dataclasses import replace

from arduino_tasks import system
from arduino_tasks.builds.builder import Builder
from arduino_tasks.builds.results import CellResult
from arduino_tasks.errors import TasksError
from arduino_tasks.files import write_json
from arduino_tasks.project.model import Cell, Matrix
from arduino_tasks.project.selection import select
from arduino_tasks.reports import console, documents, progress, terminal
from arduino_tasks.sessions._invocation import Invocation


def run(call: Invocation) -> bool:
    started, flags = time.monotonic(), call.flags
    for name in filter(None, (flags.report, flags.junit)):
        (call.start / name).unlink(missing_ok=True)  # If this run dies, the last one's report must not pass for its.
    matrix = select(call.project, call.selection, call.start)
    if matrix.wanted or matrix.problems:
        results = build_and_show(call, matrix)
    elif call.why_nothing:
        console.say(call.why_nothing)
        results = []
    else:
        terminal.show_matrix(matrix)
        raise TasksError("Nothing was built: every selected cell is excluded.")
    if flags.report:
        write_json(call.start / flags.report, documents.build_document(matrix, results), indent=2)
    if flags.junit:
        from arduino_tasks.reports import junit

        junit.write(call.start / flags.junit, junit.build_suites(matrix, results, time.monotonic() - started))
    return succeeded(matrix, results)


def build_and_show(call: Invocation, matrix: Matrix) -> list[CellResult]:
    started, options, cells = time.monotonic(), call.build_options, matrix.cells
    if options.fail_fast and matrix.problems:
        cells = tuple(replace(cell, excluded=cell.excluded or "stopped after a problem") for cell in cells)
    with progress.showing(len(cells), explain=call.flags.explain) as observer:
        results = Builder(call.project, options, observer).build(cells) if cells else []
    terminal.show_build(matrix, results, time.monotonic() - started, lambda cell: _rebuild_command(call, cell))
    return results


def succeeded(matrix: Matrix, results: list[CellResult]) -> bool:
    return not matrix.problems and all(result.has_firmware or result.cell.excluded for result in results)


def _rebuild_command(call: Invocation, cell: Cell) -> str:
    project = call.project
    command = ["nox"] if call.start.resolve() == project.root else ["nox", "-f", str(project.root / "noxfile.py")]
    dashed = "./" if cell.id.startswith("-") else ""
    command += ["-s", f"{project.settings.session_prefix}build", "--", f"{dashed}{cell.sketch.id}:{cell.profile.name}"]
    platforms = {platform.name for platform in cell.profile.platforms}
    for version in cell.versions:
        command += ["--platform" if version.rpartition("@")[0] in platforms else "--library", version]
    if call.flags.warnings:
        command += ["--warnings", call.flags.warnings]
    return system.shell_line(command)
