"""`nox -s hw`: runs pytest, whose plugin builds, locks, uploads and tests."""

from __future__ import annotations

import contextlib
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

from arduino_tasks.errors import TasksError
from arduino_tasks.project import versions
from arduino_tasks.project.repository import pytest_config
from arduino_tasks.project.request import Request
from arduino_tasks.project.selection import Selection, select
from arduino_tasks.reports import console
from arduino_tasks.sessions._invocation import Invocation
from arduino_tasks.toolchain.processes import Family

NO_TESTS_COLLECTED = 5


def run(call: Invocation) -> bool:
    flags, project = call.flags, call.project
    for override in versions.parse(flags.platform, flags.library):
        if len(override.versions) > 1:
            raise TasksError(f"hw takes one version of {override.name}. Run it once for each.")
    paths, profiles = _pytest_paths(call)
    request = Request(
        root=str(project.root),
        profiles=list(dict.fromkeys([*flags.profile, *profiles])),
        left_out=_left_out(call),
        plain_tests=not flags.shard or flags.shard[0] == 1,
        platforms=flags.platform,
        libraries=flags.library,
        jobs=flags.jobs,
        warnings=flags.warnings,
        clean_since=call.build_options.clean_since,
    )
    # Both are named outright: pytest would otherwise take a flag's value for a test path and look there.
    config = pytest_config(project.test_root) or pytest_config(project.root)
    with tempfile.TemporaryDirectory(prefix="arduino-tasks-") as scratch:
        request.write(file := Path(scratch, "request.json"))
        command = [sys.executable, "-m", "pytest", f"--arduino-request={file}"]
        command += (
            [f"--rootdir={config.parent}", f"--config-file={config}"] if config else [f"--rootdir={project.test_root}"]
        )
        command += ["--exitfirst"] * flags.fail_fast + ["--clean"] * flags.clean
        status = _run_in_foreground([*command, *paths, *call.pytest_flags], call.start)
    if status == NO_TESTS_COLLECTED and call.why_nothing and request.left_out:
        console.say(call.why_nothing.replace("cell", "test"))
        return True
    return status == 0


def _pytest_paths(call: Invocation) -> tuple[list[str], list[str]]:
    """The paths as pytest takes them, and the profiles that were named through a cell's id."""
    paths: list[str] = []
    profiles: list[str] = []
    for path in call.flags.paths:
        if (call.start / path.partition("::")[0]).exists():
            paths.append(path)
            continue
        matrix = select(call.project, Selection(paths=[path]), call.start)
        sketches = [cell.sketch.id for cell in matrix.cells] + [problem.sketch for problem in matrix.problems]
        paths += (str(call.project.root / sketch) for sketch in dict.fromkeys(sketches))
        profiles += (cell.profile.name for cell in matrix.cells if path.endswith(f":{cell.profile.name}"))
    return paths, profiles


def _left_out(call: Invocation) -> list[str]:
    """The cells that `--exclude`, `--changed` and `--shard` take away."""
    selection = replace(call.selection, paths=(), platforms=(), libraries=(), for_tests=True)
    if not (selection.exclude or selection.changed or selection.shard):
        return []
    kept = {cell.id for cell in select(call.project, replace(selection, profiles=()), call.start).cells}
    return [cell.id for cell in call.project.matrix().cells if cell.id not in kept]


def _run_in_foreground(command: list[str], folder: Path) -> int:
    family = Family()
    with family.start(command, cwd=folder, detached=False) as pytest:
        try:
            return pytest.wait()
        except KeyboardInterrupt:
            # From a terminal pytest got the same Ctrl-C, and is now letting go of its boards.
            with contextlib.suppress(KeyboardInterrupt):
                family.stop(patience=3)
            raise
        finally:
            family.stop()
