"""One user for each board. The files are those of pytest-embedded-arduino-cli, so that the two exclude each other."""

from __future__ import annotations

import contextlib
import hashlib
import json
import os
import socket
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import filelock

from arduino_tasks.boards.faults import BoardError
from arduino_tasks.errors import TasksError

DEFAULT_TIMEOUT = 300.0

_POLL_SECONDS = 0.02


@dataclass(frozen=True)
class Claim:
    """A board that is wanted, and what to tell others who want it."""

    key: str
    port: str | None
    role: str
    profile: str | None = None
    sketch_dir: str | None = None


def lock_file(folder: Path, key: str) -> Path:
    return folder / f"device-{hashlib.sha256(key.encode(errors='surrogateescape')).hexdigest()}.lock"


@contextlib.contextmanager
def hold(claims: Sequence[Claim], folder: Path, timeout: float, tell: Callable[[str], None]) -> Iterator[None]:
    """Hold all the boards. While any is busy we hold none, so two runs can never wait for each other."""
    _check_distinct(claims)
    deadline = time.monotonic() + timeout
    told: set[str] = set()
    with contextlib.ExitStack() as held:
        while busy := _try_all(sorted(claims, key=lambda claim: claim.key), folder, held):
            news = f"{busy.port or busy.key} is held by {describe_holder(lock_file(folder, busy.key))}"
            if time.monotonic() >= deadline:
                raise BoardError("busy", f"{news}. Gave up after {timeout:g} s; --device-lock-timeout sets that.")
            if news not in told:
                told.add(news)
                tell(f"Waiting up to {timeout:g} s: {news}")
            time.sleep(_POLL_SECONDS)
        yield


def _check_distinct(claims: Sequence[Claim]) -> None:
    roles: dict[str, Claim] = {}
    for claim in claims:
        if (first := roles.setdefault(claim.key, claim)) is not claim:
            raise TasksError(f"{claim.key} is the board of both {first.role} and {claim.role}. Give each its own port.")


def _try_all(claims: Sequence[Claim], folder: Path, held: contextlib.ExitStack) -> Claim | None:
    """Move every lock into `held`, or none and return the board that is busy."""
    with contextlib.ExitStack() as attempt:
        descriptors: list[int] = []
        for claim in claims:
            lock = _lock(lock_file(folder, claim.key), descriptors.append)
            try:
                lock.acquire(blocking=False)
            except filelock.Timeout:
                return claim
            except OSError as error:
                raise TasksError(
                    f"Cannot lock in {folder}: {error.strerror}. --device-lock-dir names another folder."
                ) from None
            attempt.callback(lock.release)
        for claim, descriptor in zip(claims, descriptors, strict=True):
            _sign(descriptor, claim)
        held.push(attempt.pop_all())
    return None


def _lock(path: Path, on_acquired: Callable[[int], None] | None = None) -> filelock.BaseFileLock:
    # The file is never deleted: a waiter would lock the old one and a newcomer the new.
    return filelock.FileLock(path, thread_local=False, preserve_lock_file=True, on_acquired=on_acquired)


def _sign(descriptor: int, claim: Claim) -> None:
    owner = {"hostname": socket.gethostname(), "pid": os.getpid(), "started_at": datetime.now(UTC).isoformat()}
    line = (json.dumps(asdict(claim) | owner, sort_keys=True) + "\n").encode()
    os.lseek(descriptor, 0, os.SEEK_SET)
    os.write(descriptor, line)
    os.ftruncate(descriptor, len(line))


def last_holder(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb", buffering=0) as file:
            file.seek(1)  # On Windows the first byte is the one that is locked, and cannot be read.
            return dict(json.loads(b"{" + file.readline(65536)))
    except (OSError, ValueError):
        return {}


def is_held(path: Path) -> bool:
    try:
        with _lock(path).acquire(blocking=False):
            return False
    except filelock.Timeout:
        return True


def is_port_held(folder: Path, port: str) -> bool:
    """Whether a run holds this port, which it may have made vanish for a moment by resetting it."""
    files = (path for path in folder.glob("device-*.lock") if port in map(last_holder(path).get, ("port", "key")))
    return any(map(is_held, files))


def describe_holder(path: Path) -> str:
    import psutil

    holder = last_holder(path)
    # A tool such as flock(1) takes the lock and leaves the last holder's name in place.
    ended = holder.get("hostname") == socket.gethostname() and not psutil.pid_exists(int(holder.get("pid") or 0))
    if "pid" not in holder or ended:
        return "another program"
    doing = f" ({holder['sketch_dir']}, {holder.get('role')})" if holder.get("sketch_dir") else ""
    return f"pid {holder['pid']} on {holder.get('hostname')} since {str(holder.get('started_at'))[:19]} UTC{doing}"
