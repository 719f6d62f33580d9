"""What we add to pytest's reports. It is plain data, since xdist sends it from one process to another."""

from __future__ import annotations

from typing import Any, TypedDict

import pytest


class Facts(TypedDict, total=False):
    dir: str  # The name of the test's log folder.
    app_path: str | None
    sketch: str
    profile: str | None
    peers: dict[str, str | None]  # Their profiles.
    boards: dict[str, str]  # Each board's name or port, by what the test calls it.
    built: list[str]  # The ids of cells.
    uploaded: bool
    serial: dict[str, str]  # The end of each board's output.
    cases: list[dict[str, Any]]  # The fields of each `Case`.
    menu: dict[str, list[str]]  # The `vocabulary` of its test menu, and the selectors that it `matched`.
    unfit: bool  # It was skipped although it was asked for.
    lack: str  # The board for want of which it did not run.
    fault: str  # Whose its failure is.
    culprit: str | None  # The listed board that failed.
    only_cases_failed: bool


def facts_of(report: pytest.TestReport) -> Facts:
    facts: Facts = getattr(report, "arduino", Facts())
    return facts
