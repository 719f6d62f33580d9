"""How long each module took last time, so that the longest can start first."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping
from pathlib import Path

import pytest

from arduino_tasks.files import read_record, write_json
from arduino_tasks.state import project_state

UNKNOWN_SECONDS = 30.0


def recall(rootdir: Path) -> dict[str, float]:
    return read_record(project_state.file_for("durations", rootdir))


def remember(rootdir: Path, seconds: Mapping[str, float]) -> None:
    write_json(project_state.file_for("durations", rootdir), recall(rootdir) | dict(seconds))


def sort(items: list[pytest.Item], seconds: Mapping[str, float], unit_of: Callable[[pytest.Item], Hashable]) -> None:
    """A unit's tests stay together and in order."""
    units: dict[Hashable, list[pytest.Item]] = defaultdict(list)
    for item in items:
        units[unit_of(item)].append(item)
    ordered = sorted(units.values(), key=lambda unit: -sum(seconds.get(it.nodeid, UNKNOWN_SECONDS) for it in unit))
    items[:] = (item for unit in ordered for item in unit)
