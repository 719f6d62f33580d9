"""One test case that ran on a board."""

from __future__ import annotations

from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import cast

from arduino_tasks.boards.serial_log import SerialLog
from arduino_tasks.project.originals import original_of
from arduino_tasks.text import printable
from pytest_arduino_tasks.report_data import CaseData, Result

MOST_OUTPUT = 8 * 1024  # Of each case, for reports. The log has all.


@dataclass(frozen=True)
class Case:
    name: str
    result: Result
    file: str = ""
    line: int = 0
    message: str = ""
    seconds: float = 0.0
    output: str = ""
    group: str = ""
    quarantine: str = ""  # Why its failure does not count.
    framework: str = "Unity"

    def as_data(self) -> CaseData:
        return cast("CaseData", asdict(self))

    def __str__(self) -> str:
        place = f"{self.file}:{self.line}: " if self.file else ""
        return f"{place}{self.name}: {self.message or self.result}"


def with_output(case: Case, serial_log: SerialLog, start: int, end: int) -> Case:
    """The case with the output between two offsets, and the time since the byte before them or else the first."""
    seconds = serial_log.time_of(end) - serial_log.time_of(max(start, serial_log.start + 1))
    return replace(case, seconds=seconds, output=printable(serial_log.read(max(start, end - MOST_OUTPUT), end)))


def users_file(printed: str, sketch_folder: Path) -> str:
    """The user's own file, where firmware names the copy of it that was compiled."""
    return str(original_of(printed, sketch_folder) or printed)
