"""`nox -s pins`"""

from __future__ import annotations

import json
from dataclasses import asdict

from arduino_tasks.errors import TasksError, abridged, did_you_mean
from arduino_tasks.files import relative_name
from arduino_tasks.log import without_credentials
from arduino_tasks.project.model import Matrix
from arduino_tasks.project.selection import Selection, select
from arduino_tasks.project.sketch_yaml import VERSION
from arduino_tasks.project.versions import platforms_of
from arduino_tasks.reports import console
from arduino_tasks.reports.console import say
from arduino_tasks.sessions._invocation import Invocation
from arduino_tasks.text import counted, table
from arduino_tasks.toolchain.catalogue import order
from arduino_tasks.upkeep import pins, repinning
from arduino_tasks.upkeep.pins import Pin


def run(call: Invocation) -> bool:
    flags, matrix = call.flags, select(call.project, Selection())
    if flags.set or flags.upgrade:
        _rewrite(call, matrix)
        if not flags.check:
            return True
        matrix = call.project.matrix()
    found = pins.survey(matrix.cells, call.catalogue())
    problems = matrix.messages
    if flags.json:
        print(json.dumps({"schema_version": 1, "pins": list(map(asdict, found)), "problems": problems}, indent=2))
    else:
        rows = [
            (it.kind, it.name, it.version or "", it.newest or "", ", ".join(it.findings), _users(it)) for it in found
        ]
        say(*table([("", "name", "version", "newest", "findings", "used by"), *rows]))
        for message in problems:
            say(f"PROBLEM {message}", style=console.RED)
    if flags.check and (bad := dict.fromkeys(it.name for it in found if set(it.findings) & set(pins.FAILING))):
        raise TasksError(f"The pins of {abridged(bad)} need attention. --set NAME@VERSION sets one everywhere.")
    return not (flags.check and problems)


def _users(pin: Pin) -> str:
    return f"{counted(len(pin.cells), 'cell')}: {abridged(pin.cells, 2)}"


def _rewrite(call: Invocation, matrix: Matrix) -> None:
    project, given = call.project, _given(call, matrix)
    upgrades = pins.survey(matrix.cells, call.catalogue()) if call.flags.upgrade else []
    if unknown := [it.name for it in upgrades if "index unavailable" in it.findings and it.name not in given]:
        raise TasksError(f"The index of {abridged(unknown)} is not here, so no file was changed.")
    latest = {it.name: it.newest for it in upgrades if it.newest}

    def choose(name: str, version: str | None) -> str | None:
        return given.get(name) or (version and max(version, latest.get(name, version), key=order))

    files = {path.resolve(): path for it in project.sketches() if (path := project.profile_file(it, project.root))}
    edits = [it for path in files.values() if (it := repinning.edit(path, relative_name(path, project.root), choose))]
    if call.flags.dry_run:
        say(
            *(without_credentials(line) for edit in edits for line in edit.diff()),
            f"Would change {counted(len(edits), 'file')}",
        )
    else:
        repinning.apply(edits)
        say(*(f"Changed {edit.label}" for edit in edits), f"Changed {counted(len(edits), 'file')}")
    if bare := [it.id for it in matrix.cells if not it.profile.platforms and platforms_of(it.profile)[0].name in given]:
        say(f"Still unpinned, for the lack of a profile with `platforms`: {abridged(bare)}", style=console.YELLOW)


def _given(call: Invocation, matrix: Matrix) -> dict[str, str]:
    used = {it.name for cell in matrix.cells for it in platforms_of(cell.profile)}
    used |= {it.name for cell in matrix.cells for it in cell.profile.index_libraries}
    given = {}
    for text in call.flags.set:
        name, _, version = (part.strip() for part in text.rpartition("@"))
        if not name or not VERSION.fullmatch(version):
            raise TasksError(f"--set {text}: write a name and one version, as in arduino:avr@1.8.7.")
        if name not in used:
            raise TasksError(f"--set: no profile uses {name}.{did_you_mean(name, used)}")
        given[name] = version
    return given
