"""How often each line ran, summed over any number of firmwares, processes and runs of pytest."""

from __future__ import annotations

import re
from collections.abc import Mapping
from pathlib import Path

from msgspec import Struct

LineCounts = dict[int, int]  # By line number. A line with no code is absent.

_ONLY_BRACES = re.compile(rb"[\s{};]*(?:else[\s{]*)?(?://.*\s*)?")


class Coverage(Struct):
    files: dict[str, LineCounts] = {}  # By the path from the project's root.
    measured: set[str] = set()  # The ids of the cells that gave counts.
    unmeasured: dict[str, str] = {}  # Why the other cells gave none, by id.
    errors: list[str] = []  # Counts that exist and could not be read.

    def add_lines(self, file: str, counts: Mapping[int, int]) -> None:
        total = self.files.setdefault(file, {})
        for line, count in counts.items():
            total[line] = total.get(line, 0) + count

    def add(self, other: Coverage) -> None:
        for file, counts in other.files.items():
            self.add_lines(file, counts)
        self.measured |= other.measured
        self.unmeasured |= other.unmeasured
        self.errors += other.errors


def without_braces(counts: LineCounts, source: Path) -> LineCounts:
    """Which code a compiler files under a lone brace depends on its optimisation, so such a line says nothing."""
    statements = {}
    with source.open("rb") as lines:
        for number, line in enumerate(lines, 1):
            if number in counts and not _ONLY_BRACES.fullmatch(line):
                statements[number] = counts[number]
    return statements
