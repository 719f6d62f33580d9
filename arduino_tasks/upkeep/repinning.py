"""Changes the versions in sketch.yaml files, and not one byte besides. All files change, or none does."""

from __future__ import annotations

import codecs
import contextlib
import difflib
import os
import re
import shutil
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from arduino_tasks.errors import TasksError
from arduino_tasks.files import read_config, replacing
from arduino_tasks.project import sketch_yaml
from arduino_tasks.project.yaml_tree import YamlError

Chooser = Callable[[str, str | None], str | None]  # From a name and its version to the version that it is to have.

_LINE = re.compile(r"[^\r\n\x85\u2028\u2029]*(?:\r\n|[\r\n\x85\u2028\u2029]|$)")  # As YAML counts lines.
_VERSION_AT_END = re.compile(r"""(?: \([^()]*\))?(["']?)$""")


@dataclass(frozen=True)
class Edit:
    path: Path
    label: str
    before: str
    after: str

    def diff(self) -> Iterator[str]:
        old, new = self.before.splitlines(), self.after.splitlines()
        return difflib.unified_diff(old, new, f"a/{self.label}", f"b/{self.label}", lineterm="", n=1)


def edit(path: Path, label: str, choose: Chooser) -> Edit | None:
    before = read_config(path, label)
    try:
        pins = [(node, name, choose(name, version), version) for node, name, version in sketch_yaml.pin_nodes(before)]
        lines = _LINE.findall(before)
        if any(new != old and node.end[0] >= node.line for node, _, new, old in pins):
            raise TasksError(f"{label}: a version is not written on one line with its name. No file was changed.")
        for (line, column), version in sorted(
            {it[0].end: it[2] for it in pins if it[2] != it[3]}.items(), reverse=True
        ):
            head = _VERSION_AT_END.sub(rf" ({version})\1", lines[line][:column], count=1)
            lines[line] = head + lines[line][column:]
        after = "".join(lines)
        if [it[1:] for it in sketch_yaml.pin_nodes(after)] != [it[1:3] for it in pins]:
            raise TasksError(f"{label}: cannot change a version as it is written. No file was changed.")
    except YamlError as error:
        raise TasksError(f"{label}:{error.line}: {error}. No file was changed.") from None
    if broken := set(sketch_yaml.parse(after.encode()).broken) - set(sketch_yaml.parse(before.encode()).broken):
        raise TasksError(f"The change would break {label}:{min(broken)[1]} No file was changed.")
    return Edit(path.resolve(), label, before, after) if after != before else None


def apply(edits: Sequence[Edit]) -> None:
    for it in edits:
        if not os.access(it.path, os.W_OK):
            raise TasksError(f"{it.label} is read-only. No file was changed.")
    originals = {it.path: it.path.read_bytes() for it in edits}
    try:
        with contextlib.ExitStack() as drafts:  # All are written before any takes its place.
            for it in edits:
                mark = codecs.BOM_UTF8 if originals[it.path].startswith(codecs.BOM_UTF8) else b""
                _write(drafts.enter_context(replacing(it.path)), mark + it.after.encode(), it.path)
    except BaseException:
        for path, data in originals.items():
            if path.read_bytes() != data:
                with replacing(path) as draft:
                    _write(draft, data, path)
        raise


def _write(draft: Path, data: bytes, original: Path) -> None:
    draft.write_bytes(data)
    shutil.copymode(original, draft)
