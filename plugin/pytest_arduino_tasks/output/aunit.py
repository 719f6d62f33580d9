"""AUnit's results, held to the same standard as Unity's."""

from __future__ import annotations

import re
from collections.abc import Iterator

from arduino_tasks.boards.serial_log import SerialLog
from arduino_tasks.text import printable
from pytest_arduino_tasks.output.cases import Case, Result, witnessed
from pytest_arduino_tasks.output.unity import Summary

SUMMARY = re.compile(
    rb"TestRunner summary: \d{1,9} passed, (\d{1,9}) failed, (\d{1,9}) skipped, (\d{1,9}) timed out, "
    rb"out of (\d{1,9}) test"
)

_RESULTS: dict[str, Result] = {"passed": "PASS", "failed": "FAIL", "skipped": "IGNORE", "timed out": "FAIL"}
_VERDICT = re.compile(r"\bTest (\w{1,200}) (passed|failed|skipped|timed out)\.$")
_PLACE = re.compile(r"^(.{1,500}?):(\d{1,9}): (?=Assertion failed)|, file (.{1,500}), line (\d{1,9})\.$")


def summary_of(match: re.Match[bytes]) -> Summary:
    failed, skipped, timed_out, tests = map(int, match.groups())
    return Summary(tests, failed + timed_out, skipped, ok=not failed + timed_out, framework="AUnit")


def cases(serial_log: SerialLog, start: int, end: int) -> Iterator[tuple[int, Case]]:
    """As `unity.cases`. A failed assertion is printed on a line before its test's verdict."""
    failure, began = ("", 0, ""), start
    for offset, data in serial_log.lines(start, end):
        text = printable(data.rstrip(b"\r\n"))
        if "Assertion failed" in text and (place := _PLACE.search(text[:2000])):
            failure = (place[1] or place[3], int(place[2] or place[4]), text.replace(place[0], ""))
        elif verdict := _VERDICT.search(text):
            file, line, message = (
                failure if verdict[2] == "failed" else ("", 0, "timed out" if verdict[2] == "timed out" else "")
            )
            yield (
                offset,
                witnessed(Case(verdict[1], _RESULTS[verdict[2]], file, line, message), serial_log, began, offset),
            )
            failure, began = ("", 0, ""), offset
