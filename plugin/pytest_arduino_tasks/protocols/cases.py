"""One test case that ran on a board."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

Result = Literal["PASS", "FAIL", "IGNORE"]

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

    def __str__(self) -> str:
        place = f"{self.file}:{self.line}: " if self.file else ""
        return f"{place}{self.name}: {self.message or self.result}"
