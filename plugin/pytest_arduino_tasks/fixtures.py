"""The fixtures. They only wire up the objects of `boards` and `protocols`."""

from __future__ import annotations

import contextlib
import functools
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest
from pytest_embedded.app import App as EmbeddedApp

from arduino_tasks.boards import kinds
from arduino_tasks.boards.app import App
from arduino_tasks.boards.board import Board, baud_rate
from arduino_tasks.boards.flasher import Flasher
from arduino_tasks.boards.holding import HeldBoards
from arduino_tasks.boards.location import FixedLocation
from arduino_tasks.boards.serial_log import SerialLog
from arduino_tasks.errors import TasksError
from pytest_arduino_tasks.attempt import attempt_of
from pytest_arduino_tasks.boards.rig import Rig, upcoming_cells
from pytest_arduino_tasks.boards.role_board import RoleBoard
from pytest_arduino_tasks.choosing import needs
from pytest_arduino_tasks.choosing.collection import LOG_NAME, asks_for_peers, plan_of
from pytest_arduino_tasks.choosing.combinations import Plan
from pytest_arduino_tasks.choosing.requirements import skipping
from pytest_arduino_tasks.choosing.sketches import has_sketch
from pytest_arduino_tasks.dut import Dut
from pytest_arduino_tasks.faults import NoListedBoard, blaming
from pytest_arduino_tasks.output.echo import Echo
from pytest_arduino_tasks.protocols.ardutest import ArduTest
from pytest_arduino_tasks.protocols.menu import MenuContext, UnityMenu
from pytest_arduino_tasks.protocols.menu_client import MenuClient
from pytest_arduino_tasks.run import RUN

RIG = pytest.StashKey[Rig]()  # On a module, while its tests run.
_UNITS = pytest.StashKey[dict[tuple[Path, Plan | None], list[pytest.Item]]]()


def _needed(rig: Rig | None, request: pytest.FixtureRequest) -> Rig:
    if not rig:
        raise TasksError(f"`{request.fixturename}` needs a sketch, and {request.path.parent} has no .ino file.")
    return rig


@pytest.fixture(scope="module")
def _arduino_plan(request: pytest.FixtureRequest) -> Plan | None:
    return getattr(request, "param", None)


@pytest.fixture(scope="module")
def _arduino_rig(request: pytest.FixtureRequest, _arduino_plan: Plan | None) -> Iterator[Rig | None]:
    """None for a module with no sketch beside it."""
    config, run = request.config, request.config.stash[RUN]
    if not run.has_sketches or not has_sketch(request.path.parent):
        yield None
        return
    if _UNITS not in config.stash:
        units = config.stash.setdefault(_UNITS, {})
        for item in request.session.items:
            if not item.get_closest_marker("skip"):
                units.setdefault((item.path, plan_of(item)), []).append(item)
    tests = config.stash[_UNITS].get((request.path, _arduino_plan), [])
    wishes = {need for item in tests for need in needs.of_test(item)}
    with skipping(config):
        rig = Rig(run, request.path.parent, _arduino_plan, wants_peers=any(map(asks_for_peers, tests)), wishes=wishes)
    request.node.stash[RIG] = rig
    with rig.open():
        yield rig
    del request.node.stash[RIG]


@pytest.fixture(scope="module", autouse=True)
def arduino_cli_resolved_port(request: pytest.FixtureRequest, _arduino_rig: Rig | None) -> Iterator[None]:
    """Checks the module's ports, and puts the primary's into the `port` option."""
    config = request.config
    with pytest.MonkeyPatch.context() as patch:
        if _arduino_rig:
            if config.stash[RUN].mode != "build":
                with skipping(config):
                    _arduino_rig.check_ports()
            if config.stash[RUN].mode != "test":  # While the option still says what the user gave.
                config.stash[RUN].plan_ahead(lambda: upcoming_cells(config.stash[RUN], request.session.items))
            patch.setattr(config.option, "port", _arduino_rig.primary.location.find_port())
        yield


@pytest.fixture(scope="module", autouse=True)
def arduino_cli_build(
    request: pytest.FixtureRequest, _arduino_rig: Rig | None, arduino_cli_resolved_port: None
) -> None:
    """Builds the module's sketch and its peers."""
    if _arduino_rig and request.config.stash[RUN].mode != "test":
        _arduino_rig.build()


