"""Uploads a module's firmware to one board."""

from __future__ import annotations

import contextlib
import subprocess
from pathlib import Path
from typing import TYPE_CHECKING

from arduino_tasks import system
from arduino_tasks.boards import flashed, locks, ports
from arduino_tasks.errors import TasksError
from arduino_tasks.toolchain.processes import last_words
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
            self._forget()  # Whatever happens next, the board no longer holds what we knew.
            for stale in board.app.flash_copy.rglob(INFO_FILES):
                stale.unlink()
            done = self._run_uploader()
            if done.returncode == 0:
                board.uploaded()
                self._remember()
            elif check:
                where = f" to {board.flash_port or board.port}" if self.port else ""
                raise UploadError(f"Upload failed: {board.app.cell.id}{where}\n{last_words(done.stdout, done.stderr)}")
        return done

    def _run_uploader(self) -> subprocess.CompletedProcess[str]:
        board = self._board
        limit = self._run.project.settings.upload_timeout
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
        identity, claims = self._board.app.identity(), self._claims()
        if claims:
            return flashed.holds(self._run.options.lock_folder, claims[0].key, self.port, identity)
        return self._run.flashed.get(self.port) == identity

    def _remember(self) -> None:
        identity = self._board.app.identity()
        if claims := self._claims():
            flashed.remember(self._run.options.lock_folder, claims[0].key, self.port, identity)
        elif self.port:
            self._run.flashed[self.port] = identity

    def _forget(self) -> None:
        flashed.forget(self._run.options.lock_folder, self._claims())
        self._run.flashed.pop(self.port, None)

    def _claims(self) -> list[locks.Claim]:
        """A simulated board ends with the run, and so must its record."""
        return [] if self._board.listed and self._board.listed.is_simulated else self._board.claims()
