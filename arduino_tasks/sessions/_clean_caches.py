"""`nox -s clean_caches`"""

from __future__ import annotations

import contextlib
import shutil
import sys
import time
from collections.abc import Iterable
from pathlib import Path

from arduino_tasks.builds.cache import Cache
from arduino_tasks.errors import TasksError
from arduino_tasks.files import disk_usage
from arduino_tasks.reports.console import say
from arduino_tasks.reports.text import size, table
from arduino_tasks.sessions._invocation import Invocation
from arduino_tasks.toolchain import installs
from arduino_tasks.toolchain.cli import Cli
from arduino_tasks.toolchain.processes import Family
from arduino_tasks.upkeep import cleaning, unused

_FLAGS = {
    "test results": "results",
    "compile caches": "cache",
    "downloads": "downloads",
    "profile installs": "installs",
}


def run(call: Invocation) -> bool:
    flags, project, cache = call.flags, call.project, Cache()
    chosen = {scope for scope, flag in _FLAGS.items() if flags.all or getattr(flags, flag)}
    needs_cli = bool(chosen - {"test results"}) or flags.unused
    cli = call.cli(ask_again=needs_cli) if needs_cli or shutil.which("arduino-cli") else None
    # Asked before any lock is taken, so that a question left open holds up no build.
    confirmed = _confirmed_unused(call, cli) if cli and flags.unused and "profile installs" not in chosen else []
    if chosen or not flags.unused:
        chosen.add("build output")
    with contextlib.ExitStack() as stack:
        if not flags.dry_run:
            stack.enter_context(cache.in_use(alone=True, on_wait=lambda: say("Waiting for running builds to finish")))
            if cli and needs_cli:
                stack.enter_context(installs.lock(cli, Family(), say))
        scopes = {"build output": cleaning.build_output(project), "test results": cleaning.test_results(project)}
        if cli:
            scopes["compile caches"] = cleaning.compile_caches(cache, cli)
            scopes["downloads"] = cleaning.downloads(cli)
            scopes["profile installs"] = iter(cleaning.profile_installs(cli))
        rows = [("scope", "flag", "held", "would free" if flags.dry_run else "freed")]
        for scope, found in scopes.items():
            sizes = {path: disk_usage(path) for path in found}
            going = _old_enough(call, sizes, by_folder=scope == "build output") if scope in chosen else []
            if cli and confirmed and scope == "profile installs":
                going = [path for path in _unused(call, cli) if path in confirmed]
            _remove(call, going)
            flag = f"--{_FLAGS[scope]}" if scope in _FLAGS else ""
            rows.append((scope, flag, size(sum(sizes.values())), size(sum(map(sizes.__getitem__, going)))))
        if "test results" in chosen and not (flags.dry_run or flags.older_than):
            cleaning.forget_test_results(project)
    say(*table(rows, right=(2, 3)))
    return True


def _old_enough(call: Invocation, paths: Iterable[Path], *, by_folder: bool = False) -> list[Path]:
    """`by_folder` keeps a firmware folder whole."""
    if not call.flags.older_than:
        return list(paths)
    limit = time.time() - call.flags.older_than
    return [path for path in paths if cleaning.last_touched(path.parent if by_folder else path) < limit]


def _unused(call: Invocation, cli: Cli) -> list[Path]:
    return _old_enough(call, unused.unpinned_installs(cli, unused.known_projects(call.project.root)))


def _confirmed_unused(call: Invocation, cli: Cli) -> list[Path]:
    paths = _unused(call, cli)
    say("Projects whose pins are kept:", *(f"  {root}" for root in unused.known_projects(call.project.root)))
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
    elif paths:
        say(
            *(f"Would remove {path}" for path in paths[:200]),
            *[f"... and {len(paths) - 200} more"] * (len(paths) > 200),
        )
