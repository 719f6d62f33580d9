"""The lines about us at the start of a run, and in the metadata of pytest-html."""

from __future__ import annotations

import pytest

from pytest_arduino_tasks.options import Options
from pytest_arduino_tasks.selection.combinations import Choices


class Header:
    def __init__(self, options: Options, choices: Choices) -> None:
        self._options = options
        self._choices = choices

    def pytest_report_header(self) -> list[str]:
        return [f"arduino-cli run-mode: {self._options.flags.run_mode}", f"arduino-cli profile: {self._profiles()}"]

    @pytest.hookimpl(optionalhook=True)
    def pytest_metadata(self, metadata: dict[str, object]) -> None:
        metadata["Profile"] = self._profiles()

    def _profiles(self) -> str:
        flags = self._options.flags
        if named := ", ".join(flags.combos or self._options.request.profiles) or flags.profiles or flags.profile:
            return named
        takes_every_profile = self._choices.parametrizes and not self._choices.has_combinations
        return "all" if takes_every_profile else "default"
