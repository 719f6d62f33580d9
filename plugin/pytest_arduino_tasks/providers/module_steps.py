"""The steps that each test module goes through: its ports are checked, its sketches built and its boards locked."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence
from pathlib import Path

import pytest

from arduino_tasks.errors import TasksError
from arduino_tasks.project.model import Cell
from pytest_arduino_tasks.boards.builds import Builds
from pytest_arduino_tasks.boards.rig import RIG, MakeRig, Rig, RigRequest, requests_of
from pytest_arduino_tasks.faults import MissingBoard, NotForThisSketch
from pytest_arduino_tasks.options import Options
from pytest_arduino_tasks.selection import needs
from pytest_arduino_tasks.selection.combinations import Assignment
from pytest_arduino_tasks.selection.items import asks_for_peers, by_upload
from pytest_arduino_tasks.skipping import Skipping


class ModuleSteps:
    def __init__(self, options: Options, make_rig: MakeRig, builds: Builds, skipping: Skipping) -> None:
        self._options = options
        self._make_rig = make_rig
        self._builds = builds
        self._skipping = skipping
        self._tests: dict[tuple[Path, Assignment | None], list[pytest.Item]] | None = None

    @contextlib.contextmanager
    def open_rig(self, request: pytest.FixtureRequest, assignment: Assignment | None) -> Iterator[Rig]:
        if self._tests is None:
            self._tests = by_upload(_not_skipped(request.session.items))
        tests = self._tests.get((request.path, assignment), [])
        wanted = RigRequest(
            request.path.parent,
            assignment,
            wants_peers=any(map(asks_for_peers, tests)),
            preferred_tags=frozenset().union(*map(needs.of_test, tests)),
        )
        with self._skipping.if_unable():
            rig = self._make_rig(wanted)
        request.node.stash[RIG] = rig
        with rig.open():
            yield rig
        del request.node.stash[RIG]

    def resolve_port(self, rig: Rig, every_test: Sequence[pytest.Item]) -> str | None:
        if self._options.runs_tests:
            with self._skipping.if_unable():
                rig.check_ports()
        if self._options.compiles:  # Now, while the option `port` still says what the user gave.
            self._builds.learn_upcoming(self._upcoming_cells(every_test))
        return rig.primary.location.find_port()

    def build(self, rig: Rig) -> None:
        if self._options.compiles:
            rig.build()

    def lock(self, rig: Rig) -> None:
        if self._options.runs_tests:
            rig.lock()

    def build_properties(self, cell: Cell) -> dict[str, str]:
        properties = self._builds.builder.setup(cell).properties
        of_sketch = {
            "build.source.path": str(cell.sketch.folder),
            "sketch_path": str(cell.sketch.folder),
            "build.path": str(cell.firmware_folder),
            "build.project_name": cell.sketch.main_file.name,
        }
        return {key: properties.expand(value, of_sketch) for key, value in (properties.values | of_sketch).items()}

    def _upcoming_cells(self, tests: Sequence[pytest.Item]) -> Iterator[Cell]:
        """The cells that these tests will ask for, in order, less those of modules that are sure to skip or fail."""
        for request in requests_of(tests):
            with contextlib.suppress(TasksError, MissingBoard, NotForThisSketch):
                rig = self._make_rig(request)
                if self._options.runs_tests:
                    rig.check_ports()
                yield from (board.app.cell for board in rig.boards if not board.app.given)


def _not_skipped(tests: Sequence[pytest.Item]) -> list[pytest.Item]:
    return [test for test in tests if not test.get_closest_marker("skip")]
