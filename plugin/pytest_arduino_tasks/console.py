"""Lines that must reach the user at once, whatever pytest is capturing and from whichever thread."""

from __future__ import annotations

import os

import pytest

from arduino_tasks.text import printable


class Console:
    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        # Nothing is captured while pytest configures. Of an xdist worker's streams, only stderr reaches the user.
        self._descriptor = os.dup(2 if hasattr(config, "workerinput") else 1)
        config.add_cleanup(lambda: os.close(self._descriptor))

    def say(self, text: str) -> None:
        os.write(self._descriptor, f"\n[arduino-cli] {printable(text)}\n".encode())

    def trace(self, action: str, text: str, **details: object) -> None:
        """What `-v` shows, with the details that `-vv` adds."""
        verbosity = self._config.get_verbosity()
        lines = [f"{action}: {text}"]
        if verbosity > 1:
            lines += (f"{action} {key}: {value}" for key, value in details.items() if value is not None)
        if verbosity > 0:
            self.say("\n[arduino-cli] ".join(lines))
