"""What the terminal shows beyond pytest's own: each case on a board, and how stable each test was."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence

import pytest

from arduino_tasks.errors import abridged
from arduino_tasks.text import counted, printable
from pytest_arduino_tasks.output.cases import Case
from pytest_arduino_tasks.reporting.records import Record

MOST_CAUSES = 5


def show_cases(
    reporter: pytest.TerminalReporter, session: pytest.Session, parent: pytest.TestReport, cases: Sequence[Case]
) -> None:
    """Each counts as a result. Only the terminal hears of them: JUnit gets them later, and `--lf` needs the test."""
    session.testscollected += len(cases)
    path, line, domain = parent.location
    for case in cases:
        name = printable(case.name)
        why_skipped = f"{name}: {printable(case.message)}" if case.message else name
        outcome, text = {
            "PASS": ("passed", None),
            "FAIL": ("failed", printable(str(case))),
            "IGNORE": ("skipped", (case.file or path, case.line, f"Skipped: {why_skipped}")),
        }[case.result]
        report = pytest.TestReport(
            f"{parent.nodeid}::{name}",
            (path, line, f"{domain}.{name}"),
            {},
            outcome,  # type: ignore[arg-type]
            text,
            "call",
            [("Captured serial", case.output)] if case.result == "FAIL" and case.output else [],
            case.seconds,
        )
        vars(report).update({key: value for key, value in vars(parent).items() if key in ("node", "worker_id")})
        reporter.pytest_runtest_logreport(report)


def stability_lines(records: Sequence[Record]) -> Iterator[str]:
    for record in records:
        for case in record.facts.get("cases") or ():
            if case["quarantine"]:
                outcome = f"{case['message'] or 'passed'} (quarantined: {case['quarantine']})"
                yield f"{record.nodeid}::{case['name']}: {outcome}"
        rounds = record.rounds
        if not rounds or not (rounds["rounds"] > 1 or rounds["causes"] or rounds["quarantine"]):
            continue
        total = rounds["rounds"]
        notes = {
            "flaky": rounds["flaky"],
            f"quarantined: {rounds['quarantine']}": rounds["quarantine"],
            f"{counted(rounds['board_faults'], 'board fault')} retried": rounds["board_faults"],
        }
        rate = f"{rounds['passed']}/{total} passed ({100 * rounds['passed'] / max(total, 1):.4g}%)"
        yield f"{record.nodeid}: {', '.join((rate, *filter(notes.get, notes)))}"
        causes = sorted(rounds["causes"].items(), key=lambda item: -item[1])
        yield from (f"    {count} x {cause[:300]}" for cause, count in causes[:MOST_CAUSES])
        if len(causes) > MOST_CAUSES:
            yield f"    ... and {len(causes) - MOST_CAUSES} more, which summary.json lists"


def board_lines(records: Sequence[Record], aside: Mapping[str, str]) -> Iterator[str]:
    ran = Counter(name for it in records if "call" in it.phases for name in it.facts.get("boards", {}).values())
    if ran:
        yield ", ".join(f"{name} ran {counted(count, 'test')}" for name, count in sorted(ran.items()))
    for name, cause in aside.items():
        yield f"{name} was set aside after failing twice in a row:"
        yield from (f"    {line}" for line in cause.splitlines()[:MOST_CAUSES])
    unrun = defaultdict(list)
    for record in records:
        if lack := record.facts.get("lack"):
            unrun[lack].append(record.nodeid)
    yield from (f"Not run, since {lack}: {abridged(tests)}" for lack, tests in unrun.items())
