"""Stops a test that cannot run as asked, before anything is built or locked for it."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

import pytest

from arduino_tasks.errors import TasksError
from pytest_arduino_tasks.choosing import needs, suite_options
from pytest_arduino_tasks.choosing.combinations import COMBINATION
from pytest_arduino_tasks.choosing.sketches import Role
from pytest_arduino_tasks.faults import MissingBoard, NotForThisSketch
from pytest_arduino_tasks.run import RUN


@contextlib.contextmanager
def skipping(config: pytest.Config) -> Iterator[None]:
    try:
        yield
    except (MissingBoard, NotForThisSketch) as reason:
        if isinstance(reason, MissingBoard) and config.option.strict_boards:
            raise TasksError(f"A board is missing, and --strict-boards is given: {reason}") from reason
        config.stash[RUN].console.trace("skip", str(reason))
        raise pytest.skip.Exception(str(reason), _use_item_location=True) from reason


def pytest_runtest_setup(item: pytest.Item) -> None:
    """pytest calls this after it has applied skip markers, and before it sets up fixtures."""
    run = item.config.stash[RUN]
    if run.mode == "build":
        return
    if (suite := suite_options.Suite.of(item)).options:
        suite.instance(suite_options.given_options(item.config))
    combination = item.stash.get(COMBINATION, None)
    if combination and run.options.board_tags is not None:
        wanted = needs.of_test(item)
        with contextlib.suppress(MissingBoard, TasksError):  # The module's own setup reports that.
            wanted |= needs.of_cell(Role(run, item.path.parent).cell(combination.primary), run.project.settings)
        if lacking := needs.lacking(wanted, run.options.board_tags):
            with skipping(item.config):
                raise MissingBoard(f"the board lacks {', '.join(lacking)}")
