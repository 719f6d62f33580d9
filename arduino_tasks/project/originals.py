"""Finds the user's own file behind a path that a compiler has recorded."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from pathlib import Path


def original_of(recorded: str, sketch_folder: Path, library_folders: Sequence[Path] = ()) -> Path | None:
    """The compiler may have read a copy of the sketch, or the same files in another checkout."""
    folders_by_name = [("sketch", sketch_folder)]  # arduino-cli copies a sketch to `sketch` in its build folder.
    folders_by_name += [(folder.name, folder) for folder in (sketch_folder, *library_folders)]
    parts = re.split(r"[/\\]", recorded)
    for index, part in enumerate(parts[:-1]):
        for name, folder in folders_by_name:
            candidate = folder.joinpath(*parts[index + 1 :]) if part == name else None
            if candidate and os.path.isfile(candidate):
                return Path(os.path.normpath(candidate))
    return None
