"""`nox -s hw`: runs pytest, whose plugin builds, locks, uploads and tests."""

from __future__ import annotations

import tempfile
from dataclasses import replace
from pathlib import Path

from arduino_tasks.files import read_record
from arduino_tasks.processes import run_in_foreground
from arduino_tasks.reports import console, github
from arduino_tasks.sessions import _pytest, _reports
from arduino_tasks.sessions._invocation import Invocation
from arduino_tasks.sessions._pytest import NO_TESTS_COLLECTED, PytestRun


def run(call: Invocation) -> bool:
    flags, job = call.flags, call.job
    _reports.discard_old(call)
    runs = _pytest.runs_of_job(call, job) if job else _pytest.runs(call)
    # For a job, another has built, and this runner was chosen for its boards.
    wanted = {"--exitfirst": flags.fail_fast, "--clean": flags.clean, "--run-mode=test": job, "--strict-boards": job}
    extra = list(filter(wanted.get, wanted))
    statuses = set()
    for each in runs:
        statuses.add(_run_pytest(call, each, extra))
        if flags.fail_fast and statuses - {0, NO_TESTS_COLLECTED}:
            break
    if job and not runs:
        console.say(f"The job {job.name} runs no test.")
        return True
    if statuses == {NO_TESTS_COLLECTED} and call.why_nothing and runs[0].request.left_out:
        console.say(call.why_nothing.replace("cell", "test"))
        return True
    if statuses == {NO_TESTS_COLLECTED}:
        _reports.add_to_page(call, problem="No test was selected.")
    return statuses - {NO_TESTS_COLLECTED} == {0}


def _run_pytest(call: Invocation, run: PytestRun, extra: list[str]) -> int:
    with tempfile.TemporaryDirectory(prefix="arduino-tasks-") as scratch:
        results = Path(scratch, "results.json")
        if call.flags.html_report:
            run = replace(run, request=replace(run.request, results=str(results)))
        with _pytest.command(call, run, *extra) as command, github.commands_ignored():
            status = run_in_foreground(command, call.start)
        tests = read_record(results).get("tests", [])
    # Such as an error of collection. The page must not look green.
    is_unexplained = status not in (0, NO_TESTS_COLLECTED) and not any(
        it["status"] in ("FAILED", "ERROR") for it in tests
    )
    _reports.add_to_page(call, tests=tests, problem=f"pytest ended with status {status}." if is_unexplained else None)
    return status
