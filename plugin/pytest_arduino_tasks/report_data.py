"""What we add to pytest's reports. It is plain data, since xdist sends it from one process to another."""

from __future__ import annotations

from typing import Literal, TypedDict

import pytest

Result = Literal["PASS", "FAIL", "IGNORE"]

# These faults say nothing about the test, so no xfail, quarantine or threshold excuses them.
NEVER_EXCUSED = ("build", "upload", "board")


class CaseData(TypedDict):
    """The fields of a `Case`."""

    name: str
    result: Result
    file: str
    line: int
    message: str
    seconds: float
    output: str
    group: str
    quarantine: str
    framework: str


class MenuData(TypedDict):
    vocabulary: list[str]  # The names and tags of its cases.
    matched: list[str]  # The selectors of `--cases` that it knows.


class RoundsData(TypedDict):
    """How a test fared that was run more than once, or that might have been."""

    rounds: int
    passed: int
    flaky: bool
    board_faults: int
    causes: dict[str, int]
    quarantine: str | None


class ReportData(TypedDict, total=False):
    dir: str  # The name of the test's log folder.
    app_path: str | None
    sketch: str
    profile: str | None
    peers: dict[str, str | None]  # Their profiles.
    boards: dict[str, str]  # Each board's name or port, by what the test calls it.
    built: list[str]  # The ids of cells.
    uploaded: bool
    serial: dict[str, str]  # The end of each board's output.
    cases: list[CaseData]
    menu: MenuData
    unfit: bool  # It was skipped although it was asked for.
    lack: str  # The board for want of which it did not run.
    fault: str  # Whose its failure is.
    culprit: str | None  # The listed board that failed.
    only_cases_failed: bool


def attach(report: pytest.TestReport, data: ReportData) -> None:
    vars(report)["arduino"] = data


def data_of(report: pytest.TestReport) -> ReportData:
    data: ReportData = getattr(report, "arduino", ReportData())
    return data


def may_be_excused(report: pytest.TestReport) -> bool:
    return report.when == "call" and data_of(report).get("fault") not in NEVER_EXCUSED


def excuse_cases(report: pytest.TestReport, label: str) -> None:
    """The cases that failed an excused test must not show as failures in JUnit or the terminal."""
    for case in data_of(report).get("cases", ()):
        if case["result"] == "FAIL":
            case["result"] = "IGNORE"
            case["message"] = f"{label}: {case['message']}"


def attach_rounds(report: pytest.TestReport, rounds: RoundsData) -> None:
    vars(report)["arduino_rounds"] = rounds


def rounds_of(report: pytest.TestReport) -> RoundsData | None:
    return getattr(report, "arduino_rounds", None)