@pytest.fixture(scope="module", autouse=True)
def arduino_cli_device_locks(
    request: pytest.FixtureRequest, _arduino_rig: Rig | None, arduino_cli_resolved_port: None
) -> Iterator[None]:
    """Holds all the module's boards."""
    if _arduino_rig and request.config.stash[RUN].mode != "build":
        _arduino_rig.lock()
        if _arduino_rig.primary.location.listed:
            request.config.option.port = _arduino_rig.primary.location.port  # `arduino_cli_resolved_port` puts it back.
    yield
    if _arduino_rig:
        _arduino_rig.release()


@pytest.fixture(scope="module", autouse=True)
def arduino_cli_upload(
    request: pytest.FixtureRequest, _arduino_rig: Rig | None, arduino_cli_build: None, arduino_cli_device_locks: None
) -> None:
    """Flashes the primary board."""
    if request.config.stash[RUN].mode == "build":
        pytest.skip("--run-mode=build runs no test")
    if _arduino_rig:
        _arduino_rig.primary.upload()


@pytest.fixture(scope="module")
def arduino_cli_app(request: pytest.FixtureRequest, _arduino_rig: Rig | None) -> App:
    """The module's sketch, profile and build."""
    return _needed(_arduino_rig, request).primary.app


@pytest.fixture(scope="module")
def arduino_cli_flasher(request: pytest.FixtureRequest, _arduino_rig: Rig | None) -> Flasher:
    """What uploads to the primary board."""
    return _needed(_arduino_rig, request).primary.flasher


@pytest.fixture(scope="module")
def arduino_cli_build_properties(request: pytest.FixtureRequest, arduino_cli_app: App) -> dict[str, str]:
    """The expanded build properties of the module's sketch and profile."""
    cell = arduino_cli_app.cell
    properties = request.config.stash[RUN].builder.setup(cell).properties
    own = dict.fromkeys(("build.source.path", "sketch_path"), str(cell.sketch.folder))
    own |= {"build.path": str(cell.firmware_folder), "build.project_name": cell.sketch.main_file.name}
    return {key: properties.expand(value, own) for key, value in (properties.values | own).items()}


@contextlib.contextmanager
def _serial_log(request: pytest.FixtureRequest, name: str) -> Iterator[SerialLog]:
    folder, suffix = map(request.getfixturevalue, ("test_case_tempdir", "logfile_extension"))
    timestamps = request.config.getoption("with_timestamp") not in ("n", "no", "false")
    echo = Echo("" if name == "dut" else f"[{name}] ", timestamps=timestamps)
    is_shown = request.config.getoption("capture", "no") in ("no", "tee-sys")
    with contextlib.closing(SerialLog(Path(folder, f"{name}{suffix}"), echo if is_shown else None)) as serial_log:
        yield serial_log
    echo.flush()


def _enlist(request: pytest.FixtureRequest, dut: Dut) -> None:
    dut.quarantine = request.config.stash[RUN].quarantine
    attempt_of(request.node).duts.append(dut)


@contextlib.contextmanager
def _connected(request: pytest.FixtureRequest, board: RoleBoard, baud: int) -> Iterator[Dut]:
    with _serial_log(request, board.label) as serial_log:
        app = EmbeddedApp(str(board.app.sketch_dir), str(board.app.build_path))
        with blaming(board.label):
            dut = Dut(board.connect(serial_log, baud), board.label, app, board.reset)
        _enlist(request, dut)
        try:
            yield dut
        finally:
            if request.config.option.reset == "test":
                board.device.disconnect(drain=True)


@contextlib.contextmanager
def _connected_without_sketch(request: pytest.FixtureRequest, port: str | None, baud: int) -> Iterator[Dut]:
    """A board that the test takes as it finds it. pytest-embedded's own stand-in would echo, and so pass."""
    run = request.config.stash[RUN]
    port = port or os.environ.get("TEST_SERIAL_PORT")
    if not port:
        raise TasksError("`dut` has no port. Pass --port, or set TEST_SERIAL_PORT.")
    kinds.kind_of(port).check(port, run.options.lock_folder)
    location = FixedLocation(port, "primary", lock_key=request.config.option.device_lock_key)
    with contextlib.ExitStack() as stack:
        held = stack.enter_context(contextlib.closing(HeldBoards()))
        held.take([location], run.lock_policy)
        serial_log = stack.enter_context(_serial_log(request, "dut"))
        board = stack.enter_context(contextlib.closing(Board(location, run.board_resources)))
        dut = Dut(board.connect(serial_log, baud), "dut", EmbeddedApp(str(request.path.parent)), board.reset)
        _enlist(request, dut)
        yield dut


