"""A second data folder that shows arduino-cli the same installs, but an empty library index.

arduino-cli parses that index, some 50 MB, at every start, which takes longer than compiling a small sketch. A
profile whose pins are all installed does not need it.
"""

from __future__ import annotations

import contextlib
import re
import shutil
from collections.abc import Callable
from pathlib import Path

from arduino_tasks.files import remove, temporary_beside, write_text
from arduino_tasks.project.model import Profile
from arduino_tasks.project.sources import is_code, library_files, platform_files
from arduino_tasks.toolchain import installs
from arduino_tasks.toolchain.cli import Cli

_NAMES_ITS_FILE = re.compile(rb"__FILE__|\bassert\s*\(")


def would_show(cli: Cli, profile: Profile) -> bool:
    """Whether the profile's code is likely to put its own path into the firmware, which the view would change."""
    files = [file for it in profile.platforms for file in platform_files(installs.platform_folder(cli, it))]
    files += [file for it in profile.index_libraries for file in library_files(installs.library_folder(cli, it))]
    compiled = (
        Path(path) for name, path in files if is_code(name) and not name.startswith(("bootloaders/", "firmwares/"))
    )
    return any(path.is_file() and _NAMES_ITS_FILE.search(path.read_bytes()) for path in compiled)


def serves(cli: Cli, profile: Profile, view: Path) -> bool:
    """False once the cache has been cleaned under a long run."""
    return all((view / real.relative_to(cli.data)).exists() for real in installs.folders(cli, profile))


def prepare(cli: Cli, profile: Profile, view: Path, same_library: Callable[[Path, Path], bool]) -> None:
    """Make `view` serve a pinned, installed profile. The caller holds the install lock."""
    libraries = {installs.library_folder(cli, library) for library in profile.index_libraries}
    shared = [cli.data / "packages", cli.data / "package_index.json", cli.data / "package_index.json.sig"]
    for real in (*shared, *installs.folders(cli, profile)):
        seen = view / real.relative_to(cli.data)
        seen.parent.mkdir(parents=True, exist_ok=True)
        if real in libraries:  # Reached through a symlink, a library would not be linked.
            if not same_library(real, seen):
                copy = shutil.copytree(real, temporary_beside(view / "copy"), ignore=shutil.ignore_patterns("examples"))
                remove(seen)
                copy.rename(seen)
        elif real.exists() and not (seen.is_symlink() and seen.readlink() == real):
            remove(seen)
            with contextlib.suppress(FileExistsError):
                seen.symlink_to(real)
    index, empty = view / "library_index.json", '{"libraries": []}'
    if not index.is_file() or index.read_bytes() != empty.encode():
        write_text(index, empty)
