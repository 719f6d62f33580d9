"""How long each test took last time, so that the longest modules can start first."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

from arduino_tasks.files import read_record, write_json
from arduino_tasks.state import project_state


def recall(rootdir: Path) -> dict[str, float]:
    return read_record(project_state.file_for("durations", rootdir))


def remember(rootdir: Path, seconds: Mapping[str, float]) -> None:
    write_json(project_state.file_for("durations", rootdir), recall(rootdir) | dict(seconds))
