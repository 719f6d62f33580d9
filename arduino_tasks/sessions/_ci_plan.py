"""`nox -s ci_plan`"""

from __future__ import annotations

import json
import tempfile
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import replace
from pathlib import Path

import yaml

from arduino_tasks.boards import inventory
from arduino_tasks.errors import TasksError, abridged
from arduino_tasks.files import read_record, relative_name
from arduino_tasks.processes import ProcessGroup
from arduino_tasks.project.selection import select
from arduino_tasks.reports import console, github, merging, pipelines
from arduino_tasks.reports.console import say
from arduino_tasks.sessions import _pytest, _reports
from arduino_tasks.sessions._invocation import Invocation
from arduino_tasks.state import ci_plan
from arduino_tasks.state.ci_plan import CiPlan, PlannedTest
from arduino_tasks.text import counted

_COLLECT_SECONDS = 1800.0


def run(call: Invocation) -> bool:
    flags, project = call.flags, call.project
    if flags.merge:
        return _merge(call)
    if flags.service == "gitlab" and not flags.plan:
        raise TasksError("GitLab's jobs read the plan from a file. Name one with --plan.")
    matrix = select(project, call.selection, call.start)
    selected = [cell.id for cell in matrix.wanted]
    tests = [] if matrix.problems else list(_tests(call))
    plan = ci_plan.make(project.matrix().wanted, selected, tests, _runners(call), flags.shards)
    if flags.plan:
        plan.write(call.start / flags.plan)
    if flags.service == "github":
        print(json.dumps(outputs := pipelines.github(plan), indent=2))
        github.set_outputs(outputs)
    else:
        plan_file = relative_name(call.start / flags.plan, project.root)
        print(yaml.safe_dump(pipelines.gitlab(plan, plan_file, project.settings.session_prefix), sort_keys=False))
    for job in plan.missing:
        names = abridged(test for tests in job.tests.values() for test in tests)
        say(f"No runner has the tags {', '.join(job.tags)}. Not run: {names}", style=console.YELLOW, error=True)
    for message in matrix.messages:
        say(f"PROBLEM {message}", style=console.RED, error=True)
    return not matrix.problems and not (plan.missing and flags.strict_boards)


def _runners(call: Invocation) -> list[Collection[str]]:
    """The tags of each kind of runner. Unless the settings say otherwise, there is one, with the listed boards."""
    if call.project.settings.runners:
        return [tags for _, tags in call.project.settings.runners]
    listed = inventory.find(call.project.root, call.path(call.flags.boards))
    return [inventory.runner_tags(listed.boards.values())] if listed else []


def _tests(call: Invocation) -> Iterator[PlannedTest]:
    for run in _pytest.runs(call):
        with tempfile.TemporaryDirectory(prefix="arduino-tasks-") as scratch:
            needs = Path(scratch, "needs.json")
            asking = replace(run, request=replace(run.request, every_profile=True, needs_file=str(needs)))
            with _pytest.command(call, asking, "--collect-only", "-qq") as command:
                done = ProcessGroup().run(command, timeout=_COLLECT_SECONDS, cwd=call.start)
            if done.returncode not in (0, _pytest.NO_TESTS_COLLECTED):
                raise TasksError(f"pytest cannot collect the tests.\n{(done.stdout + done.stderr).strip()[-3000:]}")
            yield from (PlannedTest(run.root, **test) for test in read_record(needs)["tests"])


def _merge(call: Invocation) -> bool:
    _reports.discard_old(call, call.flags.report, call.flags.junit)
    plan_file = call.path(call.flags.plan)
    merged = merging.merge(call.start / call.flags.merge, CiPlan.read(plan_file) if plan_file else None)
    document = merged.document
    _reports.write(call, document, *merged.suites)
    failures = [f"FAILED {cell['id']}" for cell in document["cells"] if cell["status"] == "failed"]
    failures += (f"FAILED {test}" for test in merged.failed_tests)
    failures += (f"PROBLEM {problem['message']}" for problem in document["problems"])
    failures += (f"MISSING: {gap}" for gap in merged.gaps)
    tally = [f"{count} {status}" for status, count in Counter(cell["status"] for cell in document["cells"]).items()]
    tests = counted(len(list(merged.suites.iter("testcase"))), "test result")
    say(*failures, f"Merged {counted(len(document['cells']), 'cell')} ({', '.join(tally) or 'none'}) and {tests}")
    return not failures
