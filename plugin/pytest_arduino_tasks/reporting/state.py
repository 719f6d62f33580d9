"""`state.json`: the last result of each test with each profile, kept across runs."""

from __future__ import annotations

from collections.abc import Iterable
from datetime import datetime
from pathlib import Path

from arduino_tasks import locking, system
from arduino_tasks.builds.digests import digest_of
from arduino_tasks.files import read_record, write_json
from pytest_arduino_tasks.reporting.records import Record

SCHEMA_VERSION = 1

# The file is edited as plain tables, so that keys which other tools have added stay in it.
_Table = dict[str, object]


def merge(file: Path, records: Iterable[Record]) -> bool:
    """False if no test ran on a board, and so nothing was written."""
    by_profile: dict[str, dict[str, str]] = {}
    for record in records:
        profile = record.data["profile"]
        if profile and (result := _result(record)):
            by_profile.setdefault(profile, {})[record.nodeid] = result
    if not by_profile:
        return False
    now = datetime.now().astimezone().isoformat(timespec="seconds")
    lock = system.cache_folder() / "state-locks" / digest_of(file.resolve())
    with locking.exclusive(lock, f"writing {file}"):
        state = {"schema_version": SCHEMA_VERSION, **read_record(file)}
        profiles = _table(state, "profiles")
        for profile, results in by_profile.items():
            _update_profile(_table(profiles, profile), results, now)
        state["updated_at"] = now
        write_json(file, state, indent=2)
    return True


def _update_profile(profile: _Table, results: dict[str, str], now: str) -> None:
    tests = _table(profile, "tests")
    for nodeid, result in results.items():
        test = _table(tests, nodeid)
        test["last_result"] = result
        test["last_run_at"] = now
        if result == "passed":
            test["last_success_at"] = now
    profile["tests"] = {nodeid: tests[nodeid] for nodeid in sorted(tests)}


def _result(record: Record) -> str | None:
    has_verdict = not record.statuses.isdisjoint(("PASSED", "XPASSED", "FAILED"))
    if not record.data.get("uploaded") or not has_verdict:
        return None
    if record.status == "INCOMPLETE":  # The run ended during its teardown. A failure stands, and a pass is not one yet.
        return "failed" if "FAILED" in record.statuses else None
    return record.status.removeprefix("X").lower()


def _table(parent: _Table, key: str) -> _Table:
    """A part that is damaged starts afresh."""
    table = parent.get(key)
    if not isinstance(table, dict):
        table = {}
        parent[key] = table
    return table
