"""What the terminal shows beyond pytest's own: each case on a board, and how stable each test was."""

from __future__ import annotations

import os
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import pytest

from arduino_tasks.errors import abridged
from arduino_tasks.text import counted, printable
from pytest_arduino_tasks.output.cases import Case
from pytest_arduino_tasks.private import of_xdist
from pytest_arduino_tasks.report_data import RoundsData
from pytest_arduino_tasks.reporting.records import Record

MOST_CAUSES = 5


def show_cases(
    reporter: pytest.TerminalReporter, session: pytest.Session, parent: pytest.TestReport, cases: Sequence[Case]
) -> None:
    """Each counts as a result. Only the terminal hears of them: JUnit gets them later, and `--lf` needs the test."""
    session.testscollected += len(cases)
    for case in cases:
        reporter.pytest_runtest_logreport(_report_of(case, parent, session.config.rootpath))


def _report_of(case: Case, parent: pytest.TestReport, root: Path) -> pytest.TestReport:
    name = printable(case.name)
    path, line, domain = parent.location
    location = (path, line, f"{domain}.{name}")
    report = pytest.TestReport(f"{parent.nodeid}::{name}", location, {}, "passed", None, "call", duration=case.seconds)
    of_xdist.copy_worker(parent, report)
    if case.result == "FAIL":
        report.outcome = "failed"
        report.longrepr = printable(str(case)).removeprefix(f"{root}{os.sep}")
        if case.output:
            report.sections.append(("Captured serial", case.output))
    elif case.result == "IGNORE":
        reason = f"{name}: {printable(case.message)}" if case.message else name
        report.outcome = "skipped"
        report.longrepr = (case.file or path, case.line, f"Skipped: {reason}")
    return report


def stability_lines(records: Sequence[Record]) -> Iterator[str]:
    for record in records:
        for case in record.cases:
            if case["quarantine"]:
                outcome = case["message"] or "passed"
                yield f"{record.nodeid}::{case['name']}: {outcome} (quarantined: {case['quarantine']})"
        rounds = record.rounds
        if rounds and (rounds["rounds"] > 1 or rounds["causes"] or rounds["quarantine"]):
            yield f"{record.nodeid}: {_describe_rounds(rounds)}"
            yield from _cause_lines(rounds["causes"])


def _describe_rounds(rounds: RoundsData) -> str:
    percentage = 100 * rounds["passed"] / max(rounds["rounds"], 1)
    parts = [f"{rounds['passed']}/{rounds['rounds']} passed ({percentage:.4g}%)"]
    if rounds["flaky"]:
        parts.append("flaky")
    if rounds["quarantine"]:
        parts.append(f"quarantined: {rounds['quarantine']}")
    if rounds["board_faults"]:
        parts.append(f"{counted(rounds['board_faults'], 'board fault')} retried")
    return ", ".join(parts)


def _cause_lines(causes: Mapping[str, int]) -> Iterator[str]:
    for cause, count in Counter(causes).most_common(MOST_CAUSES):
        yield f"    {count} x {cause[:300]}"
    if len(causes) > MOST_CAUSES:
        yield f"    ... and {len(causes) - MOST_CAUSES} more, which summary.json lists"


def board_lines(records: Sequence[Record], aside: Mapping[str, str]) -> Iterator[str]:
    tests_by_board: Counter[str] = Counter()
    not_run: dict[str, list[str]] = defaultdict(list)
    for record in records:
        if "call" in record.phases:
            tests_by_board.update(record.data.get("boards", {}).values())
        if lack := record.data.get("lack"):
            not_run[lack].append(record.nodeid)
    if tests_by_board:
        yield ", ".join(f"{name} ran {counted(count, 'test')}" for name, count in sorted(tests_by_board.items()))
    for name, cause in aside.items():
        yield f"{name} was set aside after failing twice in a row:"
        for line in cause.splitlines()[:MOST_CAUSES]:
            yield f"    {line}"
    for lack, tests in not_run.items():
        yield f"Not run, since {lack}: {abridged(tests)}"
