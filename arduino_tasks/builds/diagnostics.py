"""Turns arduino-cli's answer into diagnostics and a short cause of failure, with no secret in either."""

from __future__ import annotations

import dataclasses
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from arduino_tasks.builds.anchors import Anchors
from arduino_tasks.builds.defines import masked
from arduino_tasks.builds.results import Diagnostic
from arduino_tasks.builds.workspace import Workspace
from arduino_tasks.toolchain.cli import Reply

Stored = dict[str, Any]  # A diagnostic's fields, with portable paths.

MOST_ERRORS = 4
MOST_LINES = 12
WIDEST_LINE = 400

_LINKER_SCRATCH = re.compile(r"^.*[/\\]cc\w+\.ltrans\d*(?:\.ltrans)?\.o: ", re.MULTILINE)


def _raw(reply: Reply) -> list[dict[str, Any]]:
    return list((reply.fields.get("builder_result") or {}).get("diagnostics", ()))


def _stored(raw: Mapping[str, Any], workspace: Workspace) -> Stored:
    text = workspace.anchors.portable(masked(raw.get("message", ""), workspace.inputs.macros))
    message, _, excerpt = text.partition("\n")
    severity = "warning" if raw.get("severity") == "WARNING" else "error"
    file = workspace.anchors.portable(raw.get("file", "").replace(os.sep, "/"))
    return dataclasses.asdict(Diagnostic(file, raw.get("line", 0), raw.get("column", 0), severity, message, excerpt))


def by_unit(reply: Reply, workspace: Workspace, units: Mapping[str, list[str]]) -> Iterator[tuple[str | None, Stored]]:
    """Each diagnostic with the library or core object whose compile gave it, or None for the sketch's own."""
    objects = {read[0]: unit for unit, read in units.items() if read and unit.endswith(".o")}
    unit = None
    for raw in _raw(reply):
        # They come object by object, and the first of each names the source, if only as "included from".
        files = [
            workspace.anchors.portable(it.get("file", "").replace(os.sep, "/")) for it in (raw, *raw.get("context", ()))
        ]
        unit = next((objects[file] for file in reversed(files) if file in objects), unit)
        yield unit, _stored(raw, workspace)


def restored(stored: Iterable[Stored], anchors: Anchors, root: Path) -> tuple[Diagnostic, ...]:
    """Distinct diagnostics, with the paths of this checkout."""

    def local(it: Stored) -> Diagnostic:
        file = _from_root(os.path.normpath(anchors.local(it["file"])), root).replace(os.sep, "/") if it["file"] else ""
        return dataclasses.replace(Diagnostic(**it), file=file, message=anchors.local(it["message"]))

    return tuple(dict.fromkeys(map(local, stored)))


def failure(reply: Reply, workspace: Workspace, root: Path) -> tuple[str, tuple[Diagnostic, ...]]:
    """A few lines on why a compile failed, and all its diagnostics."""
    anchors = workspace.anchors
    found = restored((_stored(raw, workspace) for raw in _raw(reply)), anchors, root)
    if errors := [it for it in found if it.severity == "error"]:
        lines = [line for it in errors[:MOST_ERRORS] for line in (str(it), *it.excerpt.splitlines()[:2])]
        if len(errors) > MOST_ERRORS:
            lines.append(f"... and {len(errors) - MOST_ERRORS} more errors")
    else:  # The linker, a hook, or firmware that is too big: none gives diagnostics.
        sizes = [
            line for line in reply.fields.get("compiler_out", "").splitlines() if re.search(r"\d \w+ \(\d+%\)", line)
        ]
        said = _LINKER_SCRATCH.sub("", masked(reply.fields.get("compiler_err", ""), workspace.inputs.macros))
        tail = list(dict.fromkeys(filter(str.strip, said.splitlines())))[-MOST_LINES:]
        cause = masked(reply.cause, workspace.inputs.macros).splitlines()
        lines = [*sizes, *tail, *(it for it in cause if not (tail and it.startswith("exit status")))]
        lines = [_from_root(anchors.local(anchors.portable(line)), root) for line in lines]
    return "\n".join(line[:WIDEST_LINE] for line in lines), found


def _from_root(text: str, root: Path) -> str:
    return text.replace(f"{root}{os.sep}", "")
