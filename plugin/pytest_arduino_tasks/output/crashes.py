"""Finds the lines in which a board reports that it crashed."""

from __future__ import annotations

import re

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
    b"Brownout detector was triggered",
    b"BROWN_OUT_RESET",
    b"BROWNOUT_RST",
)
MOST_LINES = 3

_ANY_BUILT_IN = re.compile(b"|".join(map(re.escape, BUILT_IN)))


def find(serial_log: SerialLog, start: int, end: int, settings: Settings) -> list[str]:
    found: list[str] = []
    patterns = (_ANY_BUILT_IN, *settings.crash_patterns)
    for _, data in serial_log.lines(start, end):
        line = without_colour(data).rstrip(b"\r\n")
        is_crash = any(pattern.search(line) for pattern in patterns)
        if is_crash and not any(allowed.search(line) for allowed in settings.crash_allow):
            found.append(printable(line[:300]))
            if len(found) == MOST_LINES:
                break
    return found
