"""All that is known of one test, gathered from its reports."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, cast

import pytest

from pytest_arduino_tasks.facts import Facts, facts_of

STATUSES = ("ERROR", "INCOMPLETE", "FAILED", "XPASSED", "PASSED", "XFAILED", "SKIPPED")  # The worst first.
MOST_FAILURE_TEXT = 32 * 1024


@dataclass
class Record:
    nodeid: str
    facts: Facts = field(default_factory=Facts)
    phases: dict[str, dict[str, Any]] = field(default_factory=dict)
    statuses: set[str] = field(default_factory=set)
    rounds: dict[str, Any] | None = None
    failure: str = ""
    message: str | None = None

    def add(self, report: pytest.TestReport) -> None:
        if report.when == "setup":  # A test that is run again starts afresh.
            self.phases, self.statuses, self.failure, self.message = {}, set(), "", None
        self.facts |= cast("Facts", {key: it for key, it in facts_of(report).items() if it or key not in self.facts})
        self.phases[report.when] = {
            "outcome": report.outcome,
            "duration": round(report.duration, 6),
            "start": report.start,
        }
        self.rounds = getattr(report, "arduino_rounds", self.rounds)
        expected_to_fail = hasattr(report, "wasxfail")
        if report.failed:
            self.statuses.add("FAILED" if report.when == "call" else "ERROR")
            self.failure = f"{self.failure}\n{report.longreprtext}".strip()[-MOST_FAILURE_TEXT:]
            crash = getattr(report.longrepr, "reprcrash", None)
            self.message = self.message or (crash.message if crash else report.longreprtext)
        elif report.skipped:
            self.statuses.add("XFAILED" if expected_to_fail else "SKIPPED")
            self.message = (
                report.longrepr[2] if isinstance(report.longrepr, tuple) else getattr(report, "wasxfail", None)
            )
        elif report.when == "call":
            self.statuses.add("XPASSED" if expected_to_fail else "PASSED")

    @property
    def is_finished(self) -> bool:
        return "teardown" in self.phases and bool(self.statuses)

    @property
    def status(self) -> str:
        return min(self.statuses | (set() if self.is_finished else {"INCOMPLETE"}), key=STATUSES.index)

    @property
    def duration(self) -> float:
        return round(sum(float(phase["duration"]) for phase in self.phases.values()), 6)
