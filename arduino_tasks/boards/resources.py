"""What the boards of one run share, and what must end with that run."""

from __future__ import annotations

import contextlib
from collections.abc import Hashable
from pathlib import Path

from arduino_tasks.boards import simulator
from arduino_tasks.boards.lock_files import LockFolders
from arduino_tasks.log import log
from arduino_tasks.processes import ProcessGroup


class BoardResources:
    def __init__(self, lock_folders: LockFolders) -> None:
        self.lock_folders = lock_folders
        # arduino-cli stays a moment after each upload, and a host core's sketch stays for longer.
        self.uploads = ProcessGroup()
        self.has_uploaded = False
        self.flashed: dict[str | None, str] = {}  # The firmware of each board that has no lock file, by port.
        self._warned: set[str] = set()
        self._simulated_ports: dict[Hashable, str] = {}
        self._simulators = contextlib.ExitStack()

    def simulated_port(self, identity: Hashable, bootloader: Path) -> str:
        """A simulated board lasts for the run, so that its EEPROM outlives an upload as a real one's does."""
        if identity not in self._simulated_ports:
            self._simulated_ports[identity] = self._simulators.enter_context(simulator.running(bootloader))
        return self._simulated_ports[identity]

    def warn_once(self, message: str) -> None:
        if message not in self._warned:
            self._warned.add(message)
            log.warning("%s", message)

    def close(self) -> None:
        self._simulators.close()
        if self.has_uploaded:
            self.uploads.stop()
