"""`nox -s build`"""

from __future__ import annotations

import time
from dataclasses import replace

from arduino_tasks import system
from arduino_tasks.builds import firmware
from arduino_tasks.builds.builder import Builder
from arduino_tasks.builds.results import CellResult
from arduino_tasks.errors import TasksError
from arduino_tasks.project.model import Cell, Matrix
from arduino_tasks.project.selection import select
from arduino_tasks.reports import console, documents, github, progress, terminal
from arduino_tasks.sessions import _reports
from arduino_tasks.sessions._invocation import Invocation


def run(call: Invocation) -> bool:
    flags = call.flags
    _reports.discard_old(call, flags.report, flags.junit)
    matrix = _selected(call)
    if matrix.wanted or matrix.problems:
        results = build_and_show(call, matrix)
    elif call.why_nothing or flags.job:
        console.say(call.why_nothing or f"The job {flags.job} builds nothing.")
        results = []
    else:
        terminal.show_matrix(matrix)
        raise TasksError("Nothing was built: every selected cell is excluded.")
    if target := call.path(flags.export):
        target.mkdir(parents=True, exist_ok=True)
        for cell in (result.cell for result in results if result.has_firmware):
            firmware.export(cell, target)
    part = flags.job or (flags.shard and "shard {}/{}".format(*flags.shard))
    if flags.report or flags.junit or flags.html_report or github.is_running():
        _reports.write(call, document := documents.build_document(matrix, results, part))
        _reports.add_to_page(call, build=document)
        github.annotate(document, call.project.root)
    return succeeded(matrix, results)


def _selected(call: Invocation) -> Matrix:
    if not (job := call.job):
        return select(call.project, call.selection, call.start)
    cells = {cell.id: cell for cell in call.project.matrix().wanted}
    if lost := set(job.cells) - cells.keys():
        raise TasksError(f"The plan holds {min(lost)}, which is no cell here. Is it this commit's plan?")
    return Matrix(tuple(cells[name] for name in job.cells))


def build_and_show(call: Invocation, matrix: Matrix) -> list[CellResult]:
    started = time.monotonic()
    options = replace(call.build_options, verify=call.flags.verify)
    cells = matrix.cells
    if options.fail_fast and matrix.problems:
        cells = tuple(replace(cell, excluded=cell.excluded or "stopped after a problem") for cell in cells)
    with github.commands_ignored():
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
