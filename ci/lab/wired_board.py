"""A board behind an RFC 2217 server, which carries DTR and RTS as no pseudo-terminal does.

The server is pyserial's. The board runs firmware of `lab:host` as a program, and its wiring says what the lines do:

    esp32   The two-transistor circuit. RTS alone holds it in reset, and DTR alone at its release starts the bootloader.
    usbser  The same behind Windows' driver, which sends RTS only along with a write of DTR.
    uno     It restarts when DTR rises.
    none    Only an upload restarts it.
"""

from __future__ import annotations

import contextlib
import socket
import subprocess
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from serial import rfc2217

_UPLOAD = b"\0upload "  # Then the path of the program, and a newline. `platforms/host/flash.py` sends it.
_DONE = b"\0done\n"
_RISE_SECONDS = 0.15  # A capacitor delays an ESP's start, so that DTR may still choose the bootloader.


class Firmware:
    def __init__(self, program: Path, send: Callable[[bytes], None]) -> None:
        self._process = subprocess.Popen(
            [program, "attached"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0
        )
        self._reader = threading.Thread(target=self._forward, args=(send,))
        self._reader.start()

    def _forward(self, send: Callable[[bytes], None]) -> None:
        assert self._process.stdout
        while data := self._process.stdout.read(4096):
            send(data)

    def write(self, data: bytes) -> None:
        assert self._process.stdin
        with contextlib.suppress(BrokenPipeError):
            self._process.stdin.write(data)

    def stop(self) -> None:
        with self._process:
            self._process.kill()
            self._reader.join()


class WiredBoard:
    """To pyserial's server, this is the serial port. The lines stay as they are between clients."""

    baudrate = 115200
    bytesize = 8
    parity = "N"
    stopbits = 1
    xonxoff = rtscts = cts = dsr = ri = cd = False

    def __init__(self, wiring: str, flash: Path) -> None:
        self.url = ""
        self.events: list[str] = []  # Each `upload`, `start` and `bootloader`.
        self._wiring = wiring
        self._flash = flash
        self._firmware: Firmware | None = None
        self._client: socket.socket | None = None
        self._released_at = 0.0
        self._dtr = self._rts = self._is_held = False

    @property
    def dtr(self) -> bool:
        return self._dtr

    @dtr.setter
    def dtr(self, level: bool) -> None:
        rises = level and not self._dtr
        self._dtr = level
        if self._wiring == "uno" and rises:
            self._start()
        elif self._wiring in ("esp32", "usbser"):
            self._follow_circuit()

    @property
    def rts(self) -> bool:
        return self._rts

    @rts.setter
    def rts(self, level: bool) -> None:
        self._rts = level
        if self._wiring == "esp32":
            self._follow_circuit()

    def reset_input_buffer(self) -> None:
        """Nothing is held back."""

    reset_output_buffer = reset_input_buffer

    def _follow_circuit(self) -> None:
        was_held = self._is_held
        self._is_held = self._rts and not self._dtr
        if was_held and not self._is_held:
            self._released_at = time.monotonic()
        is_starting = time.monotonic() - self._released_at < _RISE_SECONDS
        if self._is_held:
            self.stop()
        elif is_starting and self._dtr and not self._rts:
            self.stop()
            self.events.append("bootloader")
        elif was_held:
            self._start()

    def _start(self) -> None:
        self.stop()
        if self._flash.exists():
            self.events.append("start")
            self._firmware = Firmware(self._flash, self._send)

    def stop(self) -> None:
        if self._firmware:
            self._firmware.stop()
            self._firmware = None

    def _send(self, data: bytes) -> None:
        if client := self._client:
            with contextlib.suppress(OSError):
                client.sendall(data.replace(rfc2217.IAC, rfc2217.IAC_DOUBLED))

    def _receive(self, data: bytes) -> None:
        if data.startswith(_UPLOAD):
            self.stop()
            self._flash.write_bytes(Path(data.removeprefix(_UPLOAD).strip().decode()).read_bytes())
            self._flash.chmod(0o755)
            self.events.append("upload")
            self._send(_DONE)
            self._start()
        elif self._firmware:
            self._firmware.write(data)

    def write(self, data: bytes) -> None:
        """pyserial's server answers the client through this."""
        assert self._client
        self._client.sendall(data)

    def serve(self, server: socket.socket) -> None:
        while True:
            try:
                client = server.accept()[0]
            except OSError:
                return
            with client, contextlib.suppress(OSError):
                client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                self._client = client
                port: Any = self
                telnet = rfc2217.PortManager(port, port)
                while data := client.recv(4096):
                    self._receive(b"".join(telnet.filter(data)))
            self._client = None


@contextlib.contextmanager
def running(wiring: str, flash: Path) -> Iterator[WiredBoard]:
    """`flash` is the file that holds its firmware."""
    board = WiredBoard(wiring, flash)
    with socket.create_server(("127.0.0.1", 0)) as server:
        board.url = f"rfc2217://127.0.0.1:{server.getsockname()[1]}"
        thread = threading.Thread(target=board.serve, args=(server,), daemon=True)
        thread.start()
        try:
            yield board
        finally:
            server.shutdown(socket.SHUT_RDWR)
            thread.join(10)
            board.stop()
