"""The hooks that a conftest may implement."""

from __future__ import annotations

from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from pytest_arduino_tasks.selection.combinations import ArduinoCombination


@pytest.hookspec
def pytest_arduino_cli_skip_reason(item: pytest.Item, combination: ArduinoCombination | None) -> str | None:
    """A reason to skip this test with these profiles, or None. Called at collection, so it must touch no board."""