def _is_ours_to_serve(request: pytest.FixtureRequest) -> bool:
    """A plain pytest-embedded suite keeps the `dut` that it asked for."""
    services, run = request.getfixturevalue("embedded_services"), request.config.stash[RUN]
    return services is None or (services == "serial" and run.project_has_sketches)


@pytest.fixture
def dut(request: pytest.FixtureRequest, _arduino_rig: Rig | None, port: Any, baud: Any) -> Iterator[Any]:
    """The primary board, connected for this test."""
    if _arduino_rig:
        board = _arduino_rig.primary
        location = board.location
        if location.listed and (lacking := needs.lacking(needs.of_test(request.node), location.listed.tags)):
            with skipping(request.config):  # A marker on one parameter is not known when the boards are chosen.
                raise NoListedBoard(f"{location.name} lacks {', '.join(lacking)}")
        if port and port not in (location.port, board.device.transport.port):
            raise TasksError(f"The test asks for {port}, but its module locked and flashed {location.port}.")
        with _connected(request, board, baud_rate(baud or board.baud(), "the test")) as connected:
            yield connected
    elif _is_ours_to_serve(request) and not isinstance(port, tuple):
        with _connected_without_sketch(request, port, baud_rate(baud, "the test")) as connected:
            yield connected
    else:  # Another of pytest-embedded's services.
        yield request.getfixturevalue("dut")


@pytest.fixture
def peers(request: pytest.FixtureRequest, _arduino_rig: Rig | None) -> Iterator[dict[str, Dut]]:
    """The board of each `peer_<name>` folder, by name, connected for this test."""
    with skipping(request.config):
        boards = _arduino_rig.ready_peers() if _arduino_rig else {}
    with contextlib.ExitStack() as stack:
        yield {name: stack.enter_context(_connected(request, board, board.baud())) for name, board in boards.items()}


@pytest.fixture
def arduino_test(request: pytest.FixtureRequest, dut: Dut) -> ArduTest:
    """Lists and runs the sketch's ArduTest cases."""
    run, option = request.config.stash[RUN], request.config.option
    folder = run.options.artifact_folder / (request.node.stash[LOG_NAME] if plan_of(request.node) else "")
    session = attempt_of(request.node).ardutest = ArduTest(
        dut, folder, option.arduino_test_timeout, option.arduino_test_missing_config, run.note_result
    )
    return session


@pytest.fixture
def unity_menu(request: pytest.FixtureRequest, _arduino_rig: Rig | None, dut: Dut) -> Iterator[UnityMenu]:
    """Runs the cases behind the sketch's Unity test menu, or reads the results that it prints by itself."""
    run, rig, attempt = request.config.stash[RUN], _arduino_rig, attempt_of(request.node)

    @functools.cache
    def peer_clients() -> list[MenuClient]:
        """Peers are flashed and connected only once a case needs them."""
        clients = []
        for name, board in (rig.ready_peers() if rig else {}).items():
            known = next((it for it in attempt.duts if it.label == f"peer-{name}"), None)
            peer = known or stack.enter_context(_connected(request, board, board.baud()))
            clients.append(MenuClient(peer, board.flasher.upload))
        return clients

    context = MenuContext(
        selectors=request.config.option.cases,
        tag_rules=dict(run.project.settings.tags),
        described=rig.primary.described_cases() if rig and rig.primary.is_uploaded else [],
        peers=peer_clients,
        lacks=lambda wanted: needs.lacking(wanted, rig.primary_tags if rig else run.options.board_tags),
        strict=request.config.option.strict_boards,
        is_fresh=request.config.option.reset == "test",
    )
    with contextlib.ExitStack() as stack:
        attempt.menu = UnityMenu(MenuClient(dut, rig.primary.flasher.upload if rig else None), context)
        yield attempt.menu
