"""What the rest of the plugin needs from any way of reaching a board."""

from __future__ import annotations

import contextlib
from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any, Protocol


class Link(Protocol):
    """An open connection."""

    @property
    def proc(self) -> Any:
        """What tests see as `dut.serial.proc`."""

    def receive(self) -> bytes:
        """What has arrived, after a short wait at most. Raises OSError if the board is gone."""

    def write(self, data: bytes, /) -> object: ...

    def wake(self) -> None:
        """Make a waiting `receive` return."""

    def close(self) -> None: ...


class Transport(ABC):
    port: str  # What tests see as `dut.serial.port`.
    can_return = False  # Whether a connection that broke may be opened again, as after a reset of native USB.

    @abstractmethod
    def open(self, baud: int) -> Link:
        """Raises `BoardError`."""

    @property
    def upload_port(self) -> str | None:
        return None

    @property
    def needs_upload(self) -> bool:
        """Whether only a new upload makes another connection possible."""
        return False

    def await_port(self, seconds: float) -> None:  # noqa: B027 - most transports have nothing to wait for.
        """Raises `BoardError` if the board is not there by then."""

    def uploading(self) -> contextlib.AbstractContextManager[object]:
        """Spans one run of the uploader."""
        return contextlib.nullcontext()

    def release(self) -> None:  # noqa: B027
        """End whatever the last upload started."""

    def uploaded(self, firmware: Path) -> None:  # noqa: B027
        """Hear that the firmware in this folder has just been uploaded."""
