"""Registers a session with nox, and is the one place where our errors become nox's."""

from __future__ import annotations

import contextlib
import functools
import importlib
import time
from pathlib import Path
from typing import Any

import nox

from arduino_tasks.errors import TasksError, describe
from arduino_tasks.project import settings

SUMMARIES = {
    "boards": "Show the listed boards, add those that are plugged in, or hold one.",
    "build": "Compile every sketch with every profile, in parallel.",
    "cell": "Compile one sketch with one profile.",
    "ci_plan": "Print the jobs for GitHub Actions or GitLab, or merge their reports.",
    "clean_caches": "Remove build output and, on request, test results and caches.",
    "doctor": "Check the toolchain, the pins, the ports and the disk, and say how to fix what is wrong.",
    "hw": "Build, then test on boards. Other arguments go to pytest.",
    "init": "Write the files that a repository needs to start. It overwrites nothing.",
    "matrix": "List the cells: each sketch with each of its profiles.",
    "pins": "List, check or change the versions of platforms and libraries.",
    "sizes": "Show flash, RAM and warnings, compare them with other versions, and check budgets.",
    "update_index": "Refresh arduino-cli's package and library indexes.",
}
LOADED_AT = time.time()  # `--clean` counts from here, so that `build` and `hw` in one run compile once.

_registered: dict[str, str] = {}  # Our names, by the names that nox knows.


def register(name: str) -> object:
    root = Path.cwd()  # nox changes to the noxfile's folder before it loads the file.

    def session_function(session: nox.Session, **parameters: Any) -> None:
        from arduino_tasks.log import logging_to
        from arduino_tasks.reports import console
        from arduino_tasks.sessions._invocation import Invocation

        call = None
        try:
            call = Invocation.of(session, name, root, _selected(session) | {name})
            if not call:
                return
            with logging_to(functools.partial(console.say, error=True), verbose=call.flags.verbose):
                succeeded = importlib.import_module(f"arduino_tasks.sessions._{name}").run(call, **parameters)
            if not succeeded:
                session.error()
        except (TasksError, OSError) as error:
            console.say(describe(error), style=console.RED, error=True)
            if call and call.flags.html_report:
                from arduino_tasks.sessions._reports import add_to_page

                with contextlib.suppress(OSError):  # The page itself may be what could not be written.
                    add_to_page(call, problem=describe(error))
            session.error()
        except Exception as error:
            # Python 3.11 wraps a Ctrl-C that comes while a class is made, and nox would go on to the next session.
            if isinstance(error.__cause__, KeyboardInterrupt):
                raise error.__cause__ from None
            raise

    session_function.__doc__ = SUMMARIES[name]
    function: Any = session_function
    if name == "cell":
        from arduino_tasks.sessions._cell import parameters

        function = nox.parametrize("cell_id", parameters(root))(function)
    full_name = _prefix(root) + name
    _registered[full_name] = name
    options: dict[str, Any] = {"default": name == "build", "allow_parallel": name == "cell"}
    return nox.session(name=full_name, python=False, **options)(function)


def _prefix(root: Path) -> str:
    """A mistake in the settings is reported when a session runs. It must not break the user's other sessions."""
    try:
        prefix = settings.tool_tables(root)["arduino-tasks"]["session-prefix"]
    except (TasksError, KeyError, TypeError):
        return ""
    return prefix if isinstance(prefix, str) else ""


def _selected(session: nox.Session) -> set[str]:
    """Which of our sessions this run of nox includes. nox has no public way to ask."""
    if getattr(session._runner.global_config, "parallel_worker", False):
        return set(_registered.values())  # Under -j each session has a process, which knows nothing of the others.
    manifest = session._runner.manifest
    runners = (*manifest._consumed, *manifest._queue)
    return {_registered[runner.name] for runner in runners if runner.name in _registered}
