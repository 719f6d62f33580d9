"""Whether a serial port is there and may be used."""

from __future__ import annotations

import errno
import os
import time

from arduino_tasks import system
from arduino_tasks.boards.faults import BoardError
from arduino_tasks.errors import abridged

RETURN_SECONDS = 10.0  # How long a board with native USB may stay away after a reset or an upload.


def scheme(port: str) -> str | None:
    name, separator, _ = port.partition("://")
    return name.lower() if separator else None


def is_path(port: str) -> bool:
    """Whether this can only mean a local device, and not an address that some platform's own tool understands."""
    return not scheme(port) and ("/" in port or (port.upper().startswith("COM") and port[3:].isdigit()))


def attached() -> list[str]:
    from serial.tools.list_ports import comports

    return sorted(port.device for port in comports())


def trouble(port: str) -> BoardError | None:
    if not (os.path.exists(port) if system.PORTS_ARE_FILES else system.canonical_port(port) in attached()):
        return BoardError("gone", f"there is no port {port}. Attached: {abridged(attached(), 6) or 'none'}.")
    if system.PORTS_ARE_FILES and not os.access(port, os.R_OK | os.W_OK):
        return _no_permission(port)
    return None


def wait_for(port: str, seconds: float) -> None:
    """A port that has just come back may also lack its permissions for a moment."""
    deadline = time.monotonic() + seconds
    while error := trouble(port):
        if time.monotonic() >= deadline:
            raise error
        time.sleep(0.02)


def explain(port: str, error: Exception) -> BoardError:
    """The fault behind a failure to open a port."""
    number = getattr(error, "errno", None)
    # Windows has no permissions on ports: it denies access to one that is open elsewhere.
    if number in (errno.EBUSY, errno.EAGAIN) or (system.WINDOWS and "PermissionError" in str(error)):
        return BoardError("busy", f"another program has {port} open. Close the serial monitor that uses it.")
    if number in (errno.EACCES, errno.EPERM):
        return _no_permission(port)
    return BoardError("gone", f"cannot open {port}: {error}")


def _no_permission(port: str) -> BoardError:
    advice = "Join the group that owns it (`sudo usermod -aG dialout $USER` on Debian), then log in again."
    return BoardError("no permission", f"you may not open {port}. {advice}")
