"""Stops a test that cannot run as asked, before anything is built or locked for it."""

from __future__ import annotations

import contextlib

import pytest

from arduino_tasks.errors import TasksError
from pytest_arduino_tasks.faults import MissingBoard
from pytest_arduino_tasks.options import Options
from pytest_arduino_tasks.project import LazyProject
from pytest_arduino_tasks.selection import needs, suite_options
from pytest_arduino_tasks.selection.combinations import COMBINATION
from pytest_arduino_tasks.selection.sketches import Role
from pytest_arduino_tasks.skipping import Skipping


class Requirements:
    def __init__(self, options: Options, project: LazyProject, skipping: Skipping) -> None:
        self._options = options
        self._project = project
        self._skipping = skipping

    def pytest_runtest_setup(self, item: pytest.Item) -> None:
        """pytest calls this after it has applied skip markers, and before it sets up fixtures."""
        if not self._options.runs_tests:
            return
        suite = suite_options.Suite.of(item)
        if suite.options:
            suite.instance(suite_options.parse(self._options.flags.suite_option))
        with self._skipping.if_unable():
            self._check_board_tags(item)

    def _check_board_tags(self, item: pytest.Item) -> None:
        combination = item.stash.get(COMBINATION, None)
        if not combination or self._options.board_tags is None:
            return
        needed = needs.of_test(item)
        with contextlib.suppress(MissingBoard, TasksError):  # The module's own setup reports that.
            cell = Role(self._project, item.path.parent).cell(combination.primary)
            needed |= needs.of_cell(cell, self._project.settings)
        if lacking := needs.lacking(needed, self._options.board_tags):
            raise MissingBoard(f"the board lacks {', '.join(lacking)}")
