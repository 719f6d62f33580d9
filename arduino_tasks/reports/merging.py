"""Merges the reports of a run that was split into shards or CI jobs, and finds the parts that are missing."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import msgspec

from arduino_tasks.errors import TasksError
from arduino_tasks.files import read_record
from arduino_tasks.reports import junit
from arduino_tasks.reports.documents import SCHEMA_VERSION, BuildReport
from arduino_tasks.state.ci_plan import CiJob, CiPlan

T = TypeVar("T")


class VerbatimReport(msgspec.Struct, frozen=True, kw_only=True):
    """A report with its entries as they were stored, so that a merge keeps the keys that a later release adds."""

    schema_version: int = SCHEMA_VERSION
    cells: list[dict[str, object]]
    problems: list[dict[str, object]]
    excluded: list[dict[str, object]]
    no_board: list[str]
    missing: list[str] = []


class _Header(msgspec.Struct, frozen=True):
    """The keys that say how to read the rest of a part's report."""

    schema_version: int
    part: str


@dataclass(frozen=True)
class Merged:
    verbatim: VerbatimReport  # What `--report` writes.
    report: BuildReport
    suites: Element  # The JUnit suites of all test jobs.

    @property
    def missing(self) -> list[str]:
        return self.verbatim.missing

    @property
    def failed_tests(self) -> list[str]:
        failed = []
        for case in self.suites.iter("testcase"):
            if case.find("failure") is not None or case.find("error") is not None:
                failed.append(f"{case.get('classname')}::{case.get('name')}")
        return failed


def merge(folder: Path, plan: CiPlan | None) -> Merged:
    """With a plan, each of its jobs must have a report below `folder`. Without one, each shard must."""
    parts = _read_parts(folder)
    suites, case_counts = _read_junit_files(folder)
    names = [name for name, _ in parts]
    if plan:
        missing = _missing_builds(names, [job.name for job in plan.build])
        missing += _missing_tests(plan.hw, case_counts)
    else:
        missing = _missing_builds(names, _expected_shards(names, folder))

    reports = [report for _, report in parts]
    cells = _distinct(report.cells for report in reports)
    verbatim = VerbatimReport(
        cells=sorted(cells, key=lambda cell: str(cell["id"])),
        problems=_distinct(report.problems for report in reports),
        excluded=_distinct(report.excluded for report in reports),
        no_board=_distinct(report.no_board for report in reports),
        missing=missing,
    )
    return Merged(verbatim, msgspec.convert(msgspec.structs.asdict(verbatim), BuildReport), suites)


def _read_parts(folder: Path) -> list[tuple[str, VerbatimReport]]:
    """The name and the report of each part. Other JSON files in the folder are ignored."""
    parts = []
    for path in sorted(folder.rglob("*.json")):
        stored = read_record(path)
        if "part" not in stored or "cells" not in stored:
            continue
        try:
            header = msgspec.convert(stored, _Header)
            if header.schema_version > SCHEMA_VERSION:
                raise TasksError(f"The report of {header.part} is from a newer arduino-tasks.")
            msgspec.convert(stored, BuildReport)  # Checked here, where the error can name the file.
            parts.append((header.part, msgspec.convert(stored, VerbatimReport)))
        except msgspec.ValidationError as error:
            raise TasksError(f"{path} is not a valid build report: {error}. Run its job again.") from None
    return parts


def _read_junit_files(folder: Path) -> tuple[Element, Counter[str]]:
    """All test suites, and the number of test cases by the stem of their file's name."""
    suites = junit.element("testsuites")
    case_counts = Counter[str]()
    for path in sorted(folder.rglob("*.xml")):
        try:
            tree = ElementTree.parse(path)
        except ElementTree.ParseError as error:
            raise TasksError(f"{path} is not a JUnit file: {error}.") from None
        suites.extend(tree.iter("testsuite"))
        case_counts[path.stem] += len(list(tree.iter("testcase")))
    return suites, case_counts


def _expected_shards(reported: Sequence[str], folder: Path) -> list[str]:
    for name in reported:
        if name.startswith("shard "):
            count = int(name.rpartition("/")[2])
            return [f"shard {number}/{count}" for number in range(1, count + 1)]
    raise TasksError(f"{folder} holds no report of a shard. For the jobs of a plan, pass --plan.")


def _missing_builds(reported: Sequence[str], expected: Sequence[str]) -> list[str]:
    counts = Counter(reported)
    missing = [f"{name} has not reported" for name in expected if name not in counts]
    missing += [f"{name} has reported {count} times" for name, count in counts.items() if count > 1]
    missing += [f"{name} is no part of this run" for name in counts if name not in expected]
    return missing


def _missing_tests(jobs: Sequence[CiJob], case_counts: Counter[str]) -> list[str]:
    missing = []
    for job in jobs:
        # A job with several test roots writes a file for each, and adds the root's name to the file's.
        stems = [stem for stem in case_counts if stem == job.name or stem.startswith(f"{job.name}-")]
        reported = sum(case_counts[stem] for stem in stems)
        planned = len(job.test_ids)
        if len(stems) < len(job.tests):
            missing.append(f"{job.name} has not reported")
        elif reported < planned:
            missing.append(f"{job.name} has reported {reported} of its {planned} tests")
    return missing


def _distinct(lists: Iterable[list[T]]) -> list[T]:
    """Join the lists and drop repeats, since every shard reports the same problems."""
    by_text = {}
    for entries in lists:
        for entry in entries:
            by_text[repr(entry)] = entry
    return list(by_text.values())
