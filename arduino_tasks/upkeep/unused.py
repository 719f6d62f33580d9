"""Finds the profile installs that no known project pins. In doubt an install is kept."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterator
from pathlib import Path

from arduino_tasks.errors import TasksError
from arduino_tasks.files import read_config
from arduino_tasks.project import sketch_yaml
from arduino_tasks.project.discovery import entries, find_sketches
from arduino_tasks.project.repository import Project
from arduino_tasks.project.settings import Settings
from arduino_tasks.project.yaml_tree import YamlError
from arduino_tasks.toolchain import installs
from arduino_tasks.toolchain.cli import Cli

_PIN_IN_TEXT = re.compile(r"""(?:^|: |- |["'\[,{])\s*([\w.][\w. :-]{0,200}?) \(([^()\s]+)\)""", re.MULTILINE)


def unpinned_installs(cli: Cli, roots: list[Path]) -> list[Path]:
    held = {name: Path(entry) for name, entry in entries(cli.data / "internal").items()}
    pinned = tuple({installs.folder_prefix(pin) for root in roots for pin in _pins(root)})
    needed = [it for name, folder in held.items() if name.startswith(pinned) for it in _dependencies(folder)]
    kept = (*pinned, *map(installs.folder_prefix, needed))
    return (
        [] if (cli.data / "internal").is_symlink() else [it for name, it in held.items() if not name.startswith(kept)]
    )


def _pins(root: Path) -> Iterator[str]:
    """Also of the sketches that the settings leave out, and of files that are broken for the moment."""
    project = Project(root, Settings())
    for file in {project.profile_file(project.sketch(main_file)) for main_file in find_sketches(root)} - {None}:
        try:
            text = read_config(Path(str(file)), str(file))
        except TasksError as error:
            raise TasksError(f"{error} What it pins is unknown, so nothing was removed.") from None
        with contextlib.suppress(YamlError):
            yield from (f"{name}@{version}" for _, name, version in sketch_yaml.pin_nodes(text))
        for name, version in _PIN_IN_TEXT.findall(re.sub(r"#.*", "", text)):
            yield f"{name.rpartition(': ')[2]}@{version}"


def _dependencies(platform: Path) -> Iterator[str]:
    """Discoveries and monitors are named with no version, so each of their versions stays."""
    for key, listed in installs.release(platform).items():
        for it in listed or () if key.endswith("Dependencies") else ():
            name = ":".join(filter(None, (it.get("packager"), it.get("name"))))
            yield f"{name}@{it['version']}" if it.get("version") else name
