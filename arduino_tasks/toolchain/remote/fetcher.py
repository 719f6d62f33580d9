"""Decides which remote libraries one run must fetch."""

from __future__ import annotations

import functools
from collections.abc import Callable

from arduino_tasks.errors import CancelledError, TasksError
from arduino_tasks.log import log
from arduino_tasks.processes import ProcessGroup
from arduino_tasks.project.model import GitLibrary, RemoteLibrary
from arduino_tasks.project.settings import Limit
from arduino_tasks.toolchain.cli import Cli
from arduino_tasks.toolchain.remote import store


class Fetcher:
    def __init__(self, cli: Cli, limit: Limit, report: Callable[[str], None]) -> None:
        self._cli = cli
        self._limit = limit
        self._report = report
        self._tip = functools.cache(self._ask_for_tip)
        self._fetched: set[RemoteLibrary] = set()

    def is_due(self, library: RemoteLibrary) -> bool:
        """Whether it is missing, or follows a branch that has moved. Each branch is asked about once."""
        fetched = store.find(self._cli, library)
        if not fetched:
            return True
        if not fetched.is_branch or self._cli.offline or library in self._fetched:
            return False
        return self._tip(library, fetched.version[:12]) not in (None, fetched.version)

    def fetch(self, library: RemoteLibrary, group: ProcessGroup) -> None:
        """The caller holds the install lock."""
        if not self.is_due(library):  # Another run had the lock first.
            return
        if self._cli.offline:
            raise TasksError(f"Not installed, and --offline is given: library {library}.")
        self._report(f"Fetching library {library}")
        store.fetch(self._cli, library, group, self._limit)
        self._fetched.add(library)

    def _ask_for_tip(self, library: GitLibrary, known_commit: str) -> str | None:
        from arduino_tasks.toolchain.remote import repositories

        try:
            ref = repositories.look_up(library, ProcessGroup(), self._cli.answer_limit)
        except CancelledError:
            raise
        except TasksError as error:
            cause = str(error).partition("\n")[0]
            log.warning("Using commit %s of %s, since we cannot ask for a newer one: %s", known_commit, library, cause)
            return None
        return ref.commit if ref else None
