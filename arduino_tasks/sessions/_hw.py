"""`nox -s hw`: runs pytest, whose plugin builds, locks, uploads and tests."""

from __future__ import annotations

import tempfile
from pathlib import Path

from arduino_tasks.processes import run_in_foreground
from arduino_tasks.reports import console, github, hw_results
from arduino_tasks.sessions import _pytest, _reports
from arduino_tasks.sessions._invocation import Invocation
from arduino_tasks.sessions._pytest import NO_TESTS_COLLECTED, PytestRun


def run(call: Invocation) -> bool:
    job = call.job
    _reports.discard_old(call)
    runs = _pytest.runs_of_job(call, job) if job else _pytest.runs(call)
    if job and not runs:
        console.say(f"The job {job.name} runs no test.")
        return True

    statuses = set()
    for pytest_run in runs:
        status = _run_pytest(call, pytest_run)
        statuses.add(status)
        if call.flags.fail_fast and _is_failure(status):
            break
    if statuses != {NO_TESTS_COLLECTED}:
        return statuses - {NO_TESTS_COLLECTED} == {0}

    reason = call.empty_selection_reason
    if reason and runs[0].request.deselected_cells:
        console.say(reason.replace("cell", "test"))
        return True
    _reports.add_to_page(call, problem="No test was selected.")
    return False


def _is_failure(status: int) -> bool:
    """One test root with no test is no failure, as long as another has some."""
    return status not in (0, NO_TESTS_COLLECTED)


def _pytest_flags(call: Invocation) -> list[str]:
    flags = []
    if call.flags.fail_fast:
        flags.append("--exitfirst")
    if call.flags.clean:
        flags.append("--clean")
    if call.flags.job:  # Another job has built the firmware, and this runner was chosen for its boards.
        flags += ["--run-mode=test", "--strict-boards"]
    return flags


def _run_pytest(call: Invocation, pytest_run: PytestRun) -> int:
    with tempfile.TemporaryDirectory(prefix="arduino-tasks-") as scratch:
        results_file = Path(scratch, "results.json")
        if call.flags.html_report:
            pytest_run = pytest_run.with_request(results=str(results_file))
        with _pytest.command(call, pytest_run, *_pytest_flags(call)) as command, github.commands_ignored():
            status = run_in_foreground(command, call.start)
        tests = hw_results.read(results_file)
    problem = None
    if _is_failure(status) and not any(test.status in ("FAILED", "ERROR") for test in tests):
        # pytest failed with no failed test, as after an error in collection. The page must not look green.
        problem = f"pytest ended with status {status}."
    _reports.add_to_page(call, tests=tests, problem=problem)
    return status
