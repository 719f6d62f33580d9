"""The files in the log folder that show a run's outcome at a glance."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from arduino_tasks.files import safe_name, write_json, write_text
from arduino_tasks.project.discovery import entries
from arduino_tasks.text import printable, table
from pytest_arduino_tasks.reporting.records import STATUSES, Record

_CASE_STATUSES = {"PASS": "PASSED", "FAIL": "FAILED", "IGNORE": "SKIPPED"}
_CASE_KEYS = ("name", "result", "file", "line", "message", "seconds")


def write(folder: Path, records: Sequence[Record], about: dict[str, Any]) -> None:
    """`about` holds what `summary.json` says of the run as a whole."""
    for record in records:
        _write_status(folder / record.facts["dir"], record)
        _write_cases(folder / record.facts["dir"] / "cases", record)
    tally = Counter(record.status for record in records)
    counts = {status: tally[status] for status in STATUSES if tally[status]}
    result = "_".join(f"{status}-{count}" for status, count in counts.items())
    (folder / result).touch()
    total = round(sum(record.duration for record in records), 6)
    about = about | {"log_dir": str(folder), "result": result, "counts": counts, "total_duration": total}
    write_json(folder / "summary.json", about | {"tests": list(map(_described, records))}, indent=2)

    worst_first = sorted(records, key=lambda it: (STATUSES.index(it.status), it.nodeid))
    lines = ["arduino-tasks run summary"]
    lines += (f"{key.replace('_', ' ')}: {value}" for key, value in about.items() if key not in ("counts", "planned"))
    rows = [(it.status, f"{it.duration:.2f}s", it.nodeid) for it in worst_first]
    lines += ["", *table([("result", "duration", "test"), *rows], right=(1,))]
    if failed := [record for record in worst_first if record.failure]:
        lines += [
            "",
            "failures:",
            *(line for it in failed for line in ("", f"{it.status} {it.nodeid}", it.message or "")),
        ]
    write_text(folder / "SUMMARY.txt", printable("\n".join(lines)) + "\n")


def _write_status(folder: Path, record: Record) -> None:
    lines = [f"status: {record.status}", f"test: {record.nodeid}", f"duration: {record.duration:.2f}s"]
    lines.append(f"profile: {record.facts['profile'] or 'default'}")
    lines += (f"peer {name}: {profile}" for name, profile in record.facts["peers"].items())
    if fault := record.facts.get("fault"):
        lines.append(f"fault: {fault}")
    lines.append(f"logs: {', '.join(entries(folder)) or '(none)'}")
    if text := record.failure or record.message:
        lines += ["", text]
    write_text(folder / f"{record.status}.txt", printable("\n".join(lines)) + "\n")


def _write_cases(folder: Path, record: Record) -> None:
    for number, case in enumerate(record.facts.get("cases") or (), 1):
        status = _CASE_STATUSES[case["result"]]
        lines = [f"status: {status}", f"case: {case['name']}", f"file: {case['file']}", f"line: {case['line']}"]
        lines += [f"duration: {case['seconds']:.2f}s", f"message: {case['message']}", "", case["output"]]
        name = safe_name(f"{number:03}-{case['name'][:40]}")  # It comes from the device.
        write_text(folder / name / f"{status}.txt", printable("\n".join(lines)))


def _described(record: Record) -> dict[str, Any]:
    return {
        "nodeid": record.nodeid,
        "dir": record.facts["dir"],
        "status": record.status,
        "profile": record.facts["profile"],
        "peers": record.facts["peers"],
        "boards": record.facts.get("boards", {}),
        "duration": record.duration,
        "phases": record.phases,
        "message": record.message,
        "fault": record.facts.get("fault"),
        "rounds": record.rounds,
        "cases": [{key: it[key] for key in _CASE_KEYS} for it in record.facts.get("cases") or ()],
    }


def write_for_page(file: Path, records: Sequence[Record]) -> None:
    """What `hw` puts into the HTML report."""
    tests = [
        _described(it) | {"sketch": it.facts.get("sketch"), "failure": it.failure, "serial": it.facts["serial"]}
        for it in records
    ]
    write_json(file, {"tests": tests})
