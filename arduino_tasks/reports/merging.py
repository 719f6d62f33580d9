"""Joins the reports of a run that was split between jobs, and finds the parts that are missing."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from arduino_tasks.errors import TasksError
from arduino_tasks.files import read_record
from arduino_tasks.reports import documents, junit
from arduino_tasks.state.ci_plan import CiPlan


@dataclass(frozen=True)
class Merged:
    document: dict[str, Any]
    suites: Element  # The tests'.
    gaps: list[str]

    @property
    def failed_tests(self) -> list[str]:
        bad = (
            it for it in self.suites.iter("testcase") if it.find("failure") is not None or it.find("error") is not None
        )
        return [f"{case.get('classname')}::{case.get('name')}" for case in bad]


def merge(folder: Path, plan: CiPlan | None) -> Merged:
    """With a plan each of its jobs must have reported, and otherwise each shard."""
    reports = [it for it in map(read_record, sorted(folder.rglob("*.json"))) if "part" in it and "cells" in it]
    if newer := [it["part"] for it in reports if it["schema_version"] > documents.SCHEMA_VERSION]:
        raise TasksError(f"The report of {newer[0]} is from a newer arduino-tasks.")
    suites, counts = junit.element("testsuites"), Counter[str]()
    for path in sorted(folder.rglob("*.xml")):
        try:
            tree = ElementTree.parse(path)
        except ElementTree.ParseError as error:
            raise TasksError(f"{path} is not a JUnit file: {error}.") from None
        suites.extend(tree.iter("testsuite"))
        counts[path.stem] += len(list(tree.iter("testcase")))
    seen = Counter(report["part"] for report in reports)
    expected = [job.name for job in plan.build] if plan else _shards(list(seen), folder)
    gaps = [f"{part} has not reported" for part in expected if part not in seen]
    gaps += (f"{part} has reported {count} times" for part, count in seen.items() if count > 1)
    gaps += (f"{part} is no part of this run" for part in seen if part not in expected)
    for job in plan.hw if plan else ():  # With several test roots, each adds its name to the file's.
        own = [count for stem, count in counts.items() if stem == job.name or stem.startswith(f"{job.name}-")]
        if len(own) < len(job.tests):
            gaps.append(f"{job.name} has not reported")
        elif sum(own) < (planned := sum(map(len, job.tests.values()))):
            gaps.append(f"{job.name} has reported {sum(own)} of its {planned} tests")
    lists = {key: _distinct([it for report in reports for it in report[key]]) for key in documents.LISTS}
    lists["cells"].sort(key=lambda cell: cell["id"])
    return Merged({"schema_version": documents.SCHEMA_VERSION, **lists, "missing": gaps}, suites, gaps)


def _shards(parts: list[str], folder: Path) -> list[str]:
    counts = [int(part.rpartition("/")[2]) for part in parts if part.startswith("shard ")]
    if not counts:
        raise TasksError(f"{folder} holds no report of a shard. For the jobs of a plan, pass --plan.")
    return [f"shard {number}/{counts[0]}" for number in range(1, counts[0] + 1)]


def _distinct(values: list[Any]) -> list[Any]:
    """Every shard lists the problems."""
    return list({repr(value): value for value in values}.values())
