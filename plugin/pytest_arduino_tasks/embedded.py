"""pytest-embedded's fixtures, overridden where they would share a log, warn, or leave a process behind."""

from __future__ import annotations

import functools
from collections.abc import Iterator
from typing import Any

import pytest
import pytest_embedded.plugin
from pytest_embedded.log import MessageQueueManager

from pytest_arduino_tasks.boards.rig import Rig
from pytest_arduino_tasks.choosing.collection import LOG_NAME
from pytest_arduino_tasks.run import RUN


def _given(request: pytest.FixtureRequest, option: str) -> Any:
    return getattr(request, "param", None) or request.config.getoption(option)


def _per_board(value: object) -> Any:
    """pytest-embedded's `--count` wants one value for each of its boards."""
    return pytest_embedded.plugin.multi_dut_argument(lambda: value)()


@pytest.fixture
def app_path(request: pytest.FixtureRequest) -> Any:
    """The sketch's folder. The original warns in every run, and so fails every test under `-W error`."""
    return _per_board(_given(request, "app_path") or str(request.path.parent))


@pytest.fixture
def build_dir(request: pytest.FixtureRequest, _arduino_rig: Rig | None) -> Any:
    """The firmware's folder."""
    own = str(_arduino_rig.primary.app.build_path) if _arduino_rig else "build"
    return _per_board(_given(request, "build_dir") or own)


@pytest.fixture
def skip_autoflash(request: pytest.FixtureRequest, _arduino_rig: Rig | None) -> Any:
    """We do the flashing."""
    return True if _arduino_rig else _per_board(_given(request, "skip_autoflash"))


@pytest.fixture
def test_case_name(request: pytest.FixtureRequest) -> str:
    """The name of the test's log folder."""
    name: str = request.node.stash[LOG_NAME] if request.config.stash[RUN].has_sketches else request.node.name
    return name


@pytest.fixture(scope="session")
def session_tempdir(request: pytest.FixtureRequest) -> str:
    """The run's log folder, the same for all xdist workers."""
    run = request.config.stash[RUN]
    if not run.has_sketches:
        return str(request.getfixturevalue("session_tempdir"))
    run.log_folder.mkdir(parents=True, exist_ok=True)
    run.note_result(run.log_folder)
    return str(run.log_folder)


class _LateManager:
    """pytest-embedded forks a helper for every run, which outlives `kill -9`. Only its own kinds of dut need it."""

    @functools.cached_property
    def manager(self) -> Any:
        manager = MessageQueueManager()
        manager.start()
        return manager

    def MessageQueue(self) -> Any:  # noqa: N802
        return self.manager.MessageQueue()


@pytest.fixture(scope="session")
def _mp_manager(request: pytest.FixtureRequest) -> Iterator[Any]:
    if not request.config.stash[RUN].has_sketches:
        yield request.getfixturevalue("_mp_manager")
        return
    late = _LateManager()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(pytest_embedded.plugin, "_MP_MANAGER", late, raising=False)  # Where `DutFactory` looks for it.
        yield late
    if "manager" in vars(late):
        late.manager.shutdown()
