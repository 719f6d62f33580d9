"""A plan for CI: which job builds which cells, and which kind of runner runs which tests."""

from __future__ import annotations

import hashlib
import json
import math
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path

from arduino_tasks.errors import TasksError, did_you_mean
from arduino_tasks.files import read_record, write_output
from arduino_tasks.project import shards
from arduino_tasks.project.model import Cell

SCHEMA_VERSION = 1
MOST_JOBS = 256  # GitHub's limit for a matrix.
CELLS_PER_JOB = 50


@dataclass(frozen=True)
class PlannedTest:
    root: str  # Its test root, from the project's.
    id: str
    cells: Sequence[str]
    tags: Sequence[str]


@dataclass(frozen=True)
class CiJob:
    name: str
    cells: list[str] = field(default_factory=list)  # To build.
    tests: dict[str, list[str]] = field(default_factory=dict)  # To run, by test root.
    tags: list[str] = field(default_factory=list)  # Of its runner. With none it needs no board.


@dataclass(frozen=True)
class CiPlan:
    cache_key: str
    build: list[CiJob]
    hw: list[CiJob]
    missing: list[CiJob]  # Those for which there is no runner.

    @classmethod
    def read(cls, path: Path) -> CiPlan:
        record = read_record(path)
        if record.get("schema_version") != SCHEMA_VERSION or "cache_key" not in record:
            raise TasksError(f"{path} is not a plan that `nox -s ci_plan -- --plan FILE` wrote.")
        return cls(record["cache_key"], *([CiJob(**it) for it in record[key]] for key in ("build", "hw", "missing")))

    def write(self, path: Path) -> None:
        write_output(path, json.dumps({"schema_version": SCHEMA_VERSION} | asdict(self), indent=2) + "\n")

    def job(self, name: str) -> CiJob:
        jobs = {job.name: job for job in (*self.build, *self.hw)}
        if name not in jobs:
            raise TasksError(f"The plan has no job `{name}`.{did_you_mean(name, jobs)}")
        return jobs[name]


def make(
    every: Sequence[Cell],
    selected: Collection[str],
    tests: Iterable[PlannedTest],
    runners: Sequence[Collection[str]],
    shard_count: int | None,
) -> CiPlan:
    """The builds are those of the selected cells, and of all that a test with a runner flashes."""
    groups: dict[tuple[str, ...], list[PlannedTest]] = defaultdict(list)
    for test in tests:
        groups[tuple(test.tags)].append(test)
    if unfit := [tag for tags in groups for tag in tags if not re.fullmatch(r"[\w.+-]+", tag)]:
        raise TasksError(f"`{unfit[0]}` cannot be a runner's tag. Use letters, digits, dots and hyphens.")
    homes = {tags: next((it for it in runners if set(tags) <= set(it)), None) if tags else () for tags in groups}
    lacking = {tags: groups.pop(tags) for tags, home in homes.items() if home is None}
    if len(groups) > MOST_JOBS // 2:  # Then each kind of runner takes all its tests in one job.
        merged: dict[tuple[str, ...], list[PlannedTest]] = defaultdict(list)
        for tags, group in groups.items():
            merged[tuple(sorted(homes[tags] or ()))] += group
        groups = merged
    if len(groups) >= MOST_JOBS:
        raise TasksError(f"The tests need {len(groups)} kinds of runner, and a plan holds at most {MOST_JOBS} jobs.")
    needed = {*selected, *(cell for group in groups.values() for test in group for cell in test.cells)}
    cells = [cell for cell in every if cell.id in needed]
    count = min(shard_count or math.ceil(len(cells) / CELLS_PER_JOB), len(cells), MOST_JOBS - len(groups))
    parts = shards.plan(cells, count, exactly=bool(shard_count)) if count else []
    builds = [CiJob(f"build-{n}", cells=[cell.id for cell in part]) for n, part in enumerate(parts, 1)]
    return CiPlan(cache_key(every), builds, _test_jobs("hw", groups), _test_jobs("missing", lacking))


def cache_key(cells: Iterable[Cell]) -> str:
    """It changes when, and only when, arduino-cli would install something else."""
    pins = {repr(pin) for cell in cells for pin in (*cell.profile.platforms, *cell.profile.index_libraries)}
    return "arduino-" + hashlib.sha256("\n".join(sorted(pins)).encode()).hexdigest()[:16]


def _test_jobs(kind: str, groups: Mapping[tuple[str, ...], list[PlannedTest]]) -> list[CiJob]:
    jobs = []
    for number, tags in enumerate(sorted(groups), 1):
        jobs.append(job := CiJob(f"{kind}-{number}", tags=list(tags)))
        for test in groups[tags]:
            job.tests.setdefault(test.root, []).append(test.id)
    return jobs
