"""Where tests run: has the last word on a test, and puts all that the recorder needs onto its reports."""

from __future__ import annotations

import contextlib
import itertools
import warnings
from collections import Counter
from collections.abc import Generator
from dataclasses import asdict

import pytest

from arduino_tasks.errors import TasksError, describe, is_the_disks
from arduino_tasks.text import counted, printable
from pytest_arduino_tasks import faults
from pytest_arduino_tasks.attempt import ATTEMPT, Attempt, attempt_of
from pytest_arduino_tasks.choosing.collection import LOG_NAME, asks_for_peers, plan_of
from pytest_arduino_tasks.choosing.combinations import COMBINATION
from pytest_arduino_tasks.facts import Facts
from pytest_arduino_tasks.faults import NoListedBoard, NotForThisSketch
from pytest_arduino_tasks.fixtures import RIG
from pytest_arduino_tasks.output import crashes
from pytest_arduino_tasks.protocols.menu_listing import MenuError
from pytest_arduino_tasks.run import Run

SERIAL_TAIL = 8 * 1024


class CrashWarning(pytest.PytestWarning):
    """A board's output shows a crash."""


class CasesFailed(AssertionError):  # noqa: N818 - named as an assertion is.
    """The test's own code passed, and cases on the board did not."""


class ChecksFailed(AssertionError):  # noqa: N818
    """Checks that did not stop the test have failed."""


def _put_off(attempt: Attempt) -> tuple[list[str], list[str]]:
    """The failed checks, and the failed cases."""
    cases = [f"{dut.label}: {case}" for dut in attempt.duts for case in dut.cases if case.result == "FAIL"]
    return attempt.checks.failures if attempt.checks else [], cases


