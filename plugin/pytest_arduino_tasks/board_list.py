"""Whether a run uses a list of boards, and with how many processes."""

from __future__ import annotations

import os
from pathlib import Path

import pytest

from arduino_tasks.boards import inventory
from arduino_tasks.boards.inventory import Inventory
from arduino_tasks.errors import TasksError
from arduino_tasks.project.discovery import find_sketches
from arduino_tasks.project.repository import Project
from arduino_tasks.state.hw_request import Request


def find_inventory(config: pytest.Config, request: Request) -> Inventory | None:
    option, rootdir = config.option, config.rootpath
    if config.getoption("port", None) or config.getoption("flash_port", None):
        if option.boards:
            raise TasksError("--boards cannot be combined with --port or --flash-port.")
        return None
    if option.run_mode == "build" or request.needs_file:
        return None
    if option.boards or request.root:
        return inventory.find(
            Path(request.root or rootdir), option.boards and config.invocation_params.dir / option.boards
        )
    is_near = any(os.path.isfile(it / inventory.FILE_NAME) for it in (rootdir, *rootdir.parents))
    return inventory.find(Project.around(rootdir).root, None) if is_near and any(find_sketches(rootdir)) else None


def workers_for(config: pytest.Config) -> int | None:
    """`hw` takes one for each board, unless the user needs the tests in the process that has the terminal."""
    request = Request.read(config.option.arduino_request)
    if not request.root or config.getoption("usepdb", False) or config.getoption("capture", "no") == "no":
        return None
    listed = find_inventory(config, request)
    count = sum(not board.trouble for board in listed.boards.values()) if listed else 0
    return count if count > 1 else None
