"""Runs a test more than once, within one build, lock and upload: iterations, retries and the quarantine."""

from __future__ import annotations

import contextlib
import itertools
import re
import time
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

import pytest
from _pytest.runner import call_and_report  # pytest has no public way to run one phase and hold back its report.

from arduino_tasks.files import remove
from arduino_tasks.project.discovery import entries
from pytest_arduino_tasks.choosing.collection import LOG_NAME, plan_of, retries_of
from pytest_arduino_tasks.choosing.combinations import COMBINATION
from pytest_arduino_tasks.choosing.names import names_of
from pytest_arduino_tasks.facts import facts_of
from pytest_arduino_tasks.pool.failover import Failover
from pytest_arduino_tasks.run import Run

DEFAULT_BOARD_RETRIES = 2  # For a test that is repeated anyway.

_ROUND = re.compile(r"round-\d+")


def _causes(report: pytest.TestReport) -> list[str]:
    """A line for each thing that went wrong, the same from round to round."""
    if cases := [
        f"{it['name']}: {it['message']}" for it in facts_of(report).get("cases", ()) if it["result"] == "FAIL"
    ]:
        return cases
    crash = getattr(report.longrepr, "reprcrash", None)
    return [str(crash.message if crash else report.longrepr).partition("\n")[0]]


def _above_module(item: pytest.Item) -> object:
    module = item.getparent(pytest.Module)
    return module and module.parent


@dataclass
class _Tally:
    """The rounds of one test so far."""

    iterations: int | None
    deadline: float | None
    retries: int
    board_retries: int
    passed: int = 0
    failed: int = 0
    retried: int = 0
    board_faults: int = 0
    causes: Counter[str] = field(default_factory=Counter)
    last_pass: list[pytest.TestReport] = field(default_factory=list)
    first_failure: list[pytest.TestReport] = field(default_factory=list)
    _tries: int = 0  # Of this round.
    _faults_in_a_row: int = 0

    def goes_on_after(self, reports: list[pytest.TestReport]) -> bool:
        last = reports[-1]
        if last.failed:
            self.causes.update(_causes(last))
        is_boards = last.failed and facts_of(last).get("fault") == "board"
        self._faults_in_a_row = self._faults_in_a_row + 1 if is_boards else 0
        if is_boards and self._faults_in_a_row <= self.board_retries:
            self.board_faults += 1
            return True
        if last.failed and last.when == "call" and not is_boards and self._tries < self.retries:
            self._tries += 1
            self.retried += 1
            return True
        self._tries = 0
        if last.failed:
            self.failed += 1
            self.first_failure = self.first_failure or reports
        else:
            self.passed += last.passed
            self.last_pass = reports
        return last.when == "call" and not last.skipped and not is_boards and self._has_rounds_left()

    def _has_rounds_left(self) -> bool:
        if self.iterations is None and self.deadline is None:
            return False
        in_time = self.deadline is None or time.monotonic() < self.deadline
        return in_time and (self.iterations is None or self.passed + self.failed < self.iterations)


