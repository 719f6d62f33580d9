"""For `--no-hardware`: which tests can run with no real board. The others are skipped, with the reason."""

from __future__ import annotations

import contextlib
import functools
from pathlib import Path

import pytest

from arduino_tasks.boards import inventory, kinds, no_hardware
from arduino_tasks.boards import ports as board_ports
from arduino_tasks.boards.inventory import Inventory
from arduino_tasks.errors import TasksError
from arduino_tasks.project.model import Profile
from pytest_arduino_tasks.faults import MissingBoard
from pytest_arduino_tasks.options import Options
from pytest_arduino_tasks.project import LazyProject
from pytest_arduino_tasks.selection import needs, ports
from pytest_arduino_tasks.selection.candidates import Search
from pytest_arduino_tasks.selection.combinations import COMBINATION, ArduinoCombination, profile_in, roles_in
from pytest_arduino_tasks.selection.sketches import Role
from pytest_arduino_tasks.skipping import Skipping


def listed_simulators(options: Options) -> Inventory:
    root = Path(options.request.root or options.rootdir)
    return no_hardware.listed_simulators(inventory.find(root, options.boards_file), root)


class Simulators:
    """Says what they can do for a test."""

    def __init__(self, options: Options, project: LazyProject) -> None:
        self._options = options
        self._project = project

    @functools.cached_property
    def _listed(self) -> Inventory:
        return listed_simulators(self._options)

    def obstacle(self, test: pytest.Item) -> str | None:
        """Why the test needs a real board, if it does."""
        combination = test.stash.get(COMBINATION, None)
        if not combination:
            return "It uses a board, and has no sketch." if "dut" in getattr(test, "fixturenames", ()) else None
        search = self._search(test)
        requirements = search.requirements(combination)
        for role in roles_in(combination, search.primary):
            if str(role) not in requirements and not self._has_virtual_port(role, combination):
                return "Its port belongs to a real board."
        return no_hardware.obstacle(list(requirements.values()), self._listed)

    def are_chosen_for(self, test: pytest.Item, combination: ArduinoCombination) -> bool:
        """Whether the project gives the test simulated boards, in its profiles or in its list of boards."""
        requirements = self._search(test).requirements(combination)
        return not requirements or bool(self._listed.sets_for(list(requirements.values())))

    def _search(self, test: pytest.Item) -> Search:
        primary = Role(self._project, test.path.parent)
        return Search(primary, frozenset(needs.of_test(test)), self._options.peer_ports, keeps_simulated=True)

    def _has_virtual_port(self, role: Role, combination: ArduinoCombination) -> bool:
        profile = role.cell(profile_in(combination, role)).profile
        port = self._options.peer_ports.get(role.peer or "") or ports.resolve(role, profile, no_hardware=True) or ""
        return kinds.kind_of(port).is_simulated or _is_host_core(port, profile)


def _is_host_core(port: str, profile: Profile) -> bool:
    """A serial server's port looks the same, but always has a number."""
    if not kinds.kind_of(port).may_be_host_core:
        return False
    return not board_ports.server_address(port) or profile.is_for_host


class NoHardware:
    def __init__(self, options: Options, project: LazyProject, skipping: Skipping) -> None:
        self._options = options
        self._simulators = Simulators(options, project)
        self._skipping = skipping

    def pytest_runtest_setup(self, item: pytest.Item) -> None:
        """pytest calls this after it has applied skip markers, and before it sets up fixtures."""
        obstacle = None
        with contextlib.suppress(MissingBoard, TasksError):  # The module's own setup reports that.
            obstacle = self._simulators.obstacle(item)
        with self._skipping.if_unable():
            if obstacle and self._options.runs_tests:
                raise MissingBoard(obstacle)
