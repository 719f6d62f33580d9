"""`nox -s boards`"""

from __future__ import annotations

import contextlib
import json
from pathlib import Path
from typing import Any

from arduino_tasks.boards import inventory, locks, manual, pool, ports, scan, simulator
from arduino_tasks.boards.holding import LockPolicy, lent_to_user
from arduino_tasks.boards.inventory import ListedBoard, Place, Want
from arduino_tasks.boards.location import ListedLocation
from arduino_tasks.builds.builder import Builder, BuildOptions
from arduino_tasks.errors import TasksError
from arduino_tasks.reports.console import say
from arduino_tasks.sessions._invocation import Invocation
from arduino_tasks.text import table


def run(call: Invocation) -> bool:
    flags = call.flags
    file = call.path(flags.boards) or call.project.root / inventory.FILE_NAME
    lock_folder = call.start / locks.folder_for(flags.device_lock_dir)
    if flags.scan:
        news = list(scan.add_attached(file, call.cli()))
        say(*news or ["No board is plugged in that the list does not have."], error=flags.json)
    if not file.exists():
        if flags.scan:
            return True
        raise TasksError(f"There is no {file}. Plug in your boards, and run `nox -s boards -- --scan`.")
    listed = inventory.read(file)
    if flags.hold:
        _hold(call, listed.named(flags.hold), lock_folder)
        return True
    states = [_state(board, lock_folder) for board in listed.boards.values()]
    if flags.json:
        print(json.dumps({"schema_version": 1, "boards": states}, indent=2))
        return True
    rows = [
        (
            it["name"],
            it["fqbn"],
            it["address"],
            ", ".join(it["tags"]),
            "present" if it["present"] else "absent",
            _use(it),
        )
        for it in states
    ]
    say(*table([("board", "FQBN", "address", "tags", "", ""), *rows]))
    for names in listed.wired:
        say(f"Wired together: {', '.join(names)}")
    return True


def _use(state: dict[str, Any]) -> str:
    return f"held by {state['holder']}" if state["holder"] else state["trouble"] or "free"


def _state(board: ListedBoard, lock_folder: Path) -> dict[str, Any]:
    trouble, holder = board.trouble, locks.holder_of(lock_folder, board.keys)
    if isinstance(place := board.address, Place):
        from arduino_tasks.boards.labgrid import Client

        try:
            holders = list(Client.new(place.coordinator).places(place).values())
            trouble = None if holders else "no place matches"
            holder = holder or (holders[0] if holders and all(holders) else None)
        except TasksError as error:
            trouble = str(error)
    about = {"name": board.name, "fqbn": board.fqbn, "address": str(board.address), "tags": sorted(board.tags)}
    return about | {"present": not trouble, "trouble": trouble, "holder": holder}


def _hold(call: Invocation, board: ListedBoard, lock_folder: Path) -> None:
    timeout = call.flags.device_lock_timeout
    with contextlib.ExitStack() as stack:
        policy = LockPolicy(lock_folder, timeout, say)
        stack.enter_context(lent_to_user([ListedLocation(board, "manual work")], policy))
        [port] = stack.enter_context(pool.reached([board], timeout, say))
        if board.is_simulated:
            port = stack.enter_context(simulator.running(_bootloader(call, board)))
        elif ports.is_path(port):
            ports.wait_for(port, 0)
        manual.console(ports.locate(port), call.flags.baud, lambda how: say(f"Holding {board.name} at {port}. {how}"))


def _bootloader(call: Invocation, board: ListedBoard) -> Path:
    """It comes with the platform that one of the project's profiles pins."""
    cells = (cell for cell in call.project.matrix().cells if Want(cell.profile.fqbn).fits(board))
    if not (cell := next(cells, None)):
        raise TasksError(f"{board.name} is simulated, and needs a profile for {board.fqbn} to get its bootloader from.")
    return simulator.bootloader_for(Builder(call.project, BuildOptions()).setup(cell).properties, board.fqbn)
