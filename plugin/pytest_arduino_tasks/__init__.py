"""The pytest plugin of arduino-tasks. These are the types that tests and conftests meet."""

from arduino_tasks.boards.app import App
from arduino_tasks.boards.flasher import Flasher
from arduino_tasks.boards.kinds.monitor import MonitorTarget, is_monitor_url
from pytest_arduino_tasks.checks import Checks
from pytest_arduino_tasks.choosing.combinations import COMBINATION, ArduinoCombination
from pytest_arduino_tasks.choosing.ports import variable_part
from pytest_arduino_tasks.dut import Dut
from pytest_arduino_tasks.helpers.monitor import Monitor
from pytest_arduino_tasks.protocols.ardutest import ArduTest
from pytest_arduino_tasks.protocols.ardutest_wire import ArduTestError
from pytest_arduino_tasks.protocols.menu import UnityMenu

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
    "UnityMenu",
    "is_monitor_url",
    "variable_part",
]
