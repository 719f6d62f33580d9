"""Looks at the boards of a run before any test: whether an upload could go astray, and whether each board restarts."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import replace

import pytest

from arduino_tasks.boards.board import Board
from arduino_tasks.boards.inventory import BoardRequirement
from arduino_tasks.boards.location import FixedLocation, ListedLocation
from arduino_tasks.errors import TasksError
from pytest_arduino_tasks.boards.rig import MakeRig, Rig, requests_of
from pytest_arduino_tasks.boards.role_board import BoardAccess, RoleBoard
from pytest_arduino_tasks.console import Console
from pytest_arduino_tasks.faults import MissingBoard, NotForThisSketch
from pytest_arduino_tasks.options import Options
from pytest_arduino_tasks.private import of_xdist


class Survey:
    def __init__(self, options: Options, make_rig: MakeRig, access: BoardAccess, console: Console) -> None:
        self._options = options
        self._make_rig = make_rig
        self._access = access
        self._console = console
        self._at_hand: dict[object, bool] = {}
        self._lines: list[str] = []

    def look_at(self, tests: Sequence[pytest.Item]) -> None:
        """Raises `TasksError` to refuse the run."""
        options = self._options
        if not options.runs_tests or options.other.only_collects or options.flags.listings:
            return
        for rig in self._rigs(tests):
            if all(map(self._is_at_hand, rig.boards_in_use)):
                rig.check_targets()

    def pytest_report_collectionfinish(self, config: pytest.Config) -> list[str]:
        lines = list(dict.fromkeys(self._lines)) if config.get_verbosity() >= 0 else []
        if of_xdist.is_first_worker(config):  # The controller collects nothing, and a worker has no terminal.
            for line in lines:
                self._console.say(line)
        return [f"arduino-cli {line}" for line in lines]

    def _rigs(self, tests: Sequence[pytest.Item]) -> Iterator[Rig]:
        for request in requests_of(tests):
            with contextlib.suppress(TasksError, MissingBoard, NotForThisSketch):  # Its module reports that.
                yield self._make_rig(request)

    def _is_at_hand(self, board: RoleBoard) -> bool:
        """A board that is missing, or whose platform cannot be installed, is left for its module to report."""
        profile = replace(board.app.cell.profile, libraries=())
        try:
            key = (profile, board.location.is_pooled, board.location.find_port())
            if key not in self._at_hand:
                self._at_hand[key] = False
                plans = [str(each.reset_plan) for each in self._boards_for(board)]
                self._note(profile.name, plans)
                self._at_hand[key] = bool(plans)
        except (TasksError, OSError):
            return False
        return self._at_hand[key]

    def _boards_for(self, board: RoleBoard) -> Iterator[Board]:
        """Those that may play this role. The role's own port must stay unsettled until a conftest has had its say."""
        app = board.app
        role = board.location.role
        pool = self._access.pool
        if board.location.is_pooled and pool:
            for listed in pool.inventory.boards.values():
                if BoardRequirement(app.cell.profile.fqbn).fits(listed) and not listed.trouble:
                    yield Board(ListedLocation(listed, role, if_borrowed="rfc2217://"), self._access.resources, app)
        elif port := board.location.find_port():
            board.check_ports()
            yield Board(FixedLocation(port, role), self._access.resources, app)

    def _note(self, profile: str, plans: list[str]) -> None:
        for plan in plans:
            if self._options.flags.reset == "module":
                plan = "is not reset between the tests of a module, under --reset=module"
            self._lines.append(f"board for {profile}: {plan}")
