"""Accounts for all that a framework prints by itself: every summary, and every case before, between and after them."""

from __future__ import annotations

import math
import time
from collections.abc import Callable

import pexpect

from arduino_tasks.boards.matcher import Matcher
from pytest_arduino_tasks.output.cases import Case
from pytest_arduino_tasks.output.suite_count import SuiteCount
from pytest_arduino_tasks.output.summary import Framework, Summary

# No framework says that a summary is its last, so these bound the wait for another.
QUIET_SECONDS = 0.25  # If the board is silent.
TALKING_SECONDS = 1.0  # If it prints other things.
EXPECTED_SECONDS = 10.0  # If the source shows that another suite may follow.
REPEAT_SECONDS = 3.0  # If a suite has come again, as one in `loop()` does for ever.
MOST_SUITES = 20  # That repeat an earlier one, or are quiet and so might.

_NOTHING = [pexpect.TIMEOUT, pexpect.EOF]
_Signature = list[tuple[str, int]]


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
        self._seen: list[_Signature] = []
        self._repeats = 0
        self._is_unasked = False  # The test has read the suites that it knows of.

    def read_to(self, end: int) -> None:
        """Record the suites whose summaries end by this offset. Raises AssertionError if one does not add up."""
        __tracebackhide__ = True
        while self._matcher.position < end and self._read_suite(0):
            pass

    def read_rest(self, timeout: float, expected: SuiteCount) -> None:
        """Go on for as long as more suites come."""
        __tracebackhide__ = True
        self._is_unasked = True
        deadline = time.monotonic() + timeout
        try:
            while time.monotonic() < deadline and self._read_next(expected, deadline):
                has_restarted = self._repeats and self._is_owed(expected, certain=True)
                if has_restarted or self._repeats + self._seen.count([]) >= MOST_SUITES:
                    break
                if self._repeats:
                    deadline = min(deadline, time.monotonic() + REPEAT_SECONDS)
        finally:
            self._record_failures(self._serial_log.end)
        if self._is_owed(expected, certain=True):
            cause = "The board restarted." if self._repeats else f"The next printed no summary within {timeout:g} s."
            raise AssertionError(f"The sketch has {expected.count} suites, and {len(self._seen)} ended. {cause}")

    def _is_owed(self, expected: SuiteCount, *, certain: bool) -> bool:
        is_certain = expected.is_certain and not self.may_restart
        return len(self._seen) < expected.count and is_certain == certain

    def _read_next(self, expected: SuiteCount, deadline: float) -> bool:
        """False once no further suite is to be expected."""
        __tracebackhide__ = True
        if self._is_owed(expected, certain=True):
            return self._read_suite(_left(deadline))
        if self._is_owed(expected, certain=False) and self._read_suite(_left(deadline, EXPECTED_SECONDS)):
            return True
        if self._read_while_talking(min(deadline, time.monotonic() + TALKING_SECONDS)):
            return True
        begun = self._cases(self._matcher.position, self._serial_log.end)
        if not self._has_begun(begun):
            return False
        if begun and any(suite[:1] == _signature(begun[:1]) for suite in self._seen):
            return self._read_suite(_left(deadline, REPEAT_SECONDS))
        if not self._read_suite(_left(deadline)):
            raise AssertionError("Another suite began, and printed no summary in time.")
        return True

    def _read_while_talking(self, deadline: float) -> bool:
        __tracebackhide__ = True
        while True:
            heard = self._serial_log.end
            if self._read_suite(_left(deadline, QUIET_SECONDS)):
                return True
            if self._serial_log.end == heard or time.monotonic() >= deadline:
                return False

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
        signature = _signature(cases)
        is_repeat = bool(signature) and signature in self._seen
        if not is_repeat:
            self._seen.append(signature)
        elif self._is_unasked:
            self._repeats += 1
        cases += summary.unnamed(cases, self._framework.louder)
        self._record(_failures(cases) if self._is_unasked and is_repeat else cases)
        summary.check(cases, self._framework.louder)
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


def _signature(cases: list[Case]) -> _Signature:
    """A pass has the line of its RUN_TEST, which tells apart two suites of the same cases."""
    return [(case.name, case.line) for case in cases]


def _left(deadline: float, most: float = math.inf) -> float:
    return max(0, min(most, deadline - time.monotonic()))


def _failures(cases: list[Case]) -> list[Case]:
    return [case for case in cases if case.result == "FAIL"]
