"""Under GitHub Actions: annotations, the job's summary and a step's outputs. Elsewhere these do nothing."""

from __future__ import annotations

import contextlib
import json
import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from arduino_tasks.files import read_record, relative_name
from arduino_tasks.reports.console import say

_PLACE = re.compile(r"(.+?):(?:(\d+):)? (.*)", re.DOTALL)


def is_running() -> bool:
    return os.environ.get("GITHUB_ACTIONS") == "true"


@contextlib.contextmanager
def commands_ignored() -> Iterator[None]:
    """A compiler or a board may print a line that the runner would obey."""
    if not is_running():
        yield
        return
    token = os.urandom(16).hex()
    say(f"::stop-commands::{token}")
    try:
        yield
    finally:
        say("", f"::{token}::")


def annotate(document: Mapping[str, Any], root: Path) -> None:
    """Each distinct diagnostic once, errors first and then the project's own, since GitHub shows only a few."""
    notes: list[tuple[str, str, dict[str, object]]] = []
    for problem in document["problems"]:
        place = _PLACE.fullmatch(problem["message"])
        notes.append(
            ("error", place[3], {"file": place[1], "line": place[2]}) if place else ("error", problem["message"], {})
        )
    for cell in document["cells"]:
        found = cell["diagnostics"]
        notes += (
            (it["severity"], it["message"], {"file": it["file"], "line": it["line"], "col": it["column"]})
            for it in found
        )
        if cell["status"] == "failed" and not any(it["severity"] == "error" for it in found):
            notes.append(("error", cell["message"], {"title": cell["id"]}))
    notes.sort(key=lambda note: (note[0], os.path.isabs(str(note[2].get("file")))))
    if is_running():
        for line in dict.fromkeys(_command(*note, root) for note in notes):
            say(line)


def pull_request_head() -> str | None:
    """A pull request is checked out merged, so this is not HEAD."""
    event = read_record(os.environ.get("GITHUB_EVENT_PATH", ""))
    return str(event["pull_request"]["head"]["sha"]) if "pull_request" in event else None


def commit_url(commit: str) -> str:
    server, repository = (os.environ.get(it) for it in ("GITHUB_SERVER_URL", "GITHUB_REPOSITORY"))
    return f"{server}/{repository}/commit/{commit}" if repository else ""


def summarise(markdown: str) -> None:
    _append("GITHUB_STEP_SUMMARY", markdown + "\n")


def set_outputs(values: Mapping[str, object]) -> None:
    lines = (f"{name}={value if isinstance(value, str) else json.dumps(value)}\n" for name, value in values.items())
    _append("GITHUB_OUTPUT", "".join(lines))


def _command(level: str, message: str, properties: dict[str, object], root: Path) -> str:
    if file := properties.get("file"):  # GitHub counts from the checkout, in which the project may be a folder.
        properties = properties | {"file": relative_name(root / str(file), os.environ.get("GITHUB_WORKSPACE") or root)}
    listed = ",".join(f"{name}={_escaped(str(value), ':,')}" for name, value in properties.items() if value)
    return f"::{f'{level} {listed}'.strip()}::{_escaped(message)}"


def _escaped(text: str, more: str = "") -> str:
    return re.sub(f"[%\r\n{more}]", lambda match: f"%{ord(match[0]):02X}", text)


def _append(variable: str, text: str) -> None:
    if is_running() and (path := os.environ.get(variable)):
        with open(path, "a", encoding="utf-8") as file:
            file.write(text)
