"""All that is known of one test, gathered from its reports."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TypedDict, cast

import pytest

from arduino_tasks.reports import hw_results
from arduino_tasks.reports.hw_results import CaseResult, HwResult
from pytest_arduino_tasks.private import of_pytest
from pytest_arduino_tasks.report_data import CaseData, ReportData, RoundsData, data_of, rounds_of

STATUSES = ("ERROR", "INCOMPLETE", "FAILED", "XPASSED", "PASSED", "XFAILED", "SKIPPED")  # The worst first.
MOST_FAILURE_TEXT = 32 * 1024


class Phase(TypedDict):
    outcome: str
    duration: float
    start: float


@dataclass
class Record:
    nodeid: str
    data: ReportData = field(default_factory=ReportData)
    phases: dict[str, Phase] = field(default_factory=dict)
    statuses: set[str] = field(default_factory=set)
    rounds: RoundsData | None = None
    failure: str = ""
    message: str | None = None

    def add(self, report: pytest.TestReport) -> None:
        if getattr(report, "context", None):  # A subtest's. Its failure stands, whatever its test's own report says.
            if report.failed:
                self.statuses.add("FAILED")
            return
        if report.when == "setup":
            self._start_afresh()
        # An empty value does not replace what an earlier phase has said.
        added = {key: value for key, value in data_of(report).items() if value or key not in self.data}
        self.data.update(cast("ReportData", added))
        self.phases[report.when] = Phase(outcome=report.outcome, duration=round(report.duration, 6), start=report.start)
        self.rounds = rounds_of(report) or self.rounds
        expected_to_fail = hasattr(report, "wasxfail")
        if report.failed:
            self.statuses.add("FAILED" if report.when == "call" else "ERROR")
            self.failure = f"{self.failure}\n{report.longreprtext}".strip()[-MOST_FAILURE_TEXT:]
            self.message = self.message or of_pytest.crash_message(report) or report.longreprtext
        elif report.skipped:
            self.statuses.add("XFAILED" if expected_to_fail else "SKIPPED")
            self.message = _skip_reason(report)
        elif report.when == "call":
            self.statuses.add("XPASSED" if expected_to_fail else "PASSED")

    def _start_afresh(self) -> None:
        """Another plugin may run a test again."""
        self.data.pop("cases", None)
        self.phases = {}
        self.statuses = set()
        self.failure = ""
        self.message = None

    @property
    def cases(self) -> list[CaseData]:
        return self.data.get("cases", [])

    @property
    def is_finished(self) -> bool:
        return "teardown" in self.phases and bool(self.statuses)

    @property
    def status(self) -> str:
        statuses = self.statuses if self.is_finished else {*self.statuses, "INCOMPLETE"}
        return min(statuses, key=STATUSES.index)

    @property
    def duration(self) -> float:
        return round(sum(phase["duration"] for phase in self.phases.values()), 6)

    @property
    def body_seconds(self) -> float:
        return self.phases["call"]["duration"] if "call" in self.phases else 0.0

    def as_result(self) -> HwResult:
        has_verdict = "call" in self.phases and "SKIPPED" not in self.statuses
        return HwResult(
            nodeid=self.nodeid,
            status=self.status,
            duration=self.duration,
            needs_board=bool(self.data.get("app_path")),
            ran=has_verdict or any(case["quarantine"] for case in self.cases),
            sketch=self.data.get("sketch"),
            profile=self.data.get("profile"),
            boards=self.data.get("boards", {}),
            phases={when: hw_results.Phase(phase["start"], phase["duration"]) for when, phase in self.phases.items()},
            message=self.message,
            failure=self.failure,
            cases=[CaseResult(case["name"], case["result"], case["message"]) for case in self.cases],
            serial=self.data.get("serial", {}),
        )


def _skip_reason(report: pytest.TestReport) -> str | None:
    if isinstance(report.longrepr, tuple):
        _path, _line, reason = report.longrepr
        return reason
    return getattr(report, "wasxfail", None)