class Verdicts:
    def __init__(self, run: Run) -> None:
        self._run = run
        self._reported: tuple[BaseException, str] | None = None  # The last setup error, and the test that showed it.

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> Generator[None]:
        __tracebackhide__ = True
        item.stash[ATTEMPT] = Attempt()
        yield

    @pytest.hookimpl(wrapper=True)
    def pytest_pyfunc_call(self, pyfuncitem: pytest.Function) -> Generator[None, object, object]:
        __tracebackhide__ = True
        attempt = attempt_of(pyfuncitem)
        try:
            outcome = yield
        except (pytest.skip.Exception, pytest.xfail.Exception):
            self._raise_what_was_put_off(attempt)  # A later skip does not undo an earlier failure.
            raise
        except Exception as error:
            for failure in attempt.checks.failures if attempt.checks else ():
                error.add_note(f"An earlier check failed: {failure}")
            raise
        self._raise_what_was_put_off(attempt)
        self._check_for_crashes(pyfuncitem)
        session, menu = attempt.ardutest, attempt.menu
        if session and session.history and all(result.status == "skipped" for result in session.history):
            reasons = "; ".join(dict.fromkeys(str(result.skip_reason) for result in session.history))
            pytest.skip(f"every ArduTest case was skipped: {reasons}")
        if menu and menu.has_run and all(case.result == "IGNORE" for case in menu.results):
            pytest.skip("every case was skipped" if menu.results else "no case of this sketch was chosen")
        return outcome

    def _raise_what_was_put_off(self, attempt: Attempt) -> None:
        __tracebackhide__ = True
        checks, cases = (list((Counter(it) - attempt.known_failures).elements()) for it in _put_off(attempt))
        if checks:
            raise ChecksFailed("\n".join((f"{counted(len(checks), 'check')} failed:", *checks, *cases)))
        if cases:
            raise CasesFailed("\n".join(("Unity test failed:", *cases)))

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_teardown(self, item: pytest.Item) -> Generator[None]:
        __tracebackhide__ = True
        attempt = attempt_of(item)
        attempt.known_failures = Counter(itertools.chain(*_put_off(attempt)))
        try:
            yield
        finally:
            if attempt.log:
                attempt.log.write()
        self._raise_what_was_put_off(attempt)  # A fixture may read results after its `yield`.
        self._check_for_crashes(item)  # In what was drained, or after a test that failed anyway.

    def _check_for_crashes(self, item: pytest.Item) -> None:
        __tracebackhide__ = True
        duts = attempt_of(item).duts
        if not duts or (policy := self._run.config.option.crashes or self._run.project.settings.crashes) == "ignore":
            return
        scanned = attempt_of(item).scanned
        lines: list[str] = []
        for dut in duts:
            start, end = scanned.get(dut, dut.serial_log.start), dut.serial_log.end
            found = crashes.find(dut.serial_log, start, end, self._run.project.settings)
            # An unfinished line is looked at again once the rest has come, unless it has already been reported.
            unfinished = dut.serial_log.read(max(start, end - 512), end).rpartition(b"\n")[2]
            scanned[dut] = end if found else end - len(unfinished)
            lines += (f"{dut.label} crashed: {line}" for line in found)
        if lines and policy == "fail":
            pytest.fail("\n".join(lines), pytrace=False)
        if lines:
            warnings.warn_explicit(CrashWarning("\n".join(lines)), None, str(item.path), (item.location[1] or 0) + 1)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        if self._run.has_sketches and call.when == "setup":
            combination = item.stash.get(COMBINATION, None)
            if combination and "arduino.logs" not in dict(item.user_properties):
                profiles = [
                    ("primary", combination.primary),
                    *((f"peer.{n}", it) for n, it in combination.peers.items()),
                ]
                item.user_properties += [(f"arduino.{role}", name) for role, name in profiles if name]
                item.user_properties.append(("arduino.logs", item.stash[LOG_NAME]))
        report = yield
        error = call.excinfo.value if call.excinfo else None
        if report.failed and error:
            self._shorten(report, error, call.when)
        if self._run.has_sketches:
            facts = self._facts(item, report, error)
            report.arduino = facts  # type: ignore[attr-defined]
            if report.failed and not ("menu" in facts and facts.get("only_cases_failed")):  # Each case shows its own.
                report.sections += [(f"Captured serial {name}", text) for name, text in facts["serial"].items()]
        return report

    def _shorten(self, report: pytest.TestReport, error: BaseException, when: str) -> None:
        """Our own errors need no traceback, and a module's error is shown in full only once."""
        if isinstance(error, CasesFailed | ChecksFailed | MenuError) or (
            (isinstance(error, TasksError) or is_the_disks(error)) and when != "call"
        ):
            report.longrepr = printable(describe(error))
            if self._reported and self._reported[0] is error and "\n" in report.longrepr:
                report.longrepr = f"{report.longrepr.splitlines()[0]} (shown for {self._reported[1]})"
            else:
                self._reported = error, report.nodeid

    def _facts(self, item: pytest.Item, report: pytest.TestReport, error: BaseException | None) -> Facts:
        module = item.getparent(pytest.Module)
        rig = module.stash.get(RIG, None) if module else None
        combination, duts = item.stash.get(COMBINATION, None), attempt_of(item).duts
        facts: Facts = {
            "dir": item.stash.get(LOG_NAME, item.name),
            "app_path": str(item.path.parent) if combination else None,
            "profile": combination.primary if combination else None,
            "peers": dict(combination.peers) if combination else {},
            "serial": {},
        }
        if rig:
            facts["built"] = [board.app.cell.id for board in rig.boards if board.app.is_built]
            facts["sketch"] = rig.primary.app.cell.sketch.id
            facts["uploaded"] = rig.primary.is_uploaded
            facts["profile"] = rig.primary.app.profile
            facts["boards"] = {board.label: board.location.name for board in rig.boards if board.location.name}
            at_fault = (
                it for it in rig.boards if it.location.listed and it.label == getattr(error, "board_label", None)
            )
            facts["culprit"] = next((board.location.name for board in at_fault), None) if report.failed else None
            if asks_for_peers(item):
                facts["peers"] |= {name: board.app.profile for name, board in rig.peers.items()}
        plan = plan_of(item)
        cause = error.__cause__ if error else None
        facts["unfit"] = isinstance(cause, NotForThisSketch | NoListedBoard) or bool(plan and plan.skip)
        if isinstance(cause, NoListedBoard):
            facts["lack"] = str(cause)
        if report.failed and error:
            facts["fault"] = faults.blame(error)
            facts["only_cases_failed"] = isinstance(error, CasesFailed)
        if report.failed or report.when == "call":
            with contextlib.suppress(OSError):  # A test may delete its logs.
                facts["serial"] = {
                    it.label: printable(tail) for it in duts if (tail := it.serial_log.tail(SERIAL_TAIL))
                }
            facts["cases"] = [asdict(case) for dut in duts for case in dut.cases]
            if (menu := attempt_of(item).menu) and menu.has_run and report.when == "call":
                facts["menu"] = {"vocabulary": menu.vocabulary, "matched": menu.matched}
        return facts
