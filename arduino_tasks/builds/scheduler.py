"""Runs jobs on worker threads. A job that would fill a pool goes first, and those that need the pool wait for it."""

from __future__ import annotations

import threading
from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass


@dataclass(frozen=True)
class Job:
    run: Callable[[bool], bool]  # Is told whether others wait for it. Says whether it filled its pools.
    pools: frozenset[str] = frozenset()


class Scheduler:
    def __init__(self, workers: int, on_abort: Callable[[], None], *, in_order: bool = False) -> None:
        """`in_order` keeps the order of arrival, for a caller that waits for the first results."""
        self._workers = workers
        self._on_abort = on_abort
        self._in_order = in_order
        self._changed = threading.Condition()
        self._queues: dict[frozenset[str], deque[tuple[int, Job]]] = {}  # Jobs that need the same pools, in order.
        self._filling: set[str] = set()
        self._filled: set[str] = set()
        self._more_to_come = True
        self._error: BaseException | None = None

    def run(self, jobs: Iterable[Job]) -> None:
        """Work starts while `jobs` is still being produced."""
        threads = [threading.Thread(target=self._work, name="arduino-tasks build") for _ in range(self._workers)]
        try:
            for thread in threads:
                thread.start()
            for number, job in enumerate(jobs):
                with self._changed:
                    self._queues.setdefault(job.pools, deque()).append((number, job))
                    self._changed.notify()
            self._close()
            for thread in threads:
                while thread.is_alive():
                    thread.join(0.5)  # On Windows, Ctrl-C does not end a wait with no limit.
        except BaseException as error:  # noqa: BLE001 - raised again below.
            self._abort(error)
            for thread in filter(threading.Thread.is_alive, threads):
                thread.join()
        if self._error:
            raise self._error

    def _close(self) -> None:
        with self._changed:
            self._more_to_come = False
            self._changed.notify_all()

    def _abort(self, error: BaseException) -> None:
        self._error = self._error or error
        self._close()
        self._on_abort()

    def _work(self) -> None:
        while taken := self._take():
            job, claimed = taken
            filled = False
            try:
                filled = job.run(bool(claimed))
            except BaseException as error:  # noqa: BLE001 - `run` raises it again.
                self._abort(error)
            with self._changed:
                self._filling -= claimed
                if filled:
                    self._filled |= claimed
                self._changed.notify_all()

    def _take(self) -> tuple[Job, frozenset[str]] | None:
        with self._changed:
            while not self._error and (self._queues or self._more_to_come):
                if free := [pools for pools in self._queues if pools.isdisjoint(self._filling)]:
                    pools = min(free, key=lambda it: (self._in_order or it <= self._filled, self._queues[it][0][0]))
                    _, job = self._queues[pools].popleft()
                    if not self._queues[pools]:
                        del self._queues[pools]
                    claimed = pools - self._filled
                    self._filling |= claimed
                    return job, claimed
                self._changed.wait()
        return None
