"""The board that plays one role in a module: its port comes from the flags, the variables or the pool."""

from __future__ import annotations

import functools
import warnings
from pathlib import Path

import pytest

from arduino_tasks.boards import given_firmware, kinds, ports
from arduino_tasks.boards.app import App, AppOptions
from arduino_tasks.boards.board import Board
from arduino_tasks.boards.faults import BoardError, UploadError
from arduino_tasks.boards.inventory import ListedBoard
from arduino_tasks.boards.location import Location
from arduino_tasks.boards.pool import STRIKES, Pool
from arduino_tasks.project.model import Cell
from pytest_arduino_tasks.choosing import ports as port_names
from pytest_arduino_tasks.choosing.sketches import Role
from pytest_arduino_tasks.faults import blaming
from pytest_arduino_tasks.protocols import menu_listing
from pytest_arduino_tasks.protocols.menu_listing import MenuCase


class RoleLocation(Location):
    def __init__(self, role: Role, app: App, *, one_of_several: bool, is_pooled: bool) -> None:
        """A pooled board gets its port with its lock."""
        super().__init__(str(role), app.profile, str(app.sketch_dir))
        self.is_pooled = is_pooled
        self._role = role
        self._app = app
        self._one_of_several = one_of_several
        self._port: str | None = None
        self._is_settled = is_pooled

    def find_port(self) -> str | None:
        """The port as things stand, without settling it."""
        if self.is_pooled:
            return self._port
        return port_names.resolve(self._role, self._app.cell.profile, one_of_several=self._one_of_several)

    @property
    def port(self) -> str | None:
        """Settled on first use, which is after a conftest has had its say."""
        if not self._is_settled:
            self._port = self.find_port()
            self._is_settled = True
        return self._port

    def assign(self, listed: ListedBoard, port: str) -> None:
        self.listed = listed
        self._port = port

    @property
    def name(self) -> str | None:
        return self.listed.name if self.listed else kinds.address_of(self._port)

    @property
    def flash_port(self) -> str | None:
        return None if self._role.peer else self._role.run.config.getoption("flash_port")

    @property
    def lock_key(self) -> str | None:
        return None if self._role.peer else self._role.run.config.option.device_lock_key

    @property
    def missing_port_message(self) -> str:
        return port_names.how_to_give(self._role, self._app.cell.profile.name, one_of_several=self._one_of_several)


class RoleBoard(Board):
    def __init__(self, role: Role, cell: Cell, folder: Path, *, one_of_several: bool, is_pooled: bool) -> None:
        """`folder` is this board's alone, for as long as the module runs."""
        self.app = App(cell, role.run.builder, folder, _app_options(role, cell))
        self.location = RoleLocation(role, self.app, one_of_several=one_of_several, is_pooled=is_pooled)
        self.label = f"peer-{role.peer}" if role.peer else "dut"  # What tests and logs call it.
        self.is_uploaded = False
        self._run = role.run
        super().__init__(self.location, role.run.board_resources, self.app)

    def baud(self, given: object = None) -> int:
        return super().baud(given or self._run.config.getoption("baud"))

    def described_cases(self) -> list[MenuCase]:
        """The cases of the firmware's test menu, if it uses our library."""
        return menu_listing.in_firmware(self.app.image())

    def check_ports(self) -> None:
        """Catch a wrong port or baud rate before anything is compiled."""
        self.baud()
        for port in filter(None, (self.location.flash_port, self.location.find_port())):
            kinds.kind_of(port).check(port, self._run.options.lock_folder)

    def upload(self) -> None:
        location = self.location
        if self._may_reuse_firmware() and self.flasher.is_current():
            self._run.console.trace("skip", f"{location.flash_port or location.port} already holds {self.app.cell.id}")
        elif location.listed and self._run.pool:
            self._upload_or_set_aside(location.listed, self._run.pool)
        else:
            self.flasher.upload()
        self.is_uploaded = True

    def _may_reuse_firmware(self) -> bool:
        # We have no record of what others upload to a shared lab's board.
        if not self._run.config.option.reuse_firmware or self.location.is_borrowed:
            return False
        return not (self.location.port and self.device.transport.needs_upload)

    def _upload_or_set_aside(self, listed: ListedBoard, pool: Pool) -> None:
        for strike in range(1, STRIKES + 1):
            try:
                with blaming(self.label):
                    self.flasher.upload()
                return
            except (UploadError, BoardError) as error:
                if strike == STRIKES:
                    pool.health.set_aside(listed.name, str(error))
                    raise
            pool.power_cycle(listed)
            self.device.return_seconds = ports.RETURN_SECONDS if listed.power_cycle else 0


def _app_options(role: Role, cell: Cell) -> AppOptions:
    config = role.run.config

    def trace(action: str, text: str, **places: object) -> None:
        role.run.console.trace(f"peer {role.peer} {action}" if role.peer else action, text, **places, peer=role.peer)

    return AppOptions(
        given=_given_firmware(role, cell),
        allow_stale=config.option.allow_stale,
        clean=bool(config.option.clean),
        reread_cell=functools.partial(role.cell, cell.profile.name),
        trace=trace if config.get_verbosity() > 0 else None,
        warn=lambda message: warnings.warn(pytest.PytestWarning(message), stacklevel=1),
    )


def _given_firmware(role: Role, cell: Cell) -> Path | None:
    """What `--firmware` has for this board. A peer is built as usual, unless a whole tree of builds holds it."""
    path = role.run.options.firmware
    if not path:
        return None
    return given_firmware.in_tree(path, cell) or (None if role.peer else path)
