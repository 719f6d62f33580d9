"""One user for each board. The files are those of pytest-embedded-arduino-cli, so that the two exclude each other."""

from __future__ import annotations

import contextlib
import hashlib
import json
import os
import socket
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import TypeVar

import filelock
import msgspec

from arduino_tasks import defaults, system
from arduino_tasks.boards.faults import BoardError
from arduino_tasks.boards.waiting import Ticket
from arduino_tasks.errors import TasksError
from arduino_tasks.files import shared_mode

DEFAULT_TIMEOUT = defaults.LOCK_TIMEOUT
FOLDER_VARIABLE = "ARDUINO_TASKS_LOCK_DIR"

_FIRST_PAUSE_SECONDS = 0.02
_LONGEST_PAUSE_SECONDS = 0.15
_OVERTAKEN = 3  # A run that needs several boards leaves the free ones to others, until it has seen so many holders.

K = TypeVar("K")

_holds: list[object] = []  # This process's.


@dataclass(frozen=True)
class Claim:
    """A board that is wanted, and what to tell others who want it."""

    key: str
    port: str | None
    role: str
    profile: str | None = None
    sketch_dir: str | None = None


class _Holder(msgspec.Struct):
    """What a lock file says of the last run that took it."""

    pid: int
    hostname: str | None = None
    started_at: str | None = None
    sketch_dir: str | None = None
    role: str | None = None


def folder_for(given: str | os.PathLike[str] | None) -> Path:
    return Path(given or os.environ.get(FOLDER_VARIABLE) or system.default_lock_folder()).expanduser()


def lock_file(folder: Path, key: str) -> Path:
    return folder / f"device-{hashlib.sha256(key.encode(errors='surrogateescape')).hexdigest()}.lock"


def hold(
    claims: Callable[[], Sequence[Claim]], folder: Path, timeout: float, log: Callable[[str], None]
) -> contextlib.AbstractContextManager[None]:
    """Hold all the boards. While any is busy we hold none, so two runs can never wait for each other."""
    return hold_any(lambda: {None: claims()}, folder, timeout, log)


@contextlib.contextmanager
def hold_any(
    offers: Callable[[], Mapping[K, Sequence[Claim]]], folder: Path, timeout: float, log: Callable[[str], None]
) -> Iterator[K]:
    """Hold the first offer whose boards are all free. `offers` is asked anew each time, as ports change names."""
    with contextlib.ExitStack() as held:
        try:
            with contextlib.closing(Ticket(folder)) as ticket:
                chosen = _wait(offers, folder, timeout, log, ticket, held)
        except OSError as error:
            raise TasksError(f"Cannot lock in {folder}: {error.strerror}. --device-lock-dir names another.") from None
        yield chosen


def _wait(
    offers: Callable[[], Mapping[K, Sequence[Claim]]],
    folder: Path,
    timeout: float,
    log: Callable[[str], None],
    ticket: Ticket,
    held: contextlib.ExitStack,
) -> K:
    deadline = time.monotonic() + timeout
    pause = _FIRST_PAUSE_SECONDS
    logged: set[str] = set()
    while True:
        current = offers()
        # Those before us may be waiting for a board that we already hold.
        promised = set() if _holds else ticket.promised_to_earlier()
        busy: dict[str, Claim] = {}
        for choice, claims in current.items():
            _check_distinct(claims)
            known_busy = [claim for claim in claims if claim.key in busy or claim.key in promised]
            obstacle = known_busy[0] if known_busy else _try_all(claims, folder, held)
            if not obstacle:
                return choice
            busy.setdefault(obstacle.key, obstacle)
        message = _describe_wait(next(iter(busy.values())), folder)
        if time.monotonic() >= deadline:
            raise BoardError("busy", f"{message}. Gave up after {timeout:g} s; --device-lock-timeout sets that.")
        if message not in logged:
            logged.add(message)
            log(f"Waiting up to {timeout:g} s: {message}")
        ticket.wait_for(_keys_to_reserve(current.values(), was_overtaken=len(logged) >= _OVERTAKEN))
        time.sleep(pause)
        pause = min(pause * 1.2, _LONGEST_PAUSE_SECONDS)


