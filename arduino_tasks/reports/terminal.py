"""The tables and summaries that `matrix` and `build` end with."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence

from arduino_tasks.builds.results import CellResult, cause_of, own_first
from arduino_tasks.errors import abridged
from arduino_tasks.project.model import Cell, Matrix
from arduino_tasks.reports import console
from arduino_tasks.reports.console import say
from arduino_tasks.text import counted, table, used

MOST_WARNINGS = 50
WIDEST_GRID = 200


def show_matrix(matrix: Matrix) -> None:
    marks = {(it.sketch.id, it.id.removeprefix(f"{it.sketch.id}:")): "-" if it.excluded else "x" for it in matrix.cells}
    marks |= {(it.sketch, it.profile): "!" for it in matrix.problems if it.profile}
    if marks:
        lines = _grid("sketch", dict(sorted(marks.items())), order=sorted)
        if len(lines[0]) > WIDEST_GRID:  # So many profiles are mostly each one sketch's own.
            named = _grouped(
                (row, f"{name}{'' if it == 'x' else f' ({it})'}") for (row, name), it in sorted(marks.items())
            )
            lines = table([("sketch", "profiles"), *((row, ", ".join(names)) for row, names in named.items())])
        say(*lines, "")
    for reason, cells in _grouped((cell.excluded, cell.id) for cell in matrix.cells if cell.excluded).items():
        say(f"Excluded ({reason}): {abridged(cells, 8)}")
    _show_leftovers(matrix)
    sketches = counted(len({cell.sketch.id for cell in matrix.wanted}), "sketch")
    say(f"{counted(len(matrix.wanted), 'cell')} in {sketches}{_problem_count(matrix)}", style=console.BOLD)


def show_build(matrix: Matrix, results: Sequence[CellResult], seconds: float, rebuild: Callable[[Cell], str]) -> None:
    """`rebuild` gives the command that builds one cell alone."""
    if results:
        rows = [
            (it.cell.id, it.status, used(it.flash, it.flash_limit), used(it.ram, it.ram_limit), _note(it))
            for it in results
        ]
        say("", *table([("cell", "status", "flash", "RAM", ""), *rows], right=(2, 3)))
    if swept := [it for it in results if it.cell.versions]:
        outcomes = {
            (f"{it.cell.sketch.id}:{it.cell.profile.name}", ",".join(it.cell.versions)): (
                f"ok {it.flash or ''}".strip() if it.has_firmware else it.status
            )
            for it in swept
        }
        say("", *_grid("sketch", outcomes, order=list))
    warnings = own_first(warning for it in results if it.has_firmware for warning in it.warnings)
    if warnings:
        say("", *map(str, warnings[:MOST_WARNINGS]), style=console.YELLOW)
        if len(warnings) > MOST_WARNINGS:
            say(f"... and {len(warnings) - MOST_WARNINGS} more warnings. --report FILE lists them all.")
    failed = {result.cell.id: result for result in results if result.status == "failed"}
    for ids in _grouped((cause_of(result.message), name) for name, result in failed.items()).values():
        first = failed[ids[0]]
        say("", f"FAILED {abridged(ids, 4)}", style=console.RED)
        say(first.message, f"Rebuild it alone: {rebuild(first.cell)}")
    say("")
    for result in results:
        if result.verification == "unverifiable":
            say(f"Unverifiable: {result.cell.id}, because {result.message}.", style=console.YELLOW)
    _show_leftovers(matrix)
    counts = Counter(it.status for it in results)
    tally = ", ".join(f"{counts[it]} {it}" for it in ("built", "fresh", "failed", "skipped") if counts[it]) or "0 built"
    if verified := sum(result.verification == "equal" for result in results):
        tally += f", {verified} verified"
    bad = counts["failed"] or matrix.problems
    say(f"{tally}{_problem_count(matrix)} in {seconds:.1f} s", style=console.RED if bad else console.GREEN)


def _show_leftovers(matrix: Matrix) -> None:
    for sketch in matrix.boardless:
        say(f"No board: {sketch.id} has no sketch.yaml, in its folder or above.", style=console.YELLOW)
    for message, sketches in _grouped((it.message, it.sketch) for it in matrix.problems).items():
        inherited = "" if message.startswith(f"{sketches[0]}/") or sketches == ["."] else f" (for {abridged(sketches)})"
        say(f"PROBLEM {message}{inherited}", style=console.RED)


def _grid(corner: str, marks: dict[tuple[str, str], str], order: Callable[[Iterable[str]], list[str]]) -> list[str]:
    rows, columns = dict.fromkeys(row for row, _ in marks), order(dict.fromkeys(column for _, column in marks))
    return table([(corner, *columns), *((row, *(marks.get((row, it), ".") for it in columns)) for row in rows)])


def _grouped(pairs: Iterable[tuple[str, str]]) -> dict[str, list[str]]:
    groups = defaultdict(list)
    for key, member in pairs:
        groups[key].append(member)
    return groups


def _problem_count(matrix: Matrix) -> str:
    return f", {counted(len(matrix.messages), 'problem')}" if matrix.problems else ""


def _note(result: CellResult) -> str:
    if result.status == "skipped":
        return result.message
    return counted(len(result.warnings), "warning") if result.warnings else ""