class Stability:
    def __init__(self, run: Run) -> None:
        self._run = run
        self._option = run.config.option

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item, nextitem: pytest.Item | None) -> bool | None:
        option, retries = self._option, retries_of(item) if item.stash.get(COMBINATION, None) else 0
        quarantine = self._run.quarantine(item.nodeid, *names_of(item))
        repeats = bool(option.iterations or option.duration or retries)
        plan, pool = plan_of(item), self._run.pool
        failover = Failover(pool, plan.seating) if pool and plan and plan.seating else None
        usual = DEFAULT_BOARD_RETRIES if repeats and not failover else 0
        board_retries = usual if option.board_retries is None else option.board_retries
        runs_once = not (repeats or quarantine or board_retries or failover)
        if runs_once or option.setuponly or not isinstance(item, pytest.Function):
            return None
        item.ihook.pytest_runtest_logstart(nodeid=item.nodeid, location=item.location)
        tally = _Tally(option.iterations, None, retries, board_retries)
        teardown = self._run_rounds(item, nextitem, tally, failover)
        if failover:
            failover.close()
        for report in (*self._verdict(tally, quarantine), teardown):
            item.ihook.pytest_runtest_logreport(report=report)
        item.ihook.pytest_runtest_logfinish(nodeid=item.nodeid, location=item.location)
        return True

    def _run_rounds(
        self, item: pytest.Function, nextitem: pytest.Item | None, tally: _Tally, failover: Failover | None
    ) -> pytest.TestReport:
        """Returns the report of the teardown: the first that failed, or else the last."""
        failed_teardown = None
        for number in itertools.count(1):
            item._initrequest()
            item._report_sections.clear()
            reports = [call_and_report(item, "setup", log=False)]
            if self._option.duration and tally.deadline is None:  # Building and waiting for a board do not count.
                tally.deadline = time.monotonic() + self._option.duration
            if reports[0].passed:
                reports.append(call_and_report(item, "call", log=False))
            last, is_stopping = reports[-1], item.session.shouldfail or item.session.shouldstop
            step = None
            if failover and not is_stopping:
                step = failover.step_after(facts_of(last), _causes(last)[0], ran=last.when == "call")
            if step:
                tally.board_faults += 1
                tally.causes.update(_causes(last))
            goes_on = bool(step) or (tally.goes_on_after(reports) and not is_stopping)
            # All that is not above what comes next is torn down. So the module keeps its boards, or gives them up.
            after = (_above_module(item) if step == "move" else item.parent) if goes_on else nextitem
            teardown = call_and_report(item, "teardown", log=False, nextitem=after)
            if failover and step == "stay":
                failover.revive()
            failed_teardown = failed_teardown or (teardown if teardown.failed else None)
            if not goes_on:
                break
            self._set_logs_aside(item, number, keep=reports[-1].failed or teardown.failed)
        item.funcargs = {}
        return failed_teardown or teardown

    def _set_logs_aside(self, item: pytest.Item, number: int, *, keep: bool) -> None:
        folder = self._run.log_folder / item.stash[LOG_NAME]
        for name in entries(folder):
            if keep and not _ROUND.fullmatch(name):
                (target := folder / f"round-{number}").mkdir(exist_ok=True)
                with contextlib.suppress(PermissionError):  # Windows does not move a log that a module keeps open.
                    Path(folder, name).rename(target / name)
            elif not _ROUND.fullmatch(name):
                remove(folder / name)

    def _verdict(self, tally: _Tally, quarantine: str | None) -> list[pytest.TestReport]:
        """The reports of the one round that stands for all."""
        rounds = tally.passed + tally.failed
        stopped_early = bool(tally.first_failure) and tally.first_failure[-1].when == "setup"
        is_enough = tally.passed > 0 and 100 * tally.passed >= self._option.threshold * rounds and not stopped_early
        reports = tally.last_pass if is_enough or not tally.failed else tally.first_failure
        last = reports[-1]
        last.arduino_rounds = {  # type: ignore[attr-defined]
            "rounds": rounds,
            "passed": tally.passed,
            "flaky": last.passed and bool(tally.retried or tally.failed),
            "board_faults": tally.board_faults,
            "causes": dict(tally.causes),
            "quarantine": quarantine,
        }
        if last.failed and rounds > 1:
            note = f"{tally.passed} of {rounds} rounds passed, and {self._option.threshold:g}% must."
            last.sections.insert(0, ("Rounds", note))
        if quarantine and last.failed and last.when == "call":  # A build or a board that fails is not the test's doing.
            last.outcome, last.wasxfail = "skipped", f"quarantined: {quarantine}"
            for case in facts_of(last).get("cases", ()):
                case |= (
                    {"result": "IGNORE", "message": f"quarantined: {case['message']}"}
                    if case["result"] == "FAIL"
                    else {}
                )
        return reports
