"""Unity's results. A summary is believed only if the cases that were seen add up to it."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import cast

from arduino_tasks.boards.serial_log import SerialLog
from arduino_tasks.text import printable
from pytest_arduino_tasks.output.cases import Case, Result, witnessed
from pytest_arduino_tasks.output.echo import without_colour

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
        if (len(last), counts["FAIL"], counts["IGNORE"], not counts["FAIL"]) != (
            self.tests,
            self.failures,
            self.ignored,
            self.ok,
        ):
            raise AssertionError(
                f"{self.framework}'s summary says {self.tests} tests, {self.failures} failures and {self.ignored} "
                f"ignored, and {'OK' if self.ok else 'FAIL'}. But the lines of {len(last)} tests, {counts['FAIL']} "
                f"failures and {counts['IGNORE']} ignored arrived. Output was lost or garbled."
            )


def cases(serial_log: SerialLog, start: int, end: int) -> Iterator[tuple[int, Case]]:
    """The cases in a part of a serial log, each with the offset at which it ends."""
    running = ("", "")  # The group and name of a fixture's case that has no verdict yet.
    began = start
    for offset, data in serial_log.lines(start, end):
        text = printable(without_colour(data).rstrip(b"\r\n"))
        found: tuple[str, str, int, str, str] | None = None
        if fixture := _FIXTURE_START.search(text):
            running = (fixture[2], fixture[3])
        if (verdict := _VERDICT.search(text)) and (place := _PLACE.search(text, 0, verdict.start() + 1)):
            file = text[fixture.end() if fixture and fixture.end() <= place.start() else 0 : place.start()]
            found = (
                verdict[1],
                file,
                int(place[1]),
                running[1] or text[place.end() : verdict.start()],
                verdict[2] or "",
            )
        elif fixture and fixture[1]:
            found = ("IGNORE", "", 0, running[1], "")
        elif running[1] and _FIXTURE_PASS.search(text):
            found = ("PASS", "", 0, running[1], "")
        if found and found[3]:
            result, file, line, name, message = found
            case = Case(name, cast("Result", result), file, line, message.strip(), group=running[0])
            yield offset, witnessed(case, serial_log, began, offset)
            running, began = ("", ""), offset
