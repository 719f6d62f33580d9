"""`nox -s sizes`"""

from __future__ import annotations

import contextlib
import json
import sys
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from arduino_tasks.builds.builder import Builder, BuildOptions
from arduino_tasks.builds.results import CellResult
from arduino_tasks.errors import TasksError
from arduino_tasks.files import write_output
from arduino_tasks.project import git
from arduino_tasks.project.selection import select
from arduino_tasks.reports import console, github, progress
from arduino_tasks.reports import sizes as forms
from arduino_tasks.reports.console import say
from arduino_tasks.sessions import _reports
from arduino_tasks.sessions._invocation import Invocation
from arduino_tasks.upkeep import earlier, sizes, symbols
from arduino_tasks.upkeep.sizes import Reference, Sizes


def run(call: Invocation) -> bool:
    flags, project, budgets = call.flags, call.project, call.project.settings.budgets
    _reports.discard_old(call, flags.output)
    matrix = select(project, call.selection, call.start)
    if not (matrix.wanted or matrix.problems or call.why_nothing):
        raise TasksError("Nothing was built: every selected cell is excluded.")
    sizes.check_budgets_apply(budgets, project.matrix().cells)
    for ref in flags.against:
        git.commit_of(project.root, ref)
    level = flags.warnings or project.settings.warnings
    if level == "none" and any(budget.no_new_warnings for budget in budgets):
        level = "all"  # Or else that budget could never be broken.
    options = replace(call.build_options, warnings=level)
    baseline = call.path(flags.baseline) or project.root / sizes.BASELINE_FILE
    is_needed = baseline.exists() or (flags.baseline and not flags.save_baseline)
    saved = sizes.read_baseline(baseline) if is_needed else None

    with contextlib.redirect_stdout(sys.stderr), github.commands_ignored():
        with progress.showing(len(matrix.cells)) as observer:
            results = (builder := Builder(project, options, observer)).build(matrix.cells)
        references = [_at_ref(call, ref, results, builder, options) for ref in dict.fromkeys(flags.against)]
    if saved is not None and not flags.save_baseline and (flags.baseline or not references):
        references.append(Reference(baseline.name, saved))
    report = forms.document(matrix, results, level, references, budgets)
    _show(call, report)
    if flags.save_baseline:
        ids = {cell.id for cell in project.matrix().cells}
        today = {it.cell.id: Sizes.of(it, level) for it in results if it.has_firmware}
        sizes.write_baseline(baseline, {name: it for name, it in (saved or {}).items() if name in ids} | today)
        say(f"Saved {baseline}", error=True)
    elif not references and any(it.max_growth is not None or it.no_new_warnings for it in budgets):
        say(
            "Budgets on change were not checked: there is no --against and no baseline.",
            style=console.YELLOW,
            error=True,
        )
    return not forms.failures(report)


def _at_ref(
    call: Invocation, ref: str, results: Sequence[CellResult], builder: Builder, options: BuildOptions
) -> Reference:
    say(f"At {ref}:")
    now = {result.cell.id: result for result in results if result.has_firmware}
    with earlier.built_at(call.project, ref, [it.cell for it in now.values()], options, progress.showing) as old:
        grown = {}
        for before, after in ((it, now[it.cell.id]) for it in old if it.has_firmware):
            if (after.flash or 0) > (before.flash or 0) or (after.ram or 0) > (before.ram or 0):
                grown[after.cell.id] = symbols.grown(before.cell, after.cell, builder.setup(after.cell).properties)
    built = {it.cell.id: Sizes.of(it, str(options.warnings)) for it in old if it.has_firmware}
    return Reference(ref, built, {it.cell.id: it.message for it in old if not it.has_firmware}, grown)


def _show(call: Invocation, report: dict[str, Any]) -> None:
    form, output = "json" if call.flags.json else call.flags.format, call.path(call.flags.output)
    if output:
        write_output(output, _rendered(call, report, form) + "\n")
    if output or form == "table":
        with github.commands_ignored():
            say(forms.as_table(report))
    else:
        say(_rendered(call, report, form))
    if failures := forms.failures(report):
        with contextlib.redirect_stdout(sys.stderr), github.commands_ignored():
            say(*failures, style=console.RED)
    github.summarise(forms.as_markdown(report))
    _reports.add_to_page(call, build=report)


def _rendered(call: Invocation, report: dict[str, Any], form: str) -> str:
    if form in ("table", "markdown"):
        return forms.as_table(report) if form == "table" else forms.as_markdown(report)
    if form == "sketches-report":
        commit = github.pull_request_head() or git.commit_of(call.project.root, "HEAD")
        report = forms.as_sketches_report(report, commit, github.commit_url(commit))
    return json.dumps(report, indent=2)
