"""A serial port, or any of pyserial's URLs."""

from __future__ import annotations

import contextlib
import time
import warnings
from collections.abc import Callable, Iterator

import serial

from arduino_tasks import system
from arduino_tasks.boards import bridge, ports
from arduino_tasks.errors import TasksError
from arduino_tasks.toolchain.properties import Properties
from pytest_arduino_tasks.transports.base import Transport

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


class RemoteTransport(SerialTransport):
    """A serial port on the network. Of the common uploaders, only esptool can reach one by itself."""

    def __init__(self, url: str, properties: Properties) -> None:
        super().__init__(lambda: url)
        self._needs_bridge = "esptool" not in properties.upload_recipes
        self._bridge: str | None = None

    @property
    def upload_port(self) -> str:
        return self._bridge or self.port

    def open(self, baud: int) -> SerialLink:
        # pyserial's client calls `Thread.setDaemon`, which would fail a run under `-W error`.
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            return super().open(baud)

    @contextlib.contextmanager
    def uploading(self) -> Iterator[None]:
        with bridge.to(self.port) if self._needs_bridge else contextlib.nullcontext() as self._bridge:
            yield
        self._bridge = None


@contextlib.contextmanager
def _as_os_error() -> Iterator[None]:
    """A port that vanishes under pyserial gives whatever its next step trips over, such as `termios.error`."""
    try:
        yield
    except OSError:
        raise
    except Exception as error:
        raise OSError(str(error)) from error
