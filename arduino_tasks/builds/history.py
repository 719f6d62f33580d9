"""What we remember of a cell's last build: how long it took, and its inputs, to say why it builds again."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path

from arduino_tasks.builds import manifest
from arduino_tasks.builds.inputs import Inputs
from arduino_tasks.files import read_record, relative_name, write_json


class History:
    def __init__(self, file: Path) -> None:
        self._file = file

    def note(self, inputs: Inputs, seconds: float, reads: Mapping[str, str] | None) -> None:
        """`reads` is None for a build that failed."""
        write_json(self._file, {"seconds": seconds, "parts": inputs.parts, "reads": reads})

    @property
    def seconds(self) -> float | None:
        seconds = read_record(self._file).get("seconds")
        return seconds if isinstance(seconds, float) else None

    def reasons(self, inputs: Inputs, root: Path) -> tuple[str, ...]:
        last = read_record(self._file)
        if not isinstance(before := last.get("parts"), dict):
            return ("it was not built here before",)
        now, cell = inputs.parts, inputs.cell
        found = [
            f"{part} {manifest.change_word(before.get(part), now.get(part))}"
            for part in before | now
            if before.get(part) != now.get(part)
        ]
        if any(it.startswith("the library ") for it in found) and (built := manifest.read(cell.firmware_folder)):
            changed = manifest.changed_sources(built, cell).items()
            found += (f"{relative_name(cell.sketch.folder / name, root)} {how}" for name, how in changed)
        if not isinstance(reads := last.get("reads"), dict):
            return (*dict.fromkeys(found), "its last build failed")
        for subject, state in reads.items():
            path = inputs.anchors.local(subject)
            if (current := inputs.snapshot.observe(path)) != state:
                name = relative_name(path, root) if Path(os.path.normpath(path)).is_relative_to(root) else path
                what = f"the set of headers in {name}" if subject.endswith("/") else name
                found.append(f"{what} {manifest.change_word(state, current)}")
        return tuple(dict.fromkeys(found)) or ("its firmware is not in the cache",)
