"""Unity's results. A summary is believed only if the cases that were seen add up to it."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import cast

from arduino_tasks.boards.serial_log import SerialLog
from arduino_tasks.text import printable
from pytest_arduino_tasks.output.cases import Case, with_output
from pytest_arduino_tasks.output.echo import without_colour
from pytest_arduino_tasks.report_data import Result

_COLOUR = rb"(?:\x1b\[[\d;]{0,20}m)?"
SUMMARY = re.compile(rb"-\s{0,9}(\d{1,9}) Tests (\d{1,9}) Failures (\d{1,9}) Ignored\s{0,9}" + _COLOUR + rb"(OK|FAIL)")

_VERDICT = re.compile(r":(PASS|FAIL|IGNORE)\b(?::(.*))?")
_PLACE = re.compile(r":(\d{1,9}):")
# Unity's fixtures, when verbose, print the name before the case runs and the verdict after it.
_FIXTURE_START = re.compile(r"\b(IGNORE_)?TEST\(([^\s,]{1,200}), ([^)]{1,200})\)")
_FIXTURE_PASS = re.compile(r"(?:^| )PASS\b")


@dataclass(frozen=True)
class Summary:
    tests: int
    failures: int
    ignored: int
    ok: bool
    framework: str = "Unity"

    @classmethod
    def of(cls, match: re.Match[bytes]) -> Summary:
        return cls(int(match[1]), int(match[2]), int(match[3]), match[4] == b"OK")

    def check(self, cases: Sequence[Case]) -> None:
        """A board that restarted may have printed more cases before the run that this summary ends."""
        __tracebackhide__ = True
        if not self.tests:
            raise AssertionError(f"{self.framework} ran no test case.")
        last = cases[-self.tests :]
        counts = Counter(case.result for case in last)
        seen = Summary(len(last), counts["FAIL"], counts["IGNORE"], not counts["FAIL"], self.framework)
        if seen != self:
            raise AssertionError(
                f"{self.framework}'s summary says {self.tests} tests, {self.failures} failures and {self.ignored} "
                f"ignored, and {'OK' if self.ok else 'FAIL'}. But the lines of {seen.tests} tests, {seen.failures} "
                f"failures and {seen.ignored} ignored arrived. Output was lost or garbled."
            )


def cases(serial_log: SerialLog, start: int, end: int) -> Iterator[tuple[int, Case]]:
    """The cases in a part of a serial log, each with the offset at which it ends."""
    group = ""
    name = ""  # Of a fixture's case that has started, and has no verdict yet.
    began = start
    for offset, data in serial_log.lines(start, end):
        text = printable(without_colour(data).rstrip(b"\r\n"))
        fixture = _FIXTURE_START.search(text)
        if fixture:
            _, group, name = fixture.groups()
        case = _case_in(text, fixture, name)
        if case and case.name:
            yield offset, with_output(replace(case, group=group), serial_log, began, offset)
            group = ""
            name = ""
            began = offset


def _case_in(text: str, fixture: re.Match[str] | None, started: str) -> Case | None:
    """The case whose verdict stands in this line. `started` names the fixture's case that is running, if one is."""
    verdict = _VERDICT.search(text)
    if verdict and (place := _PLACE.search(text, 0, verdict.start() + 1)):
        file_start = fixture.end() if fixture and fixture.end() <= place.start() else 0
        return Case(
            name=started or text[place.end() : verdict.start()],
            result=cast("Result", verdict[1]),
            file=text[file_start : place.start()],
            line=int(place[1]),
            message=(verdict[2] or "").strip(),
        )
    if fixture and fixture[1]:
        return Case(started, "IGNORE")
    if started and _FIXTURE_PASS.search(text):
        return Case(started, "PASS")
    return None
