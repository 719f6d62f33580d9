"""What a test's board must have."""

from __future__ import annotations

import fnmatch
from collections.abc import Iterable

import pytest

from arduino_tasks.errors import TasksError
from arduino_tasks.project import build_config
from arduino_tasks.project.model import Cell
from arduino_tasks.project.settings import Settings


def of_cell(cell: Cell, settings: Settings) -> set[str]:
    """What the settings derive from the cell's profile and macros."""
    if not settings.needs:
        return set()
    config = build_config.read(cell.sketch)
    names = {
        "profiles": [cell.profile.name],
        "defines": [*config.defines.values(), *(it.partition("=")[0] for it in config.flags)],
    }
    return {
        tag
        for kind, pattern, tags in settings.needs
        if any(fnmatch.fnmatchcase(it, pattern) for it in names[kind])
        for tag in tags
    }


def of_test(item: pytest.Item) -> set[str]:
    needs = [need for marker in item.iter_markers("needs") for need in marker.args or [None]]
    if not all(isinstance(need, str) for need in needs):
        raise TasksError(f'{item.nodeid}: write the marker as needs("psram", ...).')
    return set(needs)  # type: ignore[arg-type]


def lacking(needs: Iterable[str], tags: frozenset[str] | None) -> list[str]:
    """A board whose tags nobody has stated is trusted: whoever named its port chose it."""
    return [] if tags is None else sorted(set(needs) - tags)
