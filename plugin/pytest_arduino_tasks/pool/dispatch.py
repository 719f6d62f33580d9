"""Hands modules to xdist's workers, longest first, each as soon as boards for it are free.

This only keeps workers from queueing for one board while another is idle. The locks are what keeps them apart.
"""

from __future__ import annotations

import itertools
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pytest

from arduino_tasks.boards.pool import Health, Names
from arduino_tasks.files import read_record, write_json
from pytest_arduino_tasks.choosing.collection import plan_of
from pytest_arduino_tasks.run import Run


@dataclass
class _Unit:
    """A module's tests with one plan, which share a lock and an upload."""

    tests: deque[int]
    sets: list[Names]
    boards: Names = ()  # Those that it is expected to take.


class _Pause(pytest.Item):
    """A worker runs a test only once it knows the next. This follows each unit, and makes it let go of its boards."""

    def runtest(self) -> None:
        pass


class Dispatch:
    def __init__(self, run: Run, health: Health) -> None:
        self._health = health
        self._file = Path(run.shared["scratch"], "units.json")

    @pytest.hookimpl(wrapper=True)
    def pytest_collection_finish(self, session: pytest.Session) -> Any:
        """A worker describes its tests before xdist announces them, and adds the pause after that."""
        if not hasattr(session.config, "workerinput"):
            return (yield)
        units = []
        for (_, plan), group in itertools.groupby(enumerate(session.items), lambda it: (it[1].path, plan_of(it[1]))):
            units.append(([index for index, _ in group], plan.seating.sets if plan and plan.seating else ()))
        write_json(self._file, {"units": units})
        outcome = yield
        session.items.append(_Pause.from_parent(session, name="pause"))
        return outcome

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> bool | None:
        return isinstance(item, _Pause) or None

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_make_scheduler(self, config: pytest.Config) -> Scheduler | None:
        return Scheduler(config, self._file, self._health) if config.option.dist != "each" else None


class Scheduler:
    """xdist's `Scheduling` protocol."""

    def __init__(self, config: pytest.Config, units_file: Path, health: Health) -> None:
        self._config = config
        self._units_file = units_file
        self._health = health
        self._ids: Sequence[str] | None = None
        self._waiting: list[_Unit] = []
        self._started: list[Any] = []
        self._work: dict[Any, _Unit | None] = {}  # Of each worker that has collected.

    @property
    def nodes(self) -> list[Any]:
        return list(self._started)

    @property
    def collection_is_completed(self) -> bool:
        return self._ids is not None  # The first worker need not wait for the others.

    @property
    def has_pending(self) -> bool:
        return bool(self._waiting) or any(self._work.values())

    @property
    def tests_finished(self) -> bool:
        return self.collection_is_completed and not self.has_pending

    def add_node(self, node: Any) -> None:
        self._started.append(node)

    def add_node_collection(self, node: Any, collection: Sequence[str], group_names: object = None) -> None:
        if self._ids is None:
            self._ids = collection
            units = read_record(self._units_file)["units"]
            self._waiting = [_Unit(deque(tests), list(map(tuple, sets))) for tests, sets in units]
        if collection == self._ids:
            self._work[node] = None
        else:
            message = f"{node.gateway.id} collected other tests than the first worker. Parametrize in a fixed order."
            self._config.hook.pytest_collectreport(report=pytest.CollectReport(node.gateway.id, "failed", message, []))

    def schedule(self) -> None:
        for node in [it for it, unit in self._work.items() if not unit and not it.shutting_down]:
            if unit := self._next_unit():
                self._work[node] = unit
                node.send_runtest_some([*unit.tests, len(self._ids or ())])

    def mark_test_complete(self, node: Any, item_index: int, duration: float = 0) -> None:
        if (unit := self._work.get(node)) and item_index in unit.tests:
            unit.tests.remove(item_index)
            if not unit.tests:
                self._work[node] = None
                self.schedule()

    def mark_test_pending(self, item: str) -> None:
        self._waiting.insert(0, _Unit(deque([list(self._ids or ()).index(item)]), []))
        self.schedule()

    def remove_node(self, node: Any) -> str | None:
        """The test that it died in, if any. The rest of its unit goes to another."""
        self._started.remove(node)
        if not (unit := self._work.pop(node, None)) or not self._ids:
            return None
        crashed = self._ids[unit.tests.popleft()]
        if unit.tests:
            self._waiting.insert(0, unit)
        self.schedule()
        return crashed

    def _next_unit(self) -> _Unit | None:
        taken = {name for unit in self._work.values() if unit for name in unit.boards}
        aside = self._health.aside.keys()
        for unit in self._waiting:
            sound = [names for names in unit.sets if aside.isdisjoint(names)] or [()]
            if (boards := next(filter(taken.isdisjoint, sound), None)) is not None:
                self._waiting.remove(unit)
                unit.boards = boards
                return unit
        return None
