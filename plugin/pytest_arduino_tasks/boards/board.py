"""One board of a module: where it is, what goes onto it, and the connection to it."""

from __future__ import annotations

import contextlib
import fnmatch
import functools
import math
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

from arduino_tasks import system
from arduino_tasks.boards import locks, ports, simulator
from arduino_tasks.boards.faults import BoardError
from arduino_tasks.boards.inventory import ListedBoard, Place
from arduino_tasks.boards.pool import STRIKES, Pool
from arduino_tasks.errors import TasksError
from arduino_tasks.project.model import Cell
from arduino_tasks.toolchain import stand_ins
from arduino_tasks.toolchain.processes import Family, last_words
from arduino_tasks.toolchain.uploads import BoardCommands
from pytest_arduino_tasks.boards.app import App
from pytest_arduino_tasks.boards.flasher import Flasher
from pytest_arduino_tasks.choosing import ports as port_names
from pytest_arduino_tasks.choosing.sketches import Role
from pytest_arduino_tasks.faults import UploadError, blaming
from pytest_arduino_tasks.output.stream import Stream
from pytest_arduino_tasks.transports.base import Transport
from pytest_arduino_tasks.transports.monitor import MonitorTarget, MonitorTransport, is_monitor_url
from pytest_arduino_tasks.transports.serial_port import RemoteTransport, SerialLink, SerialTransport
from pytest_arduino_tasks.transports.sockets import SocketTransport
from pytest_arduino_tasks.transports.wire import Wire

DEFAULT_BAUD = 115200

_SETTLING_SECONDS = 1.0  # So soon after an upload, the port that we open may be about to vanish.


def address_of(port: str | None) -> str | None:
    return MonitorTarget.from_url(port).address if port and is_monitor_url(port) else port


def lock_keys(port: str | None) -> list[str]:
    """Sockets and simulated boards have none: nobody else can reach ours."""
    address = address_of(port)
    return ports.identities(address) if address and ports.scheme(address) not in ("socket", simulator.SCHEME) else []


def baud_rate(given: object, whose: str) -> int:
    if not (text := str(given or DEFAULT_BAUD)).isdecimal():
        raise TasksError(f"The baud rate `{text}` of {whose} is not a number.")
    return int(text)


def plain_transport(port: str, uploads: Family) -> Transport:
    return (
        SocketTransport(port, uploads)
        if ports.scheme(port) == "socket"
        else SerialTransport(lambda: ports.locate(port))
    )


