"""`nox -s doctor`"""

from __future__ import annotations

import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Literal

from arduino_tasks import system
from arduino_tasks.boards import inventory, locks, ports, simulator
from arduino_tasks.errors import TasksError, describe
from arduino_tasks.reports import console
from arduino_tasks.sessions._invocation import Invocation
from arduino_tasks.text import counted, size
from arduino_tasks.toolchain import indexes
from arduino_tasks.toolchain.catalogue import Catalogue
from arduino_tasks.upkeep import pins

Finding = tuple[Literal["ok", "warning", "ERROR"], str]

OLD_INDEX_DAYS = 30
LITTLE_SPACE = 3_000_000_000  # One ESP32 toolchain and its download.

_STYLES = {"ok": "", "warning": console.YELLOW, "ERROR": console.RED}
_PIN_FIXES = {
    "unpinned": "Give it a version in a profile's `platforms` or `libraries`.",
    "inconsistent": "Run `nox -s pins -- --set NAME@VERSION`.",
    "not in the index": "Check its spelling, or run `nox -s update_index`.",
    "index unavailable": "Run `nox -s update_index`.",
    "out of date": "Run `nox -s pins -- --upgrade`.",
}


def run(call: Invocation) -> bool:
    checks: dict[str, Callable[[Invocation], Iterator[Finding]]] = {
        "arduino-cli": _toolchain,
        "sketches": _sketches,
        "ports": _ports,
        "locks": _lock_folder,
        "simulator": _simulator,
        "disk": _disk,
    }
    is_well = True
    for subject, check in checks.items():
        for level, text in _findings(check, call):
            console.say(f"{level:<8} {subject:<12} {text}", style=_STYLES[level])
            is_well &= level != "ERROR"
    return is_well


def _findings(check: Callable[[Invocation], Iterator[Finding]], call: Invocation) -> Iterator[Finding]:
    try:
        yield from check(call)
    except (TasksError, OSError) as error:
        yield "ERROR", describe(error)


def _toolchain(call: Invocation) -> Iterator[Finding]:
    cli, cells = call.cli(ask_again=True), call.project.matrix().cells
    yield "ok", f"{cli.version} at {cli.executable}"
    for index in indexes.needed_by(cli, cells):
        days = None if index.age is None else int(index.age / 86400)
        state = f"{index} " + ("has not been fetched" if days is None else f"is {counted(days, 'day')} old")
        yield (
            ("ok", state)
            if days is not None and days < OLD_INDEX_DAYS
            else ("warning", f"{state}. Run `nox -s update_index`.")
        )
    found = pins.survey(cells, Catalogue(replace(cli, offline=True), call.project.settings, console.say))
    for pin in found:
        name = f"The {pin.kind} {pin.name} {pin.version or ''}".strip()
        yield from (("warning", f"{name}: {finding}. {_PIN_FIXES[finding]}") for finding in pin.findings)
    if found and not any(pin.findings for pin in found):
        yield "ok", f"{counted(len(found), 'pin')}, consistent and up to date"


def _sketches(call: Invocation) -> Iterator[Finding]:
    matrix = call.project.matrix()
    yield from (("ERROR", message) for message in matrix.messages)
    if matrix.boardless or not matrix.cells:
        yield (
            "warning",
            f"{counted(len(matrix.boardless), 'sketch')} with no board. `nox -s init` writes a sketch.yaml.",
        )
    if matrix.cells:
        yield "ok", counted(len(matrix.wanted), "cell")


def _ports(call: Invocation) -> Iterator[Finding]:
    listed = inventory.find(call.project.root, call.path(call.flags.boards))
    variables = call.project.dotenv_files().variables_for(call.project.root) | dict(os.environ)
    named = {port: name for name, port in variables.items() if name.startswith("TEST_SERIAL_PORT")}
    named |= {str(it.address): it.name for it in (listed.boards.values() if listed else ())}
    attached = {port: "attached" for port, number in ports.usb_serials().items() if number or "USB" in port}
    local = {port: name for port, name in (attached | named).items() if ports.is_path(port)}
    for port, name in local.items():
        if not (fault := ports.trouble(port)):
            yield "ok", f"{port} ({name})"
        elif fault.condition == "gone":
            yield "warning", f"{name}: {fault} Plug it in, or correct its port."
        else:
            yield "ERROR", f"{name}: {fault}"
    if not local:
        yield "ok", "no board is attached or named"


def _lock_folder(call: Invocation) -> Iterator[Finding]:
    folder = call.start / locks.folder_for(call.flags.device_lock_dir)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        yield (
            "ERROR",
            f"Cannot write to {folder}: {error.strerror}. Set {locks.FOLDER_VARIABLE} to a folder that you can.",
        )
    else:
        yield "ok", str(folder)


def _simulator(call: Invocation) -> Iterator[Finding]:
    try:
        simulator.program()
    except TasksError as error:
        yield "warning", str(error)
    else:
        yield "ok", "sim://uno can run"


def _disk(call: Invocation) -> Iterator[Finding]:
    folders = [call.project.root, system.cache_folder()]
    folders += [call.cli().data] if shutil.which("arduino-cli") else []
    for folder in {it.stat().st_dev: it for it in folders if it.exists()}.values():
        state = f"{size(free := shutil.disk_usage(folder).free)} free at {folder}"
        yield ("ok", state) if free >= LITTLE_SPACE else ("warning", f"{state}. Try `nox -s clean_caches -- --unused`.")