def _keys_to_reserve(offers: Iterable[Sequence[Claim]], *, was_overtaken: bool) -> set[str]:
    """The boards that later runs must leave to us."""
    keys: set[str] = set()
    for claims in offers:
        is_one_board = len({claim.role for claim in claims}) == 1
        if is_one_board or was_overtaken:
            keys.update(claim.key for claim in claims)
    return keys


def _describe_wait(busy: Claim, folder: Path) -> str:
    holder = holder_of(folder, [busy.key])
    return f"{busy.port or busy.key} is " + (f"held by {holder}" if holder else "promised to a run that came earlier")


def _check_distinct(claims: Sequence[Claim]) -> None:
    roles: dict[str, Claim] = {}
    for claim in claims:
        if (first := roles.setdefault(claim.key, claim)) is not claim:
            raise TasksError(f"{claim.key} is the board of both {first.role} and {claim.role}. Give each its own port.")


def _try_all(claims: Sequence[Claim], folder: Path, held: contextlib.ExitStack) -> Claim | None:
    """Move every lock into `held`, or none and return the board that is busy."""
    with contextlib.ExitStack() as attempt:
        descriptors: list[int] = []
        claims = sorted(claims, key=lambda claim: claim.key)
        for claim in claims:
            lock = _lock(lock_file(folder, claim.key), descriptors.append)
            try:
                lock.acquire(blocking=False)
            except filelock.Timeout:
                return claim
            attempt.callback(lock.release)
        for claim, descriptor in zip(claims, descriptors, strict=True):
            _sign(descriptor, claim)
            _holds.append(claim)
            attempt.callback(_holds.remove, claim)
        held.push(attempt.pop_all())
    return None


def _lock(path: Path, on_acquired: Callable[[int], None] | None = None) -> filelock.BaseFileLock:
    path.parent.mkdir(parents=True, exist_ok=True)
    # The file is never deleted: a waiter would lock the old one and a newcomer the new.
    return filelock.FileLock(
        path, mode=shared_mode(path.parent), thread_local=False, preserve_lock_file=True, on_acquired=on_acquired
    )


def _sign(descriptor: int, claim: Claim) -> None:
    owner = {"hostname": socket.gethostname(), "pid": os.getpid(), "started_at": datetime.now(UTC).isoformat()}
    line = (json.dumps(asdict(claim) | owner, sort_keys=True) + "\n").encode()
    os.lseek(descriptor, 0, os.SEEK_SET)
    os.write(descriptor, line)
    os.ftruncate(descriptor, len(line))


def _last_holder(path: Path) -> _Holder | None:
    try:
        with path.open("rb", buffering=0) as file:
            file.seek(1)  # On Windows the first byte is the one that is locked, and cannot be read.
            fields = json.loads(b"{" + file.readline(65536))
        return msgspec.convert(fields, _Holder, strict=False)
    except (OSError, ValueError):
        return None


def _is_held(path: Path) -> bool:
    try:
        with _lock(path).acquire(blocking=False):
            return False
    except filelock.Timeout:
        return True


def holder_of(folder: Path, keys: Iterable[str]) -> str | None:
    """Who holds the board with these keys and since when, or None if it is free."""
    import psutil

    files = (lock_file(folder, key) for key in keys)
    held_file = next((file for file in files if file.exists() and _is_held(file)), None)
    if not held_file:
        return None
    holder = _last_holder(held_file)
    if not holder:
        return "another program"
    user = ""
    if holder.hostname == socket.gethostname():
        try:
            user = f" of {psutil.Process(holder.pid).username()}"
        except psutil.NoSuchProcess:  # A tool such as flock(1) leaves the last holder's name in place.
            return "another program"
        except psutil.AccessDenied:
            pass
    doing = ", ".join(filter(None, (holder.sketch_dir, holder.role)))
    since = str(holder.started_at)[:19]
    return f"pid {holder.pid}{user} on {holder.hostname} since {since} UTC ({doing})"
