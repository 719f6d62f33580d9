"""What we last flashed to a board. The record lies beside the board's lock, for all who share the board."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path

from arduino_tasks.boards import locks, ports
from arduino_tasks.files import read_record, write_shared


def remember(folder: Path, key: str, port: str | None, firmware: str) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    write_shared(_file(folder, key), _record(port, firmware))


def matches(folder: Path, key: str, port: str | None, firmware: str) -> bool:
    record = _record(port, firmware)
    may_be_another_board = port and ports.is_path(port) and not record["board"]
    return not may_be_another_board and read_record(_file(folder, key)) == record


def forget(folder: Path, claims: Iterable[locks.Claim]) -> None:
    """Whoever holds these boards is about to flash them, or may."""
    for file in filter(Path.exists, (_file(folder, claim.key) for claim in claims)):
        write_shared(file, {})


def _file(folder: Path, key: str) -> Path:
    return locks.lock_file(folder, key).with_suffix(".firmware")


def _record(port: str | None, firmware: str) -> dict[str, str | None]:
    return {"firmware": firmware, "board": port and ports.fingerprint(port)}
