"""A serial port, named as a device or by `usb://SERIAL`, or any of pyserial's other URLs."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import serial

from arduino_tasks import system
from arduino_tasks.boards import locks, ports
from arduino_tasks.boards.faults import BoardError
from arduino_tasks.boards.kinds import monitor
from arduino_tasks.boards.kinds.base import Link, PortKind, Surroundings, Transport
from arduino_tasks.errors import TasksError

READ_SECONDS = 0.05
WRITE_SECONDS = 10.0
PULSE_SECONDS = 0.1


class SerialLink:
    def __init__(self, proc: serial.Serial) -> None:
        self.proc = proc

    def receive(self) -> bytes:
        with _as_os_error():
            return self.proc.read(self.proc.in_waiting or 1)

    def write(self, data: bytes) -> None:
        with _as_os_error():
            self.proc.write(data)

    def wake(self) -> None:
        with contextlib.suppress(AttributeError, OSError):  # pyserial's URL handlers cannot.
            self.proc.cancel_read()

    def close(self) -> None:
        self.proc.close()

    def pulse(self, line: str, while_held: Callable[[], None]) -> None:
        """Reset the board through DTR, as on an Uno, or through RTS, as on an ESP32."""
        try:
            if line == "rts":
                self.proc.dtr = False  # With both lines set, the usual circuit does nothing.
            setattr(self.proc, line, line == "rts")
            time.sleep(PULSE_SECONDS)
            while_held()
            setattr(self.proc, line, line != "rts")
        except OSError as error:
            raise TasksError(
                f"Cannot pulse {line.upper()} on {self.proc.port}: {error}. Change the setting `reset`."
            ) from None


class SerialTransport(Transport):
    can_return = True

    def __init__(self, locate: Callable[[], str]) -> None:
        """`locate` gives the port. A simulated board has one only once it has been started."""
        self._locate = locate

    @property
    def port(self) -> str:  # type: ignore[override]
        return self._locate()

    @property
    def upload_port(self) -> str:
        """The device itself: arduino-cli cannot follow a symlink's name through a native USB board's reset."""
        return system.canonical_port(self.port)

    def await_port(self, seconds: float) -> None:
        if ports.scheme(self.port) in (None, ports.USB):
            ports.wait_for(self.port, seconds)

    def pulse(self, link: Link | None, line: str, while_held: Callable[[], None]) -> None:
        if not isinstance(link, SerialLink):
            raise BoardError("gone", f"{self.port} is not open, so it cannot be reset.")
        link.pulse(line, while_held)

    def open(self, baud: int) -> SerialLink:
        if ports.scheme(self.port) == ports.USB:  # It could not be located.
            self.await_port(0)
        # pyserial's RFC 2217 client refuses a write timeout.
        patience = None if ports.scheme(self.port) else WRITE_SECONDS
        try:
            with _as_os_error():
                return SerialLink(ports.open_unshared(self.port, baud, timeout=READ_SECONDS, write_timeout=patience))
        except OSError as error:
            raise ports.explain(self.port, error) from None


class SerialKind(PortKind):
    schemes = ("serial", ports.USB)

    def check(self, port: str, lock_folder: Path) -> None:
        fault = ports.trouble(port) if ports.is_path(port) else None
        # Its holder may have made the port vanish for a moment, by resetting the board.
        if fault and not locks.holder_of(lock_folder, ports.identities(port)):
            raise fault

    def transport(self, port: str, surroundings: Surroundings) -> Transport:
        protocol = "serial" if ports.is_path(port) else ports.scheme(port) or "serial"
        app = surroundings.app
        if app and app.commands.has_own_monitor(protocol):
            target = monitor.MonitorTarget(ports.locate(port), app.sketch_dir, app.profile, app.cli_path, protocol)
            return monitor.MonitorTransport(target, app.commands)
        if protocol == "serial" and not ports.is_path(port):
            ports.wait_for(port, 0)  # Such as `ttyUSB0`, which only a monitor might have known.
        return SerialTransport(lambda: ports.locate(port))


KIND = SerialKind()


@contextlib.contextmanager
def _as_os_error() -> Iterator[None]:
    """A port that vanishes under pyserial gives whatever its next step trips over, such as `termios.error`."""
    try:
        yield
    except OSError:
        raise
    except Exception as error:
        raise OSError(str(error)) from error
