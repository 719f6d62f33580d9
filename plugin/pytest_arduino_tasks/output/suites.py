"""Accounts for all that a framework prints by itself: every summary, and every case before, between and after them."""

from __future__ import annotations

import time
from collections.abc import Callable

import pexpect

from arduino_tasks.boards.matcher import Matcher
from pytest_arduino_tasks.output.cases import Case
from pytest_arduino_tasks.output.summary import Framework, Summary

QUIET_SECONDS = 0.25  # So long a silence after a summary ends the results,
EXPECTED_SECONDS = 10.0  # or so long, if the source shows that another suite may follow.

_NOTHING = [pexpect.TIMEOUT, pexpect.EOF]


class SuiteReader:
    """A suite is the cases up to one summary."""

    def __init__(self, framework: Framework, matcher: Matcher, record: Callable[[list[Case]], None]) -> None:
        """`matcher` is the reader's own, so that the test's `expect` calls go on where they were."""
        self.may_restart = False
        self._framework = framework
        self._matcher = matcher
        self._serial_log = matcher.serial_log
        self._record = record
        self._previous: Summary | None = None
        self._first_cases: list[str] = []  # The name of each suite's first case.
        self._expected_suites: int | None = None  # None while the test itself asks for each suite.
        self._is_looping = False

    def read_to(self, end: int) -> None:
        """Record the suites whose summaries end by this offset. Raises AssertionError if one does not add up."""
        __tracebackhide__ = True
        while self._matcher.position < end and self._read_suite(0):
            pass

    def read_rest(self, timeout: float, expected_suites: int = 0) -> None:
        """Go on for as long as more suites come. A sketch that starts over with its first has shown them all."""
        __tracebackhide__ = True
        deadline = time.monotonic() + timeout
        self._expected_suites = expected_suites
        while not self._is_looping and time.monotonic() < deadline:
            is_expected = len(self._first_cases) < expected_suites
            if self._read_suite(min(EXPECTED_SECONDS if is_expected else QUIET_SECONDS, timeout)):
                continue
            begun = self._cases(self._matcher.position, self._serial_log.end)
            if self._starts_over(begun) or not self._has_begun(begun):
                break
            if not self._read_suite(max(0, deadline - time.monotonic())):
                self._record_failures(self._serial_log.end)
                raise AssertionError(f"Another suite began, and printed no summary within {timeout:g} s.")
        self._record_failures(self._serial_log.end)

    def _starts_over(self, cases: list[Case]) -> bool:
        if self._expected_suites is None or len(self._first_cases) < self._expected_suites:
            return False
        return bool(cases) and self._first_cases[:1] == [cases[0].name]

    def _has_begun(self, cases: list[Case]) -> bool:
        return bool(cases) or self._starts(self._matcher.position, self._serial_log.end) > 0

    def _read_suite(self, seconds: float) -> bool:
        """False if no further summary comes in that time."""
        __tracebackhide__ = True
        start = self._matcher.position
        if self._matcher.expect([self._framework.summary, *_NOTHING], seconds) != 0:
            self._matcher.position = start
            return False
        summary = self._framework.read_summary(self._matcher.match)
        end = self._matcher.before_span[1]
        restart = self._serial_log.restarted_at
        if end < restart:  # The test has restarted the board since, and only failures outlast that.
            cases = self._cases(start, end)
            self._record(_failures(cases + summary.unnamed(cases, self._framework.louder)))
            return True
        self._record(_failures(self._cases(start, restart)))
        self._account_for(summary, max(start, restart), end)
        return True

    def _account_for(self, printed: Summary, start: int, end: int) -> None:
        __tracebackhide__ = True
        cases = self._cases(start, end)
        summary = printed
        if self._previous and cases and len(cases) == printed.tests - self._previous.tests:
            summary = printed.since(self._previous)
        self._previous = printed
        if self.may_restart and len(cases) > summary.tests > 0:
            self._record(_failures(cases[: -summary.tests]))
            cases = cases[-summary.tests :]
        cases += summary.unnamed(cases, self._framework.louder)
        self._is_looping = self._starts_over(cases)
        self._first_cases.append(cases[0].name if cases else "")
        self._record(_failures(cases) if self._is_looping else cases)
        summary.check(cases)
        if not self.may_restart and self._starts(start, end) > 1:
            raise AssertionError(f"The board restarted in the middle of the suite: {summary.framework} started twice.")

    def _record_failures(self, end: int) -> None:
        """Those of a suite that has no summary."""
        start = self._matcher.position
        self._matcher.position = end
        self._record(_failures(self._cases(start, end)))

    def _cases(self, start: int, end: int) -> list[Case]:
        return [case for _, case in self._framework.read_cases(self._serial_log, start, end)]

    def _starts(self, start: int, end: int) -> int:
        pattern = self._framework.start
        if not pattern:
            return 0
        return sum(1 for _, line in self._serial_log.lines(start, end) if pattern.search(line))


def _failures(cases: list[Case]) -> list[Case]:
    return [case for case in cases if case.result == "FAIL"]
