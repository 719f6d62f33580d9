"""The pytest plugin of arduino-tasks. These are the types that tests and conftests meet."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pytest_arduino_tasks._api import (
        COMBINATION,
        App,
        ArduinoCombination,
        ArduTest,
        ArduTestError,
        Checks,
        Dut,
        Flasher,
        Monitor,
        MonitorTarget,
        Sim,
        UnityMenu,
        is_monitor_url,
        variable_part,
    )

__all__ = [
    "COMBINATION",
    "App",
    "ArduTest",
    "ArduTestError",
    "ArduinoCombination",
    "Checks",
    "Dut",
    "Flasher",
    "Monitor",
    "MonitorTarget",
    "Sim",
    "UnityMenu",
    "is_monitor_url",
    "variable_part",
]


def __getattr__(name: str) -> object:
    """Import late: pytest loads this package in every project, also in those with no sketch."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from pytest_arduino_tasks import _api

    return getattr(_api, name)
