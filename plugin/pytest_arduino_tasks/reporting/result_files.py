"""The files in the log folder that show a run's outcome at a glance."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NotRequired, TypedDict

from arduino_tasks.files import safe_name, write_json, write_text
from arduino_tasks.project.discovery import entries
from arduino_tasks.text import printable, table
from pytest_arduino_tasks.report_data import CaseData, RoundsData
from pytest_arduino_tasks.reporting.records import STATUSES, Phase, Record

_CASE_STATUSES = {"PASS": "PASSED", "FAIL": "FAILED", "IGNORE": "SKIPPED"}


class RunInfo(TypedDict):
    """What `summary.json` says of the run as a whole."""

    generated: str
    exit_status: int
    profile: str | None
    run_mode: str
    rootdir: str
    command: str
    set_aside: NotRequired[dict[str, str]]
    profiles: NotRequired[str | None]
    peer_profiles: NotRequired[list[str]]
    combos: NotRequired[list[str]]
    planned: NotRequired[list[str]]
    unfinished: NotRequired[list[str]]


class _CaseSummary(TypedDict):
    name: str
    result: str
    file: str
    line: int
    message: str
    seconds: float


class _TestSummary(TypedDict):
    nodeid: str
    dir: str
    status: str
    profile: str | None
    peers: dict[str, str | None]
    boards: dict[str, str]
    duration: float
    phases: dict[str, Phase]
    message: str | None
    fault: str | None
    rounds: RoundsData | None
    cases: list[_CaseSummary]


def write(folder: Path, records: Sequence[Record], run: RunInfo) -> None:
    for record in records:
        test_folder = folder / record.data["dir"]
        _write_status(test_folder, record)
        _write_cases(test_folder / "cases", record)
    found = Counter(record.status for record in records)
    counts = {status: found[status] for status in STATUSES if found[status]}
    result = "_".join(f"{status}-{count}" for status, count in counts.items())
    (folder / result).touch()
    total_duration = round(sum(record.duration for record in records), 6)
    head = {**run, "log_dir": str(folder), "result": result, "counts": counts, "total_duration": total_duration}
    write_json(folder / "summary.json", {**head, "tests": list(map(_summarize, records))}, indent=2)
    _write_lines(folder / "SUMMARY.txt", _summary_lines(head, records))


def _summary_lines(head: Mapping[str, object], records: Sequence[Record]) -> list[str]:
    lines = ["arduino-tasks run summary"]
    for key, value in head.items():
        if key not in ("counts", "planned"):
            lines.append(f"{key.replace('_', ' ')}: {value}")
    worst_first = sorted(records, key=lambda record: (STATUSES.index(record.status), record.nodeid))
    rows = [(record.status, f"{record.duration:.2f}s", record.nodeid) for record in worst_first]
    lines += ["", *table([("result", "duration", "test"), *rows], right=(1,))]
    failed = [record for record in worst_first if record.failure]
    if failed:
        lines += ["", "failures:"]
    for record in failed:
        lines += ["", f"{record.status} {record.nodeid}", record.message or ""]
    return lines


def _write_status(folder: Path, record: Record) -> None:
    lines = [
        f"status: {record.status}",
        f"test: {record.nodeid}",
        f"duration: {record.duration:.2f}s",
        f"profile: {record.data['profile'] or 'default'}",
    ]
    for name, profile in record.data["peers"].items():
        lines.append(f"peer {name}: {profile}")
    if fault := record.data.get("fault"):
        lines.append(f"fault: {fault}")
    lines.append(f"logs: {', '.join(entries(folder)) or '(none)'}")
    if text := record.failure or record.message:
        lines += ["", text]
    _write_lines(folder / f"{record.status}.txt", lines)


def _write_cases(folder: Path, record: Record) -> None:
    for number, case in enumerate(record.cases, 1):
        status = _CASE_STATUSES[case["result"]]
        lines = [
            f"status: {status}",
            f"case: {case['name']}",
            f"file: {case['file']}",
            f"line: {case['line']}",
            f"duration: {case['seconds']:.2f}s",
            f"message: {case['message']}",
            "",
            case["output"],
        ]
        name = safe_name(f"{number:03}-{case['name'][:40]}")  # It comes from the device.
        write_text(folder / name / f"{status}.txt", printable("\n".join(lines)))


def _write_lines(file: Path, lines: list[str]) -> None:
    write_text(file, printable("\n".join(lines)) + "\n")


def _summarize(record: Record) -> _TestSummary:
    return {
        "nodeid": record.nodeid,
        "dir": record.data["dir"],
        "status": record.status,
        "profile": record.data["profile"],
        "peers": record.data["peers"],
        "boards": record.data.get("boards", {}),
        "duration": record.duration,
        "phases": record.phases,
        "message": record.message,
        "fault": record.data.get("fault"),
        "rounds": record.rounds,
        "cases": list(map(_summarize_case, record.cases)),
    }


def _summarize_case(case: CaseData) -> _CaseSummary:
    return {
        "name": case["name"],
        "result": case["result"],
        "file": case["file"],
        "line": case["line"],
        "message": case["message"],
        "seconds": case["seconds"],
    }
