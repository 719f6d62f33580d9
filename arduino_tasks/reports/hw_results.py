"""The test results that the pytest plugin hands to `hw` for the HTML report."""

from __future__ import annotations

from pathlib import Path

import msgspec
from msgspec import Struct

from arduino_tasks.files import read_record


class Phase(Struct, frozen=True):
    start: float
    duration: float


class CaseResult(Struct, frozen=True):
    """A test case that ran on the board itself, such as one of Unity's."""

    name: str
    result: str
    message: str


class HwResult(Struct, frozen=True, kw_only=True):
    nodeid: str
    status: str
    duration: float
    sketch: str | None = None
    profile: str | None = None
    boards: dict[str, str] = {}  # Each board's name or port, by its label in the test, such as `dut`.
    phases: dict[str, Phase] = {}  # By pytest's names: setup, call and teardown.
    message: str | None = None
    failure: str = ""
    cases: list[CaseResult] = []
    serial: dict[str, str] = {}  # The end of each board's output, by its label.


def read(path: Path) -> list[HwResult]:
    """The list is empty if pytest stopped before it wrote the file."""
    return msgspec.convert(read_record(path).get("tests", []), list[HwResult])
