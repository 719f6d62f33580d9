"""`nox -s hw`: runs pytest, whose plugin builds, locks, uploads and tests."""

from __future__ import annotations

import contextlib
import itertools
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

from arduino_tasks.errors import TasksError, did_you_mean
from arduino_tasks.files import relative_name
from arduino_tasks.project import test_names, versions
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
        left_out=_left_out(call, names_cells=bool(profiles)),
        plain_tests=not flags.shard or flags.shard[0] == 1,
        platforms=flags.platform,
        libraries=flags.library,
        jobs=flags.jobs,
        warnings=flags.warnings,
        clean_since=call.build_options.clean_since,
    )
    roots = _by_test_root(call, paths)
    if len(roots) > 1:
        _check_names(call)
    statuses = set()
    for root, own_paths in roots.items():
        name = (relative_name(root, project.root).replace("/", "-").strip(".-") or "root") if len(roots) > 1 else None
        statuses.add(_run_pytest(call, replace(request, test_root=str(root), name=name), own_paths))
        if flags.fail_fast and statuses - {0, NO_TESTS_COLLECTED}:
            break
    if statuses == {NO_TESTS_COLLECTED} and call.why_nothing and request.left_out:
        console.say(call.why_nothing.replace("cell", "test"))
        return True
    return statuses - {NO_TESTS_COLLECTED} == {0}


def _run_pytest(call: Invocation, request: Request, paths: list[str]) -> int:
    # Both are named outright: pytest would otherwise take a flag's value for a test path and look there.
    config = pytest_config(Path(str(request.test_root))) or pytest_config(call.project.root)
    places = [f"--rootdir={config.parent}", f"--config-file={config}"] if config else [f"--rootdir={request.test_root}"]
    with tempfile.TemporaryDirectory(prefix="arduino-tasks-") as scratch:
        request.write(file := Path(scratch, "request.json"))
        command = [sys.executable, "-P", "-m", "pytest", f"--arduino-request={file}", *places]
        command += ["--exitfirst"] * call.flags.fail_fast + ["--clean"] * call.flags.clean
        return _run_in_foreground([*command, *paths, *call.pytest_flags], call.start)


def _by_test_root(call: Invocation, paths: list[str]) -> dict[Path, list[str]]:
    """Each root that has tests to run, with the paths that lie in it. With no path, all of it runs."""
    project, known = call.project, call.project.test_roots
    roots: dict[Path, list[str]] = {} if paths else {root: [] for root in known}
    for path in paths:
        place = (call.start / path.partition("::")[0]).resolve()
        above = [it for it in (place, *place.parents) if it.is_relative_to(project.root) and it != project.root]
        home = next((it for it in above if it in known), None) or next(filter(pytest_config, above), None)
        within = [] if home else [root for root in known if root.is_relative_to(place)]
        if len(within) > 1:
            roots |= {root: [str(root)] for root in within}
        else:
            roots.setdefault(home or known[0], []).append(path)
    return roots


def _check_names(call: Invocation) -> None:
    """Each root may lack a profile or a test that another has, so the plugin cannot tell a mistyped one."""
    select(call.project, Selection(profiles=call.flags.profile))
    words = [word for flag in call.pytest_flags for word in flag.split("=", 1)]
    known = test_names.known(call.project)
    for name in test_names.split(value for flag, value in itertools.pairwise(words) if flag == "--tests"):
        if name.partition("[")[0] not in known:
            raise TasksError(f"--tests: there is no test `{name}`.{did_you_mean(name, known)}")


def _pytest_paths(call: Invocation) -> tuple[list[str], list[str]]:
    """The paths as pytest takes them, and the profiles that were named through a cell's id."""
    paths: list[str] = []
    profiles: dict[str, list[str]] = {path: [] for path in call.flags.paths}
    for path in profiles:
        if (call.start / path.partition("::")[0]).exists():
            paths.append(path)
            continue
        matrix = select(call.project, Selection(paths=[path]), call.start)
        sketches = [cell.sketch.id for cell in matrix.cells] + [problem.sketch for problem in matrix.problems]
        paths += (str(call.project.root / sketch) for sketch in sketches)
        profiles[path] += (cell.profile.name for cell in matrix.cells if path.endswith(f":{cell.profile.name}"))
    bare = [path for path, named in profiles.items() if not named]
    if bare and any(profiles.values()) and not call.flags.profile:
        raise TasksError(f"Name a profile for every path or for none: write {bare[0]}:PROFILE.")
    return list(dict.fromkeys(paths)), list(itertools.chain(*profiles.values()))


def _left_out(call: Invocation, *, names_cells: bool) -> list[str]:
    """The cells that the selection takes away. It is `build`'s, so that a shard tests what that shard built."""
    selection = replace(call.selection, platforms=(), libraries=(), for_tests=True)
    if not (selection.exclude or selection.changed or selection.shard or names_cells):
        return []
    with_sketches = [path for path in selection.paths if _selects_sketches(call, path)]
    kept = {cell.id for cell in select(call.project, replace(selection, paths=with_sketches), call.start).cells}
    return [cell.id for cell in call.project.matrix().cells if cell.id not in kept]


def _selects_sketches(call: Invocation, path: str) -> bool:
    try:
        return bool(select(call.project, Selection(paths=[path]), call.start))
    except TasksError:  # It holds only plain tests.
        return False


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
