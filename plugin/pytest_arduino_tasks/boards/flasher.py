"""Uploads a module's firmware to one board."""

from __future__ import annotations

import contextlib
import subprocess
from pathlib import Path
from typing import TYPE_CHECKING

from arduino_tasks import system
from arduino_tasks.boards import locks, ports
from arduino_tasks.boards.waiting import write_shared
from arduino_tasks.errors import TasksError
from arduino_tasks.files import read_record
from arduino_tasks.toolchain.cli import Limit
from arduino_tasks.toolchain.uploads import last_words
from pytest_arduino_tasks.faults import UploadError
from pytest_arduino_tasks.transports.sockets import INFO_FILES

if TYPE_CHECKING:
    from pytest_arduino_tasks.boards.board import Board


class Flasher:
    """The `arduino_cli_flasher` fixture."""

    def __init__(self, board: Board) -> None:
        self._board = board
        self._run = board.role.run

    @property
    def sketch_dir(self) -> Path:
        return self._board.app.sketch_dir

    @property
    def build_path(self) -> Path:
        return self._board.app.build_path

    @property
    def profile(self) -> str | None:
        return self._board.app.profile

    @property
    def port(self) -> str | None:
        board = self._board
        if board.flash_port and ports.scheme(board.flash_port) not in ("socket", "sim"):
            return system.canonical_port(ports.locate(board.flash_port))
        return board.transport.upload_port if board.port and not board.flash_port else None

    def upload_command(self) -> list[str]:
        port = self.port
        return self._board.commands.upload(self._board.app.flash_copy, port, serial=bool(port and ports.is_path(port)))

    def upload(self, check: bool = True) -> subprocess.CompletedProcess[str]:
        board, builder = self._board, self._run.builder
        board.app.settle_firmware()
        with board.disconnected(), builder.cache.in_use():
            board.await_ports()
            self._remember(None)  # Whatever happens next, the board no longer holds what we knew.
            for stale in board.app.flash_copy.rglob(INFO_FILES):
                stale.unlink()
            done = self._run_uploader()
            if done.returncode == 0:
                board.uploaded()
                self._remember(board.app.identity())
            elif check:
                where = f" to {board.flash_port or board.port}" if self.port else ""
                raise UploadError(f"Upload failed: {board.app.cell.id}{where}\n{last_words(done.stdout, done.stderr)}")
        return done

    def _run_uploader(self) -> subprocess.CompletedProcess[str]:
        board = self._board
        limit = Limit.of(self._run.project.settings, "upload-timeout")
        data = self._run.builder.setup(board.app.cell).data
        with board.transport.uploading() if board.port and not board.flash_port else contextlib.nullcontext():
            command = self.upload_command()
            board.app.trace("upload", command, self.port)
            try:
                return board.commands.run_upload(command, self._run.uploads, limit, self.sketch_dir, data)
            except TasksError as error:
                return subprocess.CompletedProcess(command, 1, "", str(error))

    def is_current(self) -> bool:
        """Whether, by our record, the board already holds this firmware."""
        self._board.app.settle_firmware()
        identity, file = self._board.app.identity(), self._record_file()
        if file is None:
            return self._run.flashed.get(self.port) == identity
        return read_record(file) == (record := self._record(identity)) and bool(
            record["board"] or not ports.is_path(self.port or "")
        )

    def _remember(self, identity: str | None) -> None:
        if file := self._record_file():
            write_shared(file, self._record(identity))
        elif self.port:
            self._run.flashed[self.port] = identity or ""

    def _record_file(self) -> Path | None:
        """It lies beside the board's lock, so that it is shared by all who share the board."""
        board, folder = self._board, self._run.options.lock_folder
        if (board.listed and board.listed.is_simulated) or not (claims := board.claims()):
            return None
        folder.mkdir(parents=True, exist_ok=True)
        return locks.lock_file(folder, claims[0].key).with_suffix(".firmware")

    def _record(self, identity: str | None) -> dict[str, object]:
        return {"firmware": identity, "board": self.port and ports.fingerprint(self.port)}