class Board:
    def __init__(self, role: Role, cell: Cell, folder: Path, *, one_of_several: bool, is_pooled: bool) -> None:
        """`folder` is this board's alone, for as long as the module runs. A pooled one gets its port with its lock."""
        self.is_pooled = is_pooled
        self.listed: ListedBoard | None = None
        self.role = role
        self.app = App(role, cell, folder / "firmware")
        self.flasher = Flasher(self)
        self.wire: Wire | None = None
        self.is_uploaded = False
        self.on_present: Callable[[], None] = lambda: None  # It may have come back as another device.
        self._run = role.run
        self._folder = folder
        self._one_of_several = one_of_several
        self._patience = ports.RETURN_SECONDS
        self._uploaded_at = -math.inf
        self._commands: BoardCommands | None = None

    def find_port(self) -> str | None:
        if self.is_pooled:
            return self.port if self.listed else None
        return port_names.resolve(self.role, self.app.cell.profile, one_of_several=self._one_of_several)

    @functools.cached_property
    def port(self) -> str | None:
        """Settled on first use, which is after a conftest has had its say."""
        return self.find_port()

    def seat(self, listed: ListedBoard, port: str) -> None:
        self.listed, self.port = listed, port

    @property
    def label(self) -> str:
        """What tests and logs call it."""
        return f"peer-{self.role.peer}" if self.role.peer else "dut"

    @property
    def name(self) -> str | None:
        return self.listed.name if self.listed else address_of(vars(self).get("port"))

    @property
    def flash_port(self) -> str | None:
        return None if self.role.peer else self._run.config.getoption("flash_port")

    @property
    def lacks_port(self) -> str:
        return port_names.how_to_give(self.role, self.app.cell.profile.name, one_of_several=self._one_of_several)

    @property
    def baud(self) -> int:
        given = self._run.config.getoption("baud")
        return baud_rate(given or dict(self.app.cell.profile.port_config).get("baudrate"), self.app.cell.id)

    def claims(self, listed: ListedBoard | None = None) -> list[locks.Claim]:
        about = (str(self.role), self.app.profile, str(self.app.sketch_dir))
        if listed := listed or self.listed:
            return listed.claims(*about)
        named = {key: address_of(port) for port in (self.flash_port, self.port) for key in lock_keys(port)}
        if not self.role.peer and (given := self._run.config.option.device_lock_key):
            named = {system.canonical_port(given): address_of(self.flash_port or self.port)}
        return [locks.Claim(key, port, *about) for key, port in named.items()]

    def check_ports(self) -> None:
        """Catch a wrong port or baud rate before anything is compiled."""
        _ = self.baud
        for port in filter(None, (self.flash_port, self.find_port())):
            if ports.scheme(port) == simulator.SCHEME:
                simulator.check_port(port)
            fault = ports.trouble(port) if ports.is_path(port) else None
            if fault and not locks.holder_of(self._run.options.lock_folder, ports.identities(port)):
                raise fault

    def await_ports(self) -> None:
        """A board that stayed away once is not waited for again."""
        patience, self._patience = self._patience, 0
        if self.flash_port and ports.is_path(self.flash_port):
            ports.wait_for(self.flash_port, patience)
        elif self.port:
            self.transport.await_port(patience)
        self._patience = ports.RETURN_SECONDS
        self.on_present()

    @property
    def commands(self) -> BoardCommands:
        if not self._commands or self._commands.profile != self.app.cell.profile:
            self._commands = self._make_commands()
        return self._commands

    def _make_commands(self) -> BoardCommands:
        cell, builder = self.app.cell, self._run.builder
        sketch = self._folder / "sketch" / cell.sketch.folder.name
        sketch.mkdir(parents=True, exist_ok=True)
        (sketch / cell.sketch.main_file.name).touch()
        stand_ins.write_profile(sketch, replace(cell.profile, libraries=()))
        return BoardCommands(builder.cli, cell.profile, builder.setup(cell).properties, sketch)

    @functools.cached_property
    def transport(self) -> Transport:
        port = self.port
        if not port:
            raise TasksError(self.lacks_port)
        protocol = "serial" if ports.is_path(port) else ports.scheme(port) or "serial"
        if protocol == simulator.SCHEME:
            bootloader = simulator.bootloader_for(self.commands.properties, self.app.cell.profile.fqbn)
            identity = self.listed.name if self.listed else (str(self.role), port)
            return SerialTransport(functools.partial(self._run.simulated_port, identity, bootloader))
        if is_monitor_url(port):
            return MonitorTransport(MonitorTarget.from_url(port), self.commands)
        if protocol == "rfc2217" or self.is_borrowed:
            return RemoteTransport(port, self.commands.properties)
        if protocol != "socket" and self.commands.has_own_monitor(protocol):
            app = self.app
            target = MonitorTarget(ports.locate(port), app.sketch_dir, app.profile, app.cli_path, protocol)
            return MonitorTransport(target, self.commands)
        if protocol == "serial" and not ports.is_path(port):
            ports.wait_for(port, 0)  # Such as `ttyUSB0`, which only a monitor might have known.
        return plain_transport(port, self._run.uploads)

    @property
    def is_borrowed(self) -> bool:
        return bool(self.listed and isinstance(self.listed.address, Place))

    def upload(self) -> None:
        may_reuse = (
            self._run.config.option.reuse_firmware and not self.is_borrowed
        )  # We have no record of others' uploads.
        if may_reuse and not (self.port and self.transport.needs_upload) and self.flasher.is_current():
            self._run.console.trace("skip", f"{self.flash_port or self.port} already holds {self.app.cell.id}")
        elif self.listed and self._run.pool:
            self._upload_or_set_aside(self.listed, self._run.pool)
        else:
            self.flasher.upload()
        self.is_uploaded = True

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
            self._patience = ports.RETURN_SECONDS if listed.power_cycle else 0

    def uploaded(self) -> None:
        self._uploaded_at = time.monotonic()
        if self.port:
            self.transport.uploaded(self.app.flash_copy)
            self.transport.await_port(ports.RETURN_SECONDS)
            self.on_present()

    def connect(self, stream: Stream, baud: int) -> Wire:
        """Under `--reset=module` the last test's connection goes on, into the new stream."""
        if self.wire and self.wire.is_sound and self.wire.baud == baud:
            self.wire.stream = stream
            return self.wire
        self.disconnect()
        if self.transport.needs_upload:
            self.flasher.upload()
        self.await_ports()
        if isinstance(self.transport, MonitorTransport):
            self.app.trace("monitor", self.transport.command, self.port)
        wire = Wire(self.transport, baud, stream)
        if time.monotonic() - self._uploaded_at < _SETTLING_SECONDS:
            wire.excuse_absence(until_used=True)
        wire.open()
        self.wire = wire
        return wire

    def disconnect(self, *, drain: bool = False) -> None:
        wire, self.wire = self.wire, None
        if wire:
            wire.close(drain=drain)
            wire.transport.release()

    @contextlib.contextmanager
    def disconnected(self, on_closed: Callable[[], None] = lambda: None) -> Iterator[None]:
        """Free the port for an uploader or a reset command, and give the test its connection back afterwards."""
        wire = self.wire
        self.disconnect()
        on_closed()
        self._release()
        yield
        if wire:
            self.transport.await_port(ports.RETURN_SECONDS)
            wire.open()
            self.wire = wire

    def reset(self, forget: Callable[[], None]) -> None:
        """`forget` is called when nothing more can arrive from before the reset."""
        settings, name = self._run.project.settings, self.app.cell.profile.name
        method = next((how for pattern, how in settings.reset if fnmatch.fnmatchcase(name, pattern)), "reopen")
        assert self.wire
        self.wire.excuse_absence()
        if method in ("dtr", "rts"):
            if not isinstance(link := self.wire.link, SerialLink):
                raise TasksError(f"{self.port} has no {str(method).upper()} line. Change the setting `reset`.")
            link.pulse(str(method), forget)
            return
        with self.disconnected(forget):
            if method == "upload" or self.transport.needs_upload:
                self.flasher.upload()
            elif isinstance(method, tuple):
                command = [word.replace("{port}", self.transport.upload_port or self.transport.port) for word in method]
                done = Family().run(command, timeout=settings.upload_timeout.seconds, cwd=self._run.project.root)
                if done.returncode:
                    raise TasksError(f"The reset command {command[0]} failed.\n{last_words(done.stdout, done.stderr)}")

    def close(self) -> None:
        self.disconnect(drain=True)
        self._release()

    def _release(self) -> None:
        if "transport" in vars(self):  # Otherwise the module got no further than its build.
            self.transport.release()
