"""`rfc2217://`, and every board of a shared lab: a serial port on the network."""

from __future__ import annotations

import contextlib
import warnings
from collections.abc import Iterator

from arduino_tasks.boards import bridge
from arduino_tasks.boards.kinds.base import PortKind, Surroundings, Transport
from arduino_tasks.boards.kinds.serial_port import SerialLink, SerialTransport


class RemoteTransport(SerialTransport):
    def __init__(self, url: str, *, needs_bridge: bool) -> None:
        super().__init__(lambda: url)
        self._needs_bridge = needs_bridge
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


class RemoteKind(PortKind):
    schemes = ("rfc2217",)

    def transport(self, port: str, surroundings: Surroundings) -> Transport:
        # Of the common uploaders, only esptool can reach a port on the network by itself.
        recipes = surroundings.app.commands.properties.upload_recipes if surroundings.app else ""
        return RemoteTransport(port, needs_bridge="esptool" not in recipes)


KIND = RemoteKind()
