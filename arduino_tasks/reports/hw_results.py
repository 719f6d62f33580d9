"""The test results that the pytest plugin hands to `hw`, for its exit status and the HTML report."""

from __future__ import annotations

from pathlib import Path

import msgspec
from msgspec import Struct

from arduino_tasks.files import read_record, write_json
from arduino_tasks.reports.coverage import Measured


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
    duration: float = 0.0
    needs_board: bool = False
    ran: bool = False  # Whether it gave a verdict, and was not skipped.
    sketch: str | None = None
    profile: str | None = None
    boards: dict[str, str] = {}  # Each board's name or port, by its label in the test, such as `dut`.
    phases: dict[str, Phase] = {}  # By pytest's names: setup, call and teardown.
    message: str | None = None
    failure: str = ""
    cases: list[CaseResult] = []
    serial: dict[str, str] = {}  # The end of each board's output, by its label.


class HwResults(Struct, frozen=True):
    tests: list[HwResult] = []  # All that were planned.
    problems: list[str] = []
    builds_only: bool = False
    measured: Measured = msgspec.field(default_factory=Measured)


def write(path: Path, results: HwResults) -> None:
    write_json(path, msgspec.to_builtins(results))


def read(path: Path) -> HwResults:
    """They are empty if pytest only listed or collected, or stopped before it wrote the file."""
    return msgspec.convert(read_record(path), HwResults, str_keys=True)
