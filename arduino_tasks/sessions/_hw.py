"""`nox -s hw`: runs pytest, whose plugin builds, locks, uploads and tests."""

from __future__ import annotations

import tempfile
from dataclasses import dataclass, field
from pathlib import Path

from arduino_tasks.processes import run_in_foreground
from arduino_tasks.reports import console, github, hw_results
from arduino_tasks.reports.coverage import Measured
from arduino_tasks.reports.hw_results import HwResults
from arduino_tasks.reports.ledger import Ledger
from arduino_tasks.sessions import _no_hardware, _pytest, _reports
from arduino_tasks.sessions._invocation import Invocation
from arduino_tasks.sessions._pytest import NO_TESTS_COLLECTED, PytestRun
from arduino_tasks.state import content
from arduino_tasks.state.ci_plan import CiJob, CiPlan

_NO_TEST = (
    "No test was selected. A test is a file test_*.py beside a sketch, or a sketch with AUnit or Unity cases. "
    "To choose among a sketch's cases, use --cases."
)


@dataclass
class _Outcome:
    """Of the runs of pytest for all test roots."""

    ledger: Ledger = field(default_factory=Ledger)
    measured: Measured = field(default_factory=Measured)
    found_tests: bool = False
    builds_only: bool = False


def run(call: Invocation) -> bool:
    job = call.job
    _reports.discard_old(call)
    runs = _runs_of_job(call, job) if job else _pytest.runs(call)
    if job and not runs:
        console.say(f"The job {job.name} runs no test.")
        return True
    if call.flags.no_hardware or (job and job.simulated):
        runs = [run.with_request(no_hardware=True, every_profile=True) for run in runs]

    outcome = _Outcome()
    for pytest_run in runs:
        status, results = _run_pytest(call, pytest_run)
        _account_for(call, status, results, outcome)
        if call.flags.fail_fast and not outcome.ledger.is_green:
            break
    if not outcome.found_tests and _nothing_has_changed(call, runs[0]):
        return True
    return _verdict(call, outcome)


def _verdict(call: Invocation, outcome: _Outcome) -> bool:
    ledger = outcome.ledger
    may_test_nothing = call.flags.no_hardware and not outcome.builds_only
    if not outcome.found_tests and (not may_test_nothing or _no_hardware.may_select_tests(call)):
        if ledger.is_green:
            console.say(_NO_TEST, style=console.RED, error=True)
        _reports.add_to_page(call, problem="No test was selected.")
        return False
    _report_measured(call, outcome.measured, ledger)
    if may_test_nothing:
        return _no_hardware.conclude(ledger)
    if ledger.is_green and not outcome.builds_only and (problem := ledger.why_no_board_test_ran()):
        console.say(problem, style=console.RED, error=True)
        _reports.add_to_page(call, problem=problem)
        return False
    return ledger.is_green


def _runs_of_job(call: Invocation, job: CiJob) -> list[PytestRun]:
    """Each stamps its JUnit file, so that the merge knows where it belongs."""
    plan = CiPlan.read(call.start / call.flags.plan)
    checkout = content.of(call.project)
    stamped = []
    for run in _pytest.runs_of_job(call, job):
        stamped.append(run.with_request(job=job.name, plan=plan.id, content=checkout, root_name=run.root))
    return stamped


def _account_for(call: Invocation, status: int, results: HwResults, outcome: _Outcome) -> None:
    of_run = Ledger()
    of_run.add_tests(results.tests)
    of_run.problems += results.problems
    # One test root with no test is no failure, as long as another has some.
    if of_run.is_green and status not in (0, NO_TESTS_COLLECTED):  # As after an error in collection.
        of_run.problems.append(f"pytest ended with status {status}.")
    _reports.add_to_page(call, tests=results.tests, problem="\n".join(of_run.problems))
    outcome.ledger.entries += of_run.entries
    outcome.ledger.problems += of_run.problems
    outcome.measured.add(results.measured)
    outcome.found_tests |= status != NO_TESTS_COLLECTED
    outcome.builds_only |= results.builds_only


def _report_measured(call: Invocation, measured: Measured, ledger: Ledger) -> None:
    measured.write_lcov()
    if lines := measured.terminal_lines():
        console.say("", *lines)
    for problem in measured.problems:
        console.say(problem, style=console.RED, error=True)
    _reports.add_to_page(call, measured=measured, problem="\n".join(measured.problems))
    ledger.problems += measured.problems


def _nothing_has_changed(call: Invocation, first_run: PytestRun) -> bool:
    reason = call.empty_selection_reason
    if reason and first_run.request.deselected_cells:
        console.say(reason.replace("cell", "test"))
        return True
    return False


def _pytest_flags(call: Invocation) -> list[str]:
    """Ours have their long names, since the suite may have taken the short ones."""
    flags = []
    if call.flags.fail_fast:
        flags.append("--exitfirst")
    if call.flags.clean:
        flags.append("--arduino-clean")
    if job := call.job:  # Another job has built the firmware.
        flags.append("--arduino-run-mode=test")
        if not job.simulated:  # This runner was chosen for its boards.
            flags.append("--arduino-strict-boards")
    if call.flags.coverage:
        flags.append(f"--arduino-coverage={call.flags.coverage}")
    if call.flags.coverage_minimum:
        flags.append(f"--arduino-coverage-minimum={call.flags.coverage_minimum}")
    if call.flags.sanitize:
        flags.append("--arduino-sanitize")
    if call.flags.gdb:
        flags.append("--arduino-gdb")
    return flags


def _run_pytest(call: Invocation, pytest_run: PytestRun) -> tuple[int, HwResults]:
    with tempfile.TemporaryDirectory(prefix="arduino-tasks-") as scratch:
        results_file = Path(scratch, "results.json")
        pytest_run = pytest_run.with_request(results=str(results_file))
        with _pytest.command(call, pytest_run, *_pytest_flags(call)) as command, github.commands_ignored():
            status = run_in_foreground(command, call.start)
        return status, hw_results.read(results_file)
