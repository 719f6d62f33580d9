"""`nox -s clean_caches`"""

from __future__ import annotations

import contextlib
import shutil
import sys
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from arduino_tasks.builds.cache import Cache
from arduino_tasks.errors import TasksError
from arduino_tasks.files import disk_usage
from arduino_tasks.processes import ProcessGroup
from arduino_tasks.reports.console import say
from arduino_tasks.sessions._invocation import Invocation
from arduino_tasks.state import project_state
from arduino_tasks.text import size, table
from arduino_tasks.toolchain import installs
from arduino_tasks.toolchain.cli import Cli
from arduino_tasks.upkeep import cleaning, unused

_MOST_LISTED = 200


@dataclass(frozen=True)
class _Scope:
    label: str
    flag: str
    is_chosen: bool
    paths: Iterable[Path]
    keeps_folders_whole: bool = False


def run(call: Invocation) -> bool:
    flags, cache = call.flags, Cache()
    needs_cli = flags.all or flags.cache or flags.downloads or flags.installs or flags.unused
    cli = call.cli(ask_again=needs_cli) if needs_cli or shutil.which("arduino-cli") else None
    # Asked before any lock is taken, so that a question left open holds up no build.
    confirmed = _confirmed_unused(call, cli) if cli and flags.unused and not (flags.all or flags.installs) else []
    rows = [("scope", "flag", "held", "would free" if flags.dry_run else "freed")]
    results = flags.all or flags.results
    with contextlib.ExitStack() as stack:
        if results and not (results := stack.enter_context(cleaning.results_if_unused(call.project.root))):
            say("Tests are running in this project, so its test results stay.")
        if not flags.dry_run:
            stack.enter_context(cache.in_use(alone=True))
            if cli and needs_cli:
                stack.enter_context(installs.lock(cli, ProcessGroup()))
        for scope in _scopes(call, cache, cli, confirmed, results=results):
            sizes = {path: disk_usage(path) for path in scope.paths}
            going = _old_enough(call, sizes, by_folder=scope.keeps_folders_whole) if scope.is_chosen else []
            _remove(call, going)
            rows.append((scope.label, scope.flag, size(sum(sizes.values())), size(sum(sizes[it] for it in going))))
        if results and not (flags.dry_run or flags.older_than):
            cleaning.forget_test_results(call.project)
    say(*table(rows, right=(2, 3)))
    return True


def _scopes(
    call: Invocation, cache: Cache, cli: Cli | None, confirmed: list[Path], *, results: bool
) -> Iterator[_Scope]:
    flags, project = call.flags, call.project
    only_unused = flags.unused and not (flags.all or flags.results or flags.cache or flags.downloads or flags.installs)
    yield _Scope("build output", "", not only_unused, cleaning.build_output(project), keeps_folders_whole=True)
    yield _Scope("test results", "--results", results, cleaning.test_results(project))
    if not cli:
        return
    yield _Scope("compile caches", "--cache", flags.all or flags.cache, cleaning.compile_caches(cache, cli))
    yield _Scope("downloads", "--downloads", flags.all or flags.downloads, cleaning.downloads(cli))
    yield _Scope("profile installs", "--installs", flags.all or flags.installs, cleaning.profile_installs(cli))
    if confirmed:  # A project may have pinned one while the question was open.
        yield _Scope("  of those, unused", "--unused", True, [it for it in _unused(call, cli) if it in confirmed])


def _old_enough(call: Invocation, paths: Iterable[Path], *, by_folder: bool = False) -> list[Path]:
    """`by_folder` keeps a firmware folder whole."""
    if not call.flags.older_than:
        return list(paths)
    limit = time.time() - call.flags.older_than
    return [path for path in paths if cleaning.last_touched(path.parent if by_folder else path) < limit]


def _unused(call: Invocation, cli: Cli) -> list[Path]:
    return _old_enough(call, unused.unpinned_installs(cli, project_state.known_projects(call.project.root)))


def _confirmed_unused(call: Invocation, cli: Cli) -> list[Path]:
    paths = _unused(call, cli)
    say("Projects whose pins are kept:", *(f"  {root}" for root in project_state.known_projects(call.project.root)))
    if not paths:
        return []
    say("Pinned by none of them:", *table([(" ", size(disk_usage(path)), path.name) for path in paths], right=(1,)))
    if call.flags.yes or call.flags.dry_run:
        return paths
    question = "A project that was built with plain arduino-cli would download them again."
    with contextlib.suppress(EOFError):
        if sys.stdin.isatty() and input(f"{question} Remove them? [y/N] ").strip().lower() in ("y", "yes"):
            return paths
    raise TasksError(f"Nothing was removed. {question} Pass --yes to remove them.")


def _remove(call: Invocation, paths: list[Path]) -> None:
    if not call.flags.dry_run:
        cleaning.delete(paths, tidy_below=call.project.root)
        return
    for path in paths[:_MOST_LISTED]:
        say(f"Would remove {path}")
    if len(paths) > _MOST_LISTED:
        say(f"... and {len(paths) - _MOST_LISTED} more")
