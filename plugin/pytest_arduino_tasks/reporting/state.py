"""`state.json`: the last result of each test with each profile, kept across runs."""

from __future__ import annotations

from collections.abc import Iterable
from datetime import datetime
from pathlib import Path
from typing import Any

from arduino_tasks import locking, system
from arduino_tasks.builds.digests import digest_of
from arduino_tasks.files import read_record, write_json
from pytest_arduino_tasks.reporting.records import Record

SCHEMA_VERSION = 1


def merge(file: Path, records: Iterable[Record]) -> bool:
    """False if no test ran on a board, and so nothing was written."""
    ran = [(str(record.facts["profile"]), record.nodeid, result) for record in records if (result := _result(record))]
    if not ran:
        return False
    now = datetime.now().astimezone().isoformat(timespec="seconds")
    with locking.exclusive(system.cache_folder() / "state-locks" / digest_of(file.resolve()), f"writing {file}"):
        state = read_record(file)
        profiles = _table(state, "profiles")
        for profile, nodeid, result in ran:
            test = _table(_table(_table(profiles, profile), "tests"), nodeid)
            test |= {"last_result": result, "last_run_at": now} | (
                {"last_success_at": now} if result == "passed" else {}
            )
        for name in {profile for profile, _, _ in ran}:
            profiles[name]["tests"] = dict(sorted(profiles[name]["tests"].items()))
        write_json(file, {"schema_version": SCHEMA_VERSION} | state | {"updated_at": now}, indent=2)
    return True


def _result(record: Record) -> str | None:
    outcomes = {when: phase["outcome"] for when, phase in record.phases.items()}
    if not (record.facts.get("uploaded") and record.facts["profile"] and outcomes.get("call") in ("passed", "failed")):
        return None
    return "error" if outcomes.get("teardown") == "failed" else str(outcomes["call"])


def _table(parent: dict[str, Any], key: str) -> dict[str, Any]:
    """A part that is damaged starts afresh."""
    if not isinstance(parent.get(key), dict):
        parent[key] = {}
    table: dict[str, Any] = parent[key]
    return table
