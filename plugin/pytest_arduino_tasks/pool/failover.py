"""Decides, after a board's fault, whether a test runs again and where.

A board that cannot be flashed is set aside by `RoleBoard.upload`. One that goes silent or vanishes may only be running
bad firmware, so it is set aside only once another board has answered with the same.
"""

from __future__ import annotations

from collections import Counter
from typing import Literal

from arduino_tasks.boards.pool import STRIKES, Pool
from pytest_arduino_tasks.choosing.combinations import Seating
from pytest_arduino_tasks.facts import Facts

MOST_SUSPECTS = 2  # If so many boards fail alike, it is the test's doing.


class Failover:
    """For one test."""

    def __init__(self, pool: Pool, seating: Seating) -> None:
        self._pool = pool
        self._seating = seating
        self._strikes: Counter[str] = Counter()
        self._suspects: dict[str, str] = {}
        self._culprit = ""

    def step_after(self, facts: Facts, cause: str, *, ran: bool) -> Literal["stay", "move"] | None:
        """None if this round's result stands. `ran` says that it got as far as the test's body."""
        pool, culprit = self._pool, facts.get("culprit")
        if not culprit:
            for name, its_cause in self._suspects.items() if ran else ():
                pool.health.set_aside(name, its_cause)
            self.close()
            return None
        if culprit not in pool.health.aside:
            self._strikes[culprit] += 1
            if self._strikes[culprit] < STRIKES:
                self._culprit = culprit
                return "stay"
            self._suspects[culprit] = cause
            pool.avoided.add(culprit)
        return "move" if len(self._suspects) < MOST_SUSPECTS and pool.open_sets(self._seating.sets) else None

    def revive(self) -> None:
        """Between the two tries on one board, with its port closed."""
        self._pool.power_cycle(self._pool.inventory.boards[self._culprit])

    def close(self) -> None:
        self._strikes.clear()
        self._suspects.clear()
        self._pool.avoided.clear()
