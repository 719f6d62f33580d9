"""The fixtures that need no board."""

from __future__ import annotations

import logging
from collections.abc import Iterator
from pathlib import Path

import pytest

from pytest_arduino_tasks.attempt import attempt_of
from pytest_arduino_tasks.checks import Checks
from pytest_arduino_tasks.choosing.suite_options import Suite, given_options
from pytest_arduino_tasks.helpers.monitor import Monitor, monitor_of
from pytest_arduino_tasks.timeline_log import TimelineLog


@pytest.fixture
def checks(request: pytest.FixtureRequest) -> Checks:
    """Checks that do not stop the test. Their failures are reported together at its end."""
    made = attempt_of(request.node).checks = Checks()
    return made


@pytest.fixture
def artifact_dir(test_case_tempdir: str) -> Path:
    """A folder for this test's files, with these parameters, beside its logs."""
    folder = Path(test_case_tempdir, "artifacts")
    folder.mkdir(parents=True, exist_ok=True)
    return folder


@pytest.fixture
def timeline_log(request: pytest.FixtureRequest, test_case_tempdir: str) -> Iterator[logging.Logger]:
    """A logger whose lines go to timeline.log, in time order with the boards' output."""
    attempt, logger = attempt_of(request.node), logging.getLogger("arduino_tasks.timeline")
    attempt.log = TimelineLog(Path(test_case_tempdir), attempt.duts)
    logger.setLevel(logging.DEBUG)
    logger.addHandler(attempt.log)
    yield logger
    logger.removeHandler(attempt.log)


@pytest.fixture
def suite_options(request: pytest.FixtureRequest) -> object:
    """The SuiteOptions dataclass of the test's class or module, filled from --suite-option."""
    return Suite.of(request.node).instance(given_options(request.config))


@pytest.fixture
def monitor(request: pytest.FixtureRequest) -> Monitor:
    """Adds events and numbers to the time line, and starts and stops it."""
    return monitor_of(request.node)
