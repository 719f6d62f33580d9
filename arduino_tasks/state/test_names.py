"""The names of a project's tests, learnt without running any of its code."""

from __future__ import annotations

import ast
import contextlib
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from arduino_tasks.files import read_record, write_json
from arduino_tasks.project import sources
from arduino_tasks.project.repository import Project
from arduino_tasks.state import project_state


def split(values: Iterable[str]) -> list[str]:
    """The names in `--tests`. A comma within a test's parameters parts nothing."""
    return [name.strip() for value in values for name in re.findall(r"(?:\[[^\]]*\]|[^,])+", value) if name.strip()]


def known(project: Project) -> set[str]:
    """Those in the source, and those of the last collection, which also has the generated ones."""
    found = set(read_record(project_state.file_for("test-names", project.root)).get("names", ()))
    for root in project.test_roots:
        for path in sources.test_files(root):
            with contextlib.suppress(OSError, SyntaxError, ValueError, RecursionError):  # It is being edited.
                found.update(_declared(ast.parse(Path(path).read_bytes()).body))
    return found


def remember(root: Path, names: Iterable[str]) -> None:
    write_json(project_state.file_for("test-names", root), {"names": sorted(set(names))})


def _declared(body: list[ast.stmt], owner: str = "") -> Iterator[str]:
    for node in body:
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef) and node.name.startswith("test"):
            yield from {node.name, owner + node.name}
        elif isinstance(node, ast.ClassDef) and node.name.startswith("Test"):
            yield from _declared(node.body, f"{node.name}::")
