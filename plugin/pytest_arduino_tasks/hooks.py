"""The hooks that a conftest may implement."""

from __future__ import annotations

import pytest

from pytest_arduino_tasks.choosing.combinations import ArduinoCombination


@pytest.hookspec
def pytest_arduino_cli_skip_reason(item: pytest.Item, combination: ArduinoCombination | None) -> str | None:
    """A reason to skip this test with these profiles, or None. Called at collection, so it must touch no board."""
