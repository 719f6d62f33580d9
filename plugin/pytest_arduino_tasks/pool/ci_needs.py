"""For `ci_plan`: which firmware and which kind of runner each test needs."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest

from arduino_tasks.boards.inventory import runner_tags
from arduino_tasks.errors import TasksError
from arduino_tasks.files import write_json
from arduino_tasks.project import sources
from pytest_arduino_tasks.choosing import names, needs
from pytest_arduino_tasks.choosing.combinations import COMBINATION
from pytest_arduino_tasks.choosing.seating import wants_of
from pytest_arduino_tasks.choosing.sketches import Role
from pytest_arduino_tasks.faults import MissingBoard
from pytest_arduino_tasks.protocols.menu_listing import split_needs
from pytest_arduino_tasks.run import RUN

_CASE_NEEDS = re.compile(rb"\[needs=([^\]\n]+)\]")


def pytest_collection_finish(session: pytest.Session) -> None:
    try:
        tests = [test for item in session.items if not item.get_closest_marker("skip") for test in _described(item)]
    except (TasksError, MissingBoard) as error:
        raise pytest.UsageError(str(error)) from None
    write_json(Path(str(session.config.stash[RUN].options.request.needs_file)), {"tests": tests})


def _described(item: pytest.Item) -> Iterator[dict[str, Any]]:
    if not (combination := item.stash.get(COMBINATION, None)):
        yield {"id": item.nodeid, "cells": [], "tags": []}
        return
    primary = Role(item.config.stash[RUN], item.path.parent)
    cells = [primary.cell(combination.primary)]
    cells += (
        peer.cell(combination.peers[str(peer.peer)]) for peer in primary.peers() if peer.peer in combination.peers
    )
    wanted = needs.of_test(item) | (_needs_of_cases(primary.folder) if names.uses_menu(item) else set())
    if not any(cell.excluded for cell in cells):
        wants = wants_of(primary, combination, frozenset(wanted)).values()
        yield {"id": item.nodeid, "cells": [cell.id for cell in cells], "tags": sorted(runner_tags(wants))}


def _needs_of_cases(folder: Path) -> set[str]:
    """From the source, since nothing is built yet."""
    code = (Path(path).read_bytes() for name, path in sources.sketch_files(folder) if sources.is_code(name))
    listed = (found.decode(errors="replace") for text in code for found in _CASE_NEEDS.findall(text))
    return {tag for text in listed for tag in split_needs(text)}
