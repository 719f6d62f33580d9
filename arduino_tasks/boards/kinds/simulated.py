"""`sim://`: a simulated board, which is started on first use and then behaves as one on a serial port."""

from __future__ import annotations

import functools

from arduino_tasks.boards import simulator
from arduino_tasks.boards.kinds.base import PortKind, Surroundings, Transport
from arduino_tasks.boards.kinds.serial_port import SerialTransport
from arduino_tasks.boards.lock_files import LockFolders


class SimulatedKind(PortKind):
    schemes = (simulator.SCHEME,)
    is_simulated = True

    def lock_keys(self, port: str) -> list[str]:
        return []

    def check(self, port: str, lock_folders: LockFolders) -> None:
        simulator.check_port(port)

    def upload_address(self, port: str) -> None:
        return None

    def transport(self, port: str, surroundings: Surroundings) -> Transport:
        app = surroundings.app_for(port)
        bootloader = simulator.bootloader_for(app.commands.properties, app.cell.profile.fqbn)
        start = functools.partial(surroundings.resources.simulated_port, surroundings.identity, bootloader)
        transport = SerialTransport(start, restarts_on_open=True)
        transport.has_lines = False
        transport.unapplied = app.port_config.entries  # Its terminal carries whole bytes, and nothing else.
        return transport


KIND = SimulatedKind()
