"""Runs work on threads, and keeps the number of busy programs to the number of jobs."""

from __future__ import annotations

import contextlib
import functools
import queue
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


class Slots:
    """Each busy program takes a slot. arduino-cli gives its slot back while it waits for us to compile."""

    def __init__(self, count: int) -> None:
        self.count = count
        self._free = threading.Semaphore(count)

    def taken(self) -> contextlib.AbstractContextManager[object]:
        return self._free

    @contextlib.contextmanager
    def given_back(self) -> Iterator[None]:
        self._free.release()
        try:
            yield
        finally:
            self._free.acquire()


def run_jobs(jobs: Iterable[Callable[[], None]], workers: int, on_abort: Callable[[], None]) -> None:
    """Run jobs in their order, while later ones are still being produced.

    After an error or a Ctrl-C, `on_abort` must stop the running jobs. The error is raised once they have ended.
    """
    waiting: queue.SimpleQueue[Callable[[], None] | None] = queue.SimpleQueue()
    errors: list[BaseException] = []

    def abort(error: BaseException) -> None:
        errors.append(error)
        on_abort()

    def work() -> None:
        while (job := waiting.get()) and not errors:
            try:
                job()
            except BaseException as error:  # noqa: BLE001 - raised again below.
                abort(error)
        waiting.put(None)  # For the next worker.

    threads = [threading.Thread(target=work, name="arduino-tasks build") for _ in range(workers)]
    try:
        for thread in threads:
            thread.start()
        for job in jobs:
            waiting.put(job)
        waiting.put(None)
        for thread in threads:
            while thread.is_alive():
                thread.join(0.5)  # On Windows, Ctrl-C does not end a wait with no limit.
    except BaseException as error:  # noqa: BLE001 - raised again below.
        waiting.put(None)
        abort(error)
        for thread in filter(threading.Thread.is_alive, threads):
            thread.join()
    if errors:
        raise errors[0]


def in_threads(function: Callable[[Item], Result], items: Sequence[Item], workers: int) -> list[Result]:
    """As `map`, with the items begun in their order."""
    if workers <= 1 or len(items) <= 1:
        return list(map(function, items))
    results: dict[int, Result] = {}

    def run(number: int) -> None:
        results[number] = function(items[number])

    jobs = [functools.partial(run, number) for number in range(len(items))]
    run_jobs(jobs, min(workers, len(items)), on_abort=lambda: None)
    return [results[number] for number in range(len(items))]
