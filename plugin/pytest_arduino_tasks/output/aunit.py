"""AUnit's results, held to the same standard as Unity's."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace

from arduino_tasks.boards.serial_log import SerialLog
from arduino_tasks.text import printable
from pytest_arduino_tasks.output.cases import Case, with_output
from pytest_arduino_tasks.output.summary import Framework, Summary
from pytest_arduino_tasks.report_data import Result

SUMMARY = re.compile(
    rb"TestRunner summary: \d{1,9} passed, (\d{1,9}) failed, (\d{1,9}) skipped, (\d{1,9}) timed out, "
    rb"out of (\d{1,9}) test"
)

_RESULTS: dict[str, Result] = {"passed": "PASS", "failed": "FAIL", "skipped": "IGNORE", "timed out": "FAIL"}
_VERDICT = re.compile(r"Test (\w{1,200}) (passed|failed|skipped|timed out)\.$")
_FAILURE = re.compile(r"Assertion failed|Status failed")
_PLACE = re.compile(r"^(.{1,500}?):(\d{1,9}): (?=(?:Assertion|Status) failed)|, file (.{1,500}), line (\d{1,9})\.$")


def summary_of(match: re.Match[bytes]) -> Summary:
    failed, skipped, timed_out, tests = map(int, match.groups())
    return Summary(tests, failed + timed_out, skipped, ok=not failed + timed_out, framework="AUnit")


def cases(serial_log: SerialLog, start: int, end: int) -> Iterator[tuple[int, Case]]:
    """As `unity.cases`. A failed assertion is printed on a line before its test's verdict."""
    assertion: Case | None = None
    began = start
    for offset, data in serial_log.lines(start, end):
        text = printable(data.rstrip(b"\r\n"))
        if _FAILURE.search(text) and (place := _PLACE.search(text[:2000])):
            assertion = Case("", "FAIL", place[1] or place[3], int(place[2] or place[4]), text.replace(place[0], ""))
        elif verdict := _VERDICT.search(text):
            name, outcome = verdict.groups()
            if outcome == "failed" and assertion:
                case = replace(assertion, name=name)
            else:
                case = Case(name, _RESULTS[outcome], message=outcome if outcome == "timed out" else "")
            yield offset, with_output(replace(case, framework="AUnit"), serial_log, began, offset)
            assertion = None
            began = offset


FRAMEWORK = Framework(
    SUMMARY,
    summary_of,
    cases,
    louder="Add Verbosity::kTestAll to TestRunner::setVerbosity.",
    start=re.compile(rb"TestRunner started on \d{1,9} test"),
)
