"""A cell's folder `<sketch>/build/<profile>`. Whatever else the user keeps there is left alone."""

from __future__ import annotations

import contextlib
import os
import re
import shutil
from collections.abc import Callable, Collection, Mapping
from pathlib import Path

from arduino_tasks.builds import manifest
from arduino_tasks.builds.digests import Snapshot
from arduino_tasks.files import TEMPORARY_PREFIX, relative_name, temporary_beside, write_text
from arduino_tasks.project.discovery import entries
from arduino_tasks.project.model import Cell

Copy = Callable[[Mapping[str, Path]], bool]  # Writes each named file to its path. False if it could not.

IGNORE_FILE = ".gitignore"
IGNORE_TEXT = "# Made by arduino-tasks.\n*\n"

# How the names of arduino-cli's outputs end. Where there is no manifest, only these are taken for firmware.
_EXPORTED = re.compile(
    r"(?:\.(?:with_bootloader|bootloader|partitions|merged))?\.(?:bin|eep|elf|exe|hex|map|out|uf2|zip)"
)


def is_current(folder: Path, files: Mapping[str, str], snapshot: Snapshot) -> bool:
    return all(snapshot.file(os.path.join(folder, name)) == digest for name, digest in files.items())


def copier(sources: Mapping[str, Path]) -> Copy:
    def copy(targets: Mapping[str, Path]) -> bool:
        for name, target in targets.items():
            shutil.copy(sources[name], target)
        return True

    return copy


def publish(folder: Path, main_file: str, names: Collection[str], copy: Copy) -> bool:
    """Replace the firmware with the files that `copy` writes. False, with no firmware left, if it cannot write one."""
    if not (folder / IGNORE_FILE).exists():
        write_text(folder / IGNORE_FILE, IGNORE_TEXT)
    withdraw(folder, main_file)
    temporaries = {name: temporary_beside(folder / "draft") for name in names}
    try:
        if not copy(temporaries):
            return False
        # The manifest goes first, so that firmware cut short by a kill can be told from complete firmware.
        for name in sorted(names, key=lambda name: name != manifest.FILE_NAME):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            temporaries[name].replace(folder / name)
    finally:
        for temporary in temporaries.values():
            temporary.unlink(missing_ok=True)
    return True


def own_files(folder: Path, main_file: str) -> list[Path]:
    """What we, or arduino-cli, put into a firmware folder. The manifest comes last."""
    listed = manifest.read(folder).get("firmware")
    present = entries(folder)
    if not isinstance(listed, dict):
        listed = [name for name in present if name.startswith(main_file) and _EXPORTED.fullmatch(name, len(main_file))]
    transient = (name for name in present if name.startswith(TEMPORARY_PREFIX) or ".host-arduino." in name)
    paths = [folder / name for name in (*sorted({*listed, *transient}), manifest.FILE_NAME)]
    inside = (path for path in paths if path.parent.resolve().is_relative_to(folder.resolve()))
    return [path for path in inside if path.is_file() or path.is_symlink()]


def withdraw(folder: Path, main_file: str) -> None:
    """Delete the firmware and its manifest."""
    for path in own_files(folder, main_file):
        path.unlink(missing_ok=True)
        if path.parent != folder:
            with contextlib.suppress(OSError):  # It holds more.
                path.parent.rmdir()


def export(cell: Cell, tree: Path) -> None:
    """Copy the firmware to where it would be if `tree` were the project."""
    source = cell.firmware_folder
    main_file = cell.sketch.main_file.name
    names = [relative_name(path, source) for path in own_files(source, main_file)]
    target = tree / cell.sketch.id / "build" / cell.build_name
    if target.resolve() != source.resolve():
        publish(target, main_file, names, copier({name: source / name for name in names}))
