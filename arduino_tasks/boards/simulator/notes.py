"""What the simulator has noticed about the firmware, and where the firmware is, in words."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from arduino_tasks.boards.simulator.models import CLOCK_HZ

RESTARTS_IN_A_LOOP = 3

Locate = Callable[[Sequence[int]], list[str]]  # Gives a line for each function on a stack of addresses.

_MOST_BAUD_ERROR = 0.045  # A receiver loses the last bit of a byte at about 5%.
_USUAL_RATES = (300, 600, 1200, 2400, 4800, 9600, 14400, 19200, 28800, 38400, 57600, 74880, 115200, 230400)
_SENTENCES = {
    "variables": "The stack ran into the variables, which end at {value:#x},",
    "heap": "The stack ran into the heap, which ends at {value:#x},",
    "jump": "The firmware jumped outside the program, to {value:#x}, and so restarted",
    "memory": "The firmware read or wrote beyond the end of the RAM, which halted the simulator",
    "restart": "The firmware restarted by a jump to 0, as after a null pointer or an interrupt with no handler,",
    "watchdog": "The watchdog reset the board",
    "unsupported": "The simulator does not support {feature}, which the firmware used",
}


@dataclass
class Note:
    kind: str
    feature: str
    value: int
    count: int
    cycle: int  # Of the first time.
    trace: list[int]  # The address of the instruction, and then those of its callers.

    @property
    def is_crash(self) -> bool:
        """Firmware may restart itself on purpose, by the watchdog or by a jump to 0."""
        return self.kind in ("variables", "heap", "jump", "memory")

    @property
    def is_restart(self) -> bool:
        return self.kind in ("jump", "restart", "watchdog")

    def describe(self, locate: Locate, started_at: int) -> list[str]:
        sentence = _SENTENCES[self.kind].format(value=self.value, feature=self.feature)
        when = f"{seconds_between(started_at, self.cycle)} after the start"
        if self.count > 1:
            when = f"{self.count} times, first {when}"
        return [f"{sentence} {when}:", *indented(locate(self.trace))]


def seconds_between(first_cycle: int, last_cycle: int) -> str:
    return f"{(last_cycle - first_cycle) / CLOCK_HZ:.3f} s"


def indented(frames: Sequence[str]) -> list[str]:
    openings = itertools.chain(["in"], itertools.repeat("from"))
    return [f"  {opening} {frame}" for opening, frame in zip(openings, frames, strict=False)]


def restart_loop(notes: Sequence[Note]) -> list[str]:
    restarts = sum(note.count for note in notes if note.is_restart)
    if restarts < RESTARTS_IN_A_LOOP:
        return []
    return [f"The firmware is in a loop of restarts: it has restarted {restarts} times."]


def baud_mismatch(firmware_baud: int, port_baud: int) -> str | None:
    if _can_talk(firmware_baud, port_baud):
        return None
    intended = next((rate for rate in _USUAL_RATES if _can_talk(firmware_baud, rate)), firmware_baud)
    return (
        f"uses {intended} baud, but its port is set to {port_baud}. A real board's output would be garbled. "
        f"Call Serial.begin({port_baud}), or set `port_config: {{baudrate: {intended}}}` in the sketch's profile."
    )


def _can_talk(baud: int, other_baud: int) -> bool:
    return abs(baud - other_baud) <= _MOST_BAUD_ERROR * other_baud
