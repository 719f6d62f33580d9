"""Finds the lines in which a board reports that it crashed, and where in the firmware that was."""

from __future__ import annotations

import re
import time
from collections.abc import Iterator

from arduino_tasks.boards import panics
from arduino_tasks.boards.app import App
from arduino_tasks.boards.serial_log import SerialLog
from arduino_tasks.project.settings import Settings
from arduino_tasks.text import printable
from pytest_arduino_tasks.output.echo import without_colour

BUILT_IN = (
    b"Guru Meditation Error",
    b"abort() was called",
    b"assert failed:",
    b"Stack smashing protect failure",
    b"A stack overflow in task",
    b"CORRUPT HEAP",
    b"Task watchdog got triggered",
    b"Interrupt wdt timeout",
    b"WDT_SYS_RESET",
    b"Soft WDT reset",
    b"User exception (panic/abort/assert)",
    b"Brownout detector was triggered",
    b"BROWN_OUT_RESET",
    b"BROWNOUT_RST",
)
MOST_LINES = 3

_ANY_BUILT_IN = re.compile(b"|".join(map(re.escape, BUILT_IN)))
_ESP8266_EXCEPTION = re.compile(rb"^Exception \(\d+\):$")
_PANIC_SECONDS = 1.0  # A dump of the stack takes a third of this at 115200 baud.
_QUIET_SECONDS = 0.1


def find(serial_log: SerialLog, start: int, end: int, settings: Settings) -> list[str]:
    found: list[str] = []
    patterns = (_ANY_BUILT_IN, _ESP8266_EXCEPTION, *settings.crash_patterns)
    for line in _plain_lines(serial_log, start, end):
        is_crash = any(pattern.search(line) for pattern in patterns)
        if is_crash and not any(allowed.search(line) for allowed in settings.crash_allow):
            found.append(printable(line[:300]))
            if len(found) == MOST_LINES:
                break
    return found


def locate(serial_log: SerialLog, start: int, app: App) -> list[str]:
    """The functions that the first panic after `start` names. The board may still be printing it."""
    deadline = time.monotonic() + _PANIC_SECONDS
    while True:
        end = serial_log.end
        panic = panics.parse(_plain_lines(serial_log, start, end))
        if panic.is_complete or time.monotonic() > deadline or not serial_log.wait_beyond(end, _QUIET_SECONDS):
            return list(map(printable, panics.describe(panic, app)))


def _plain_lines(serial_log: SerialLog, start: int, end: int) -> Iterator[bytes]:
    for _, data in serial_log.lines(start, end):
        yield without_colour(data).rstrip(b"\r\n")
