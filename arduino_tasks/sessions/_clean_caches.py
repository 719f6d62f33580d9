"""`nox -s clean_caches`"""

from __future__ import annotations

import contextlib
from collections.abc import Iterable
from pathlib import Path

from arduino_tasks.builds import cleaning
from arduino_tasks.builds.cache import Cache
from arduino_tasks.files import disk_usage
from arduino_tasks.reports.console import say
from arduino_tasks.reports.text import size, table
from arduino_tasks.sessions._invocation import Invocation
from arduino_tasks.toolchain import installs
from arduino_tasks.toolchain.cli import Cli
from arduino_tasks.toolchain.processes import Family


def run(call: Invocation) -> bool:
    flags, project, cache = call.flags, call.project, Cache()
    with contextlib.ExitStack() as stack:
        if not flags.dry_run:
            stack.enter_context(cache.in_use(alone=True, on_wait=lambda: say("Waiting for running builds to finish")))
        scopes: dict[str, Iterable[Path]] = {"build output": cleaning.build_output(project)}
        if flags.results or flags.all:
            scopes["test results"] = cleaning.test_results(project)
        if flags.cache or flags.downloads or flags.installs or flags.all:
            cli = Cli.find(cache.folder / "cli", ask_again=True)
            if not flags.dry_run:
                stack.enter_context(installs.lock(cli, Family(), say))
            if flags.cache or flags.all:
                scopes["compile caches"] = cleaning.compile_caches(cache, cli)
            if flags.downloads or flags.all:
                scopes["downloads"] = cleaning.downloads(cli)
            if flags.installs or flags.all:
                scopes["profile installs"] = cleaning.profile_installs(cli)
        rows = [(scope, size(_clean(call, list(paths)))) for scope, paths in scopes.items()]
        if "test results" in scopes and not flags.dry_run:
            cleaning.forget_test_results(project)
    say(*table([("scope", "would free" if flags.dry_run else "freed"), *rows], right=(1,)))
    return True


def _clean(call: Invocation, paths: list[Path]) -> int:
    freed = sum(map(disk_usage, paths))
    if not call.flags.dry_run:
        cleaning.delete(paths, tidy_below=call.project.root)
    elif paths:
        say(*(f"Would remove {path}" for path in paths))
    return freed
