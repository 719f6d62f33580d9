"""For `ci_plan`: which firmware and which kind of runner each test needs."""

from __future__ import annotations

import re
from pathlib import Path
from typing import TypedDict

import pytest

from arduino_tasks.boards.inventory import runner_tags
from arduino_tasks.errors import TasksError
from arduino_tasks.files import write_json
from arduino_tasks.project import sources
from arduino_tasks.state.ci_plan import Simulation
from pytest_arduino_tasks.faults import MissingBoard
from pytest_arduino_tasks.options import Options
from pytest_arduino_tasks.pool.no_hardware import Simulators
from pytest_arduino_tasks.project import LazyProject
from pytest_arduino_tasks.protocols.menu_listing import split_needs
from pytest_arduino_tasks.selection import needs
from pytest_arduino_tasks.selection.candidates import Search
from pytest_arduino_tasks.selection.combinations import COMBINATION, ArduinoCombination, profile_in, roles_in
from pytest_arduino_tasks.selection.items import uses_menu, uses_sim
from pytest_arduino_tasks.selection.sketches import Role

_CASE_NEEDS = re.compile(rb"\[needs=([^\]\n]+)\]")


class _TestNeeds(TypedDict):
    id: str
    cells: list[str]
    tags: list[str]
    simulation: Simulation


class CiNeeds:
    def __init__(self, options: Options, project: LazyProject) -> None:
        self._options = options
        self._project = project
        self._simulators = Simulators(options, project)

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        described = []
        try:
            for test in session.items:
                if not test.get_closest_marker("skip") and (test_needs := self._describe(test)):
                    described.append(test_needs)
        except (TasksError, MissingBoard) as error:
            raise pytest.UsageError(str(error)) from None
        write_json(Path(str(self._options.request.needs_file)), {"tests": described})

    def _describe(self, test: pytest.Item) -> _TestNeeds | None:
        """None if the project excludes one of its cells."""
        combination = test.stash.get(COMBINATION, None)
        if not combination:
            return {"id": test.nodeid, "cells": [], "tags": [], "simulation": "impossible"}
        primary = Role(self._project, test.path.parent)
        cells = [role.cell(profile_in(combination, role)) for role in roles_in(combination, primary)]
        if any(cell.excluded for cell in cells):
            return None
        needed = needs.of_test(test)
        if uses_menu(test):
            needed |= _needs_of_cases(primary.folder)
        search = Search(primary, frozenset(needed), self._options.peer_ports)
        tags = runner_tags(search.requirements(combination).values())
        simulation = self._simulation(test, combination) if tags else "impossible"
        return {"id": test.nodeid, "cells": [cell.id for cell in cells], "tags": sorted(tags), "simulation": simulation}

    def _simulation(self, test: pytest.Item, combination: ArduinoCombination) -> Simulation:
        if self._simulators.obstacle(test):
            return "impossible"
        if uses_sim(test):  # A real board would skip it.
            return "required"
        return "chosen" if self._simulators.are_chosen_for(test, combination) else "possible"


def _needs_of_cases(folder: Path) -> set[str]:
    """From the source, since nothing is built yet."""
    needed = set()
    for code in sources.code_blocks(folder):
        for listed in _CASE_NEEDS.findall(code):
            needed.update(split_needs(listed.decode(errors="replace")))
    return needed
