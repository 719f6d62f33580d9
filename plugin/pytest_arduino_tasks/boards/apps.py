"""Finds the firmware that a test's boards were given."""

from __future__ import annotations

import pytest

from arduino_tasks.boards.app import App
from pytest_arduino_tasks.boards.rig import RIG


def apps_of(test: pytest.Item) -> dict[str, App]:
    """By the label of each board, such as `dut`."""
    module = test.getparent(pytest.Module)
    rig = module.stash.get(RIG, None) if module else None
    if not rig:
        return {}
    return {board.label: board.app for board in rig.boards}
