"""What a run planned, and what became of each part of it.

A run is green only when every entry has a status that is known to be good. Exit statuses, summaries, reports and the
merge of CI jobs all ask the ledger, so they cannot disagree.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Literal

import msgspec

from arduino_tasks.errors import abridged
from arduino_tasks.text import counted, printable

if TYPE_CHECKING:
    from arduino_tasks.reports.documents import BuildReport
    from arduino_tasks.reports.hw_results import HwResult

Kind = Literal["cell", "test", "case"]

INCOMPLETE = "incomplete"
_GOOD = frozenset({"built", "fresh", "passed", "xpassed", "xfailed", "skipped"})
_MOST_MESSAGE = 200
_CASE_STATUSES = {"PASS": "passed", "FAIL": "failed", "IGNORE": "skipped"}


class Entry(msgspec.Struct, frozen=True, omit_defaults=True):
    kind: Kind
    id: str
    status: str
    needs_board: bool = False
    skip_reason: str | None = None  # For a test that gave no verdict on its board.
    message: str | None = None  # The start of what a test or a case said as it failed or was skipped.

    @property
    def is_good(self) -> bool:
        return self.status in _GOOD


def _start(message: str | None) -> str | None:
    return printable(message).partition("\n")[0][:_MOST_MESSAGE] if message else None


class Ledger:
    def __init__(self, entries: Iterable[Entry] = ()) -> None:
        self.entries = list(entries)
        self.problems: list[str] = []  # What went wrong with the run as a whole.

    def add_cells(self, report: BuildReport) -> None:
        excluded = {cell.id for cell in report.excluded}
        for cell in report.cells:
            self.add_cell(cell.id, cell.status, is_excluded=cell.id in excluded)

    def add_cell(self, cell_id: str, status: str, *, is_excluded: bool) -> None:
        was_cut_off = status == "skipped" and not is_excluded
        self.entries.append(Entry("cell", cell_id, INCOMPLETE if was_cut_off else status))

    def add_tests(self, tests: Iterable[HwResult]) -> None:
        for test in tests:
            reason = None if test.ran else (test.message or test.status).removeprefix("Skipped: ")
            status = test.status.lower()
            self.entries.append(Entry("test", test.nodeid, status, test.needs_board, reason, _start(test.message)))
            for case in test.cases:
                status = _CASE_STATUSES[case.result]
                self.entries.append(Entry("case", f"{test.nodeid}::{case.name}", status, message=_start(case.message)))

    def expect(self, kind: Kind, planned: Iterable[str]) -> list[str]:
        """Enter as incomplete, and return, each of these ids that has no entry."""
        known = {entry.id for entry in self.entries if entry.kind == kind}
        absent = [name for name in dict.fromkeys(planned) if name not in known]
        self.entries += [Entry(kind, name, INCOMPLETE) for name in absent]
        return absent

    @property
    def is_green(self) -> bool:
        return not self.problems and all(entry.is_good for entry in self.entries)

    def incomplete(self, kind: Kind) -> list[str]:
        return [entry.id for entry in self.entries if entry.kind == kind and entry.status == INCOMPLETE]

    def counts(self, kind: Kind) -> Mapping[str, int]:
        return Counter(entry.status for entry in self.entries if entry.kind == kind)

    def describe(self, kind: Kind) -> str:
        """Such as `5 cases (4 passed, 1 failed)`."""
        counts = self.counts(kind)
        parts = ", ".join(f"{count} {status}" for status, count in counts.items())
        return f"{counted(sum(counts.values()), kind)} ({parts or 'none'})"

    def why_no_board_test_ran(self) -> str | None:
        """None if one ran, or if none was selected."""
        by_reason: dict[str, list[str]] = {}
        for entry in self.entries:
            if not entry.needs_board:
                continue
            if entry.skip_reason is None:
                return None
            by_reason.setdefault(entry.skip_reason.rstrip("."), []).append(entry.id)
        causes = [f"{reason} ({abridged(tests, 1)})" for reason, tests in by_reason.items()]
        return f"No test ran on a board: {abridged(causes)}." if causes else None
