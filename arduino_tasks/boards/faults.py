"""A failure that is the board's, not the test's."""

from __future__ import annotations

from typing import Literal

from arduino_tasks.errors import TasksError

Condition = Literal["gone", "busy", "silent", "no permission"]


class BoardError(TasksError):
    def __init__(self, condition: Condition, detail: str) -> None:
        super().__init__(f"Board fault ({condition}): {detail}")
        self.condition = condition
