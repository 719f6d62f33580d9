"""Turns a session's selection into runs of pytest, one for each test root."""

from __future__ import annotations

import contextlib
import itertools
import os
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from arduino_tasks.errors import TasksError, did_you_mean
from arduino_tasks.files import relative_name
from arduino_tasks.project import versions
from arduino_tasks.project.repository import pytest_config
from arduino_tasks.project.selection import Selection, select
from arduino_tasks.sessions._flags import FLAGS
from arduino_tasks.sessions._invocation import Invocation
from arduino_tasks.state import test_names
from arduino_tasks.state.ci_plan import CiJob
from arduino_tasks.state.hw_request import Request

NO_TESTS_COLLECTED = 5


@dataclass(frozen=True)
class PytestRun:
    root: str  # Its test root, from the project's.
    request: Request
    paths: list[str]


def runs(call: Invocation) -> list[PytestRun]:
    flags = call.flags
    for override in versions.parse(flags.platform, flags.library):
        if len(override.versions) > 1:
            raise TasksError(f"hw takes one version of {override.name}. Run it once for each.")
    paths, profiles = _pytest_paths(call)
    request = replace(
        _plain_request(call),
        profiles=list(dict.fromkeys([*flags.profile, *profiles])),
        left_out=_left_out(call, names_cells=bool(profiles)),
        plain_tests=not flags.shard or flags.shard[0] == 1,
        platforms=flags.platform,
        libraries=flags.library,
    )
    roots = _by_test_root(call, paths)
    if len(roots) > 1:
        _check_names(call)
    return _one_for_each(call, request, roots)


def runs_of_job(call: Invocation, job: CiJob) -> list[PytestRun]:
    request = replace(_plain_request(call), every_profile=True)
    roots = {(call.project.root / root).resolve(): _files_of(call, root, tests) for root, tests in job.tests.items()}
    return [
        replace(it, request=replace(it.request, only=job.tests[it.root])) for it in _one_for_each(call, request, roots)
    ]


def _plain_request(call: Invocation) -> Request:
    options = call.build_options
    return Request(
        root=str(call.project.root),
        jobs=options.jobs,
        warnings=options.warnings,
        offline=options.offline,
        verbose=call.flags.verbose,
        clean_since=options.clean_since,
        known_flags=[flag.name for flag in FLAGS if "hw" in flag.sessions],
    )


def _files_of(call: Invocation, root: str, tests: list[str]) -> list[str]:
    rootdir, _ = _configuration(call, call.project.root / root)
    return [str(rootdir / name) for name in dict.fromkeys(test.partition("::")[0] for test in tests)]


def _one_for_each(call: Invocation, request: Request, roots: dict[Path, list[str]]) -> list[PytestRun]:
    made = []
    for root, paths in roots.items():
        shown = relative_name(root, call.project.root)
        name = (shown.replace("/", "-").strip(".-") or "root") if len(roots) > 1 else None
        made.append(PytestRun(shown, replace(request, test_root=str(root), name=name), paths))
    return made


@contextlib.contextmanager
def command(call: Invocation, run: PytestRun, *flags: str) -> Iterator[list[str]]:
    # Both are named outright: pytest would otherwise take a flag's value for a test path and look there.
    rootdir, config = _configuration(call, Path(str(run.request.test_root)))
    places = [f"--rootdir={rootdir}", *([f"--config-file={config}"] if config else [])]
    run = _without_brackets(run, call.start)
    with tempfile.TemporaryDirectory(prefix="arduino-tasks-") as scratch:
        run.request.write(file := Path(scratch, "request.json"))
        pytest = [sys.executable, "-P", "-m", "pytest", f"--arduino-request={file}"]
        yield [*pytest, *places, *flags, *run.paths, *call.pytest_flags]


def _without_brackets(run: PytestRun, start: Path) -> PytestRun:
    """pytest refuses a path with `[` in it. So it gets the folder above, and the plugin narrows that."""
    places = [Path(os.path.normpath(start / it.partition("::")[0])) for it in run.paths]
    names = [relative_name(place, start) for place in places]
    paths = [
        os.path.dirname(name.partition("[")[0]) or "."
        if "[" in name
        else "".join((os.path.join(".", name), *path.partition("::")[1:]))
        for name, path in zip(names, run.paths, strict=True)
    ]
    within = list(map(str, places)) if any("[" in name for name in names) else []
    return replace(run, paths=paths, request=replace(run.request, within=within))


def _configuration(call: Invocation, test_root: Path) -> tuple[Path, Path | None]:
    """pytest's rootdir, and its configuration file."""
    config = pytest_config(test_root) or pytest_config(call.project.root)
    return config.parent if config else test_root, config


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
