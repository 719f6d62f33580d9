"""`open_board`: a board for a session of the user's own, with no pytest."""

from __future__ import annotations

import contextlib
import re
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from arduino_tasks.boards import kinds
from arduino_tasks.boards.app import App, AppOptions, keeping, new_work_folder
from arduino_tasks.boards.board import Board
from arduino_tasks.boards.connection import Connection
from arduino_tasks.boards.holding import LockPolicy, lent_to_user
from arduino_tasks.boards.location import FixedLocation
from arduino_tasks.boards.matcher import DEFAULT_SECONDS, Matcher
from arduino_tasks.boards.resources import BoardResources
from arduino_tasks.boards.serial_log import SerialLog
from arduino_tasks.builds.builder import Builder
from arduino_tasks.project.model import Cell


class OpenBoard:
    """A board that we hold. Its port is opened on first use."""

    def __init__(self, board: Board, name: str, baud: int, serial_log: SerialLog) -> None:
        self._board = board
        self._baud = baud
        self._serial_log = serial_log
        self._matcher = Matcher(serial_log, lambda: self._connection().fault(), name, baud)

    def flash(self) -> None:
        """Upload the cell's firmware. What the board sent before can no longer be matched."""
        self._board.device.disconnect()
        self._skip_output()
        self._board.flasher.upload()
        self._board.flasher.forget()  # The caller may go on to use an uploader of their own.

    def reset(self) -> None:
        """Restart the board. What it sent before can no longer be matched."""
        self._connection()
        self._board.reset(self._skip_output)

    def write(self, data: str | bytes) -> None:
        """Text is sent as UTF-8 with a newline after it. Bytes are sent as they are."""
        self._connection().write(f"{data}\n".encode() if isinstance(data, str) else data)

    def expect(self, pattern: str | bytes | re.Pattern[Any], timeout: float = DEFAULT_SECONDS) -> re.Match[bytes]:
        """Wait for a regular expression. Raises `pexpect.TIMEOUT`, or `pexpect.EOF` if the board goes away."""
        self._connection()
        self._matcher.expect(pattern, timeout)
        match: re.Match[bytes] = self._matcher.match
        return match

    def _connection(self) -> Connection:
        return self._board.device.connection or self._board.connect(self._serial_log, self._baud)

    def _skip_output(self) -> None:
        self._matcher.position = self._serial_log.end


@contextlib.contextmanager
def built(cell: Cell, builder: Builder) -> Iterator[App]:
    folder = new_work_folder(builder)
    with keeping(folder, builder):
        app = App(cell, builder, folder, AppOptions())
        app.compile()
        app.settle_firmware()
        yield app


@contextlib.contextmanager
def opened(port: str, app: App | None, baud: int | None, policy: LockPolicy) -> Iterator[OpenBoard]:
    kinds.kind_of(port).check(port, policy.folders)
    location = FixedLocation(port, "open_board")
    with contextlib.ExitStack() as stack:
        stack.enter_context(lent_to_user([location], policy))
        resources = stack.enter_context(contextlib.closing(BoardResources(policy.folders)))
        log_folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="arduino-tasks-"))
        serial_log = stack.enter_context(contextlib.closing(SerialLog(Path(log_folder, "board.log"))))
        board = stack.enter_context(contextlib.closing(Board(location, resources, app)))
        yield OpenBoard(board, port, board.baud(baud), serial_log)
