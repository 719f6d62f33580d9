"""`nox -s hw`: runs pytest, whose plugin builds, locks, uploads and tests."""

from __future__ import annotations

from arduino_tasks.reports import console, github
from arduino_tasks.sessions import _pytest
from arduino_tasks.sessions._invocation import Invocation
from arduino_tasks.sessions._pytest import NO_TESTS_COLLECTED
from arduino_tasks.toolchain.processes import run_in_foreground


def run(call: Invocation) -> bool:
    flags, job = call.flags, call.job
    runs = _pytest.runs_of_job(call, job) if job else _pytest.runs(call)
    extra = ["--exitfirst"] * flags.fail_fast + ["--clean"] * flags.clean
    extra += ["--run-mode=test", "--strict-boards"] * bool(job)  # Another job has built, and this runner was chosen.
    statuses = set()
    for each in runs:
        with _pytest.command(call, each, *extra) as command, github.commands_ignored():
            statuses.add(run_in_foreground(command, call.start))
        if flags.fail_fast and statuses - {0, NO_TESTS_COLLECTED}:
            break
    if job and not runs:
        console.say(f"The job {job.name} runs no test.")
        return True
    if statuses == {NO_TESTS_COLLECTED} and call.why_nothing and runs[0].request.left_out:
        console.say(call.why_nothing.replace("cell", "test"))
        return True
    return statuses - {NO_TESTS_COLLECTED} == {0}
