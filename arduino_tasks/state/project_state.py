"""What we remember of each project between runs: a file of each kind, in the cache folder."""

from __future__ import annotations

import hashlib
from pathlib import Path

from arduino_tasks import system
from arduino_tasks.files import read_record, write_json
from arduino_tasks.project.discovery import entries

_PROJECTS = "projects"


def file_for(kind: str, root: Path) -> Path:
    return system.cache_folder() / kind / hashlib.sha256(bytes(root)).hexdigest()[:32]


def note_project(root: Path) -> None:
    if read_record(file := file_for(_PROJECTS, root)) != {"root": str(root)}:
        write_json(file, {"root": str(root)})


def known_projects(this: Path) -> list[Path]:
    """This one, and those that have built here and still exist."""
    noted = (read_record(entry.path).get("root") for entry in entries(system.cache_folder() / _PROJECTS).values())
    return list(dict.fromkeys((this, *(Path(root) for root in noted if root and Path(root).is_dir()))))
