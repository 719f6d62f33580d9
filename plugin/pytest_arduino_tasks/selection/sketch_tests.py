"""Collects a sketch that holds test cases and has no Python file, as if it had the one-line test for them."""

from __future__ import annotations

import re
import types
from pathlib import Path

import pytest

from arduino_tasks.project import sketch_yaml, sources
from arduino_tasks.project.discovery import entries, main_file_name
from pytest_arduino_tasks.detection import is_file_above
from pytest_arduino_tasks.output.suite_count import COMMENT
from pytest_arduino_tasks.private.of_pytest import GeneratedModule
from pytest_arduino_tasks.protocols.menu import UnityMenu

_RUNS_CASES = re.compile(rb'\bTEST_CASE\s*\(\s*"|TestMenu::poll|unity_run_menu|UNITY_BEGIN|UnityMain|TestRunner::run')


class SketchModule(GeneratedModule):
    def generate(self) -> types.ModuleType:
        def test_cases(unity_menu: UnityMenu) -> None:
            __tracebackhide__ = True
            unity_menu.run()

        module = types.ModuleType(self.path.stem)
        vars(module).update(__file__=str(self.path), test_cases=test_cases)
        return module


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> SketchModule | None:
    folder = file_path.parent
    if not main_file_name(folder.name, [file_path.name]) or folder.name.startswith("peer_"):
        return None
    if any(name.endswith(".py") and name != "conftest.py" for name in entries(folder)):
        return None
    if not is_file_above(folder, *sketch_yaml.FILE_NAMES):
        return None
    if not any(_RUNS_CASES.search(COMMENT.sub(b"", code)) for code in sources.code_blocks(folder)):
        return None
    return SketchModule.from_parent(parent, path=file_path)
