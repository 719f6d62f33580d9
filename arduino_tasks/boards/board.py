"""One board that we hold: it can be flashed, connected to and reset."""

from __future__ import annotations

import fnmatch
from collections.abc import Callable

from arduino_tasks.boards.app import App
from arduino_tasks.boards.connection import Connection
from arduino_tasks.boards.device import Device
from arduino_tasks.boards.flasher import Flasher
from arduino_tasks.boards.location import Location
from arduino_tasks.boards.resources import BoardResources
from arduino_tasks.boards.serial_log import SerialLog
from arduino_tasks.errors import TasksError
from arduino_tasks.processes import ProcessGroup, output_tail

DEFAULT_BAUD = 115200


def baud_rate(given: object, whose: str) -> int:
    text = str(given or DEFAULT_BAUD)
    if not text.isdecimal():
        raise TasksError(f"The baud rate `{text}` of {whose} is not a number.")
    return int(text)


class Board:
    def __init__(self, location: Location, resources: BoardResources, app: App | None = None) -> None:
        """With no `app`, the board is used with the firmware that it has."""
        self.device = Device(location, resources, app)
        self._app = app
        self._flasher = Flasher(self.device, app) if app else None

    @property
    def flasher(self) -> Flasher:
        if not self._flasher:
            raise TasksError(f"There is no sketch to upload to {self.device.location.port}.")
        return self._flasher

    def baud(self, given: object = None) -> int:
        """The rate that is given, or else the profile's."""
        if not self._app:
            return baud_rate(given, str(self.device.location.port))
        cell = self._app.cell
        return baud_rate(given or dict(cell.profile.port_config).get("baudrate"), cell.id)

    def connect(self, serial_log: SerialLog, baud: int) -> Connection:
        """A connection that is still open goes on, into the new log."""
        connection = self.device.connection
        if connection and connection.is_usable and connection.baud == baud:
            connection.serial_log = serial_log
            return connection
        self.device.disconnect()
        if self.device.transport.needs_upload:
            self.flasher.upload()
        return self.device.connect(serial_log, baud)

    def reset(self, forget: Callable[[], None]) -> None:
        """Restart the connected board. `forget` is called when nothing more can arrive from before the reset."""
        connection = self.device.connection
        assert connection
        connection.excuse_absence()
        method = self._reset_method()
        if method in ("dtr", "rts"):
            self.device.transport.pulse(connection.link, str(method), forget)
            return
        with self.device.disconnected(forget):
            if method == "upload" or self.device.transport.needs_upload:
                self.flasher.upload()
            elif isinstance(method, tuple):
                self._run_reset_command(method)

    def close(self) -> None:
        self.device.close()

    def _reset_method(self) -> str | tuple[str, ...]:
        if self._app:
            for pattern, method in self._app.project.settings.reset:
                if fnmatch.fnmatchcase(self._app.cell.profile.name, pattern):
                    return method
        return "reopen"

    def _run_reset_command(self, words: tuple[str, ...]) -> None:
        assert self._app
        project = self._app.project
        port = self.device.transport.upload_port or self.device.transport.port
        command = [word.replace("{port}", port) for word in words]
        done = ProcessGroup().run(command, timeout=project.settings.upload_timeout.seconds, cwd=project.root)
        if done.returncode:
            raise TasksError(f"The reset command {command[0]} failed.\n{output_tail(done.stdout, done.stderr)}")
