"""Where arduino-cli keeps a profile's platforms, tools and libraries, and how they get there safely.

arduino-cli takes no lock for these installs, and trusts any folder that it finds, even one that a killed run left.
"""

from __future__ import annotations

import contextlib
import hashlib
import os
import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import quote

from arduino_tasks import locking
from arduino_tasks.errors import TasksError
from arduino_tasks.files import read_record, remove
from arduino_tasks.processes import ProcessGroup
from arduino_tasks.project.discovery import entries
from arduino_tasks.project.model import Library, Platform, Profile
from arduino_tasks.project.settings import Limit
from arduino_tasks.toolchain import properties, stub_sketch
from arduino_tasks.toolchain.cli import Cli, Reply, reply

RECEIPT = "installed.json"  # arduino-cli writes it last.


class MissingLibraryError(TasksError):
    """A pinned library could not be installed. The index may be too old to have it."""


def folder_prefix(name: str) -> str:
    """How the folder of `name@version` begins."""
    return re.sub(r"^[.-]|[^A-Za-z0-9.-]", "_", f"{name}_")[:64]


def _folder(cli: Cli, name: str, hashed: str) -> Path:
    return cli.data / "internal" / (folder_prefix(name) + hashlib.sha256(hashed.encode()).hexdigest()[:16])[:64]


def _index_url(platform: Platform) -> str:
    """As Go writes it."""
    return quote(platform.index_url or "", safe="%/:=&?~#+!$,;'@()*[]")


def platform_folder(cli: Cli, platform: Platform) -> Path:
    name, url = f"{platform.name}@{platform.version}", _index_url(platform)
    return _folder(cli, name, f"{name} ({url})" if url else name)


def library_folder(cli: Cli, library: Library) -> Path:
    name = f"{library.name}@{library.version or ''}"
    return _folder(cli, name, name) / library.name


def release(folder: Path) -> dict[str, Any]:
    """What the index said about an installed platform."""
    try:
        return dict(read_record(folder / RECEIPT)["packages"][0]["platforms"][0])
    except (LookupError, TypeError):
        return {}


def needs_libraries(platform: Path) -> bool:
    """For an unpinned profile, arduino-cli then takes their newest versions from the library index."""
    return bool(release(platform).get("libraryDependencies"))


def folders(cli: Cli, profile: Profile) -> dict[Path, str]:
    """The folders that a profile pins, with the name of each. A platform's tools are known once it is there."""
    platforms = profile.platforms if profile.pinned else ()
    releases = [release(platform_folder(cli, it)) for it in platforms]
    found = {platform_folder(cli, it): f"platform {it}" for it in platforms}
    # A tool's folder depends on the index of the platform that is named as the tool's packager, as ESP32's is.
    urls = {described.get("name"): _index_url(it) for it, described in zip(platforms, releases, strict=True)}
    for tool in (it for described in releases for it in described.get("toolsDependencies") or ()):
        name = f"{tool['packager']}:{tool['name']}@{tool['version']}"
        found[_folder(cli, name, name + urls.get(tool["packager"], ""))] = f"tool {name}"
    return found | {library_folder(cli, it): f"library {it}" for it in profile.index_libraries}


def missing(cli: Cli, profile: Profile) -> dict[Path, str]:
    """The pinned folders that are absent or incomplete."""

    def whole(folder: Path, name: str) -> bool:
        if name.startswith("platform"):
            return bool(release(folder)) and (folder / "boards.txt").is_file()
        return bool(entries(folder))

    return {folder: name for folder, name in folders(cli, profile).items() if not whole(folder, name)}


def lock(cli: Cli, group: ProcessGroup) -> contextlib.AbstractContextManager[None]:
    """The right to change arduino-cli's data folder. It lives there, so runs with different caches share it."""
    cli.data.mkdir(parents=True, exist_ok=True)
    if not os.access(cli.data, os.W_OK):  # Baked into an image: nobody can install, so nobody can clash.
        return contextlib.nullcontext()
    return locking.exclusive(cli.data / "arduino-tasks.lock", f"changing {cli.data}", cancelled=group.is_cancelled)


def install(cli: Cli, profile: Profile, group: ProcessGroup, limit: Limit, tell: Callable[[str], None]) -> None:
    """Install or repair what the profile pins. The caller holds the `lock`."""
    if cli.offline and (lacking := missing(cli, profile)):
        raise TasksError(f"Not installed, and --offline is given: {', '.join(lacking.values())}.")
    answer = None
    # A platform's broken tool shows only once the platform is there, hence a second round.
    for _ in range(2):
        lacking = missing(cli, profile)
        if not lacking or (answer and not any(map(Path.exists, lacking))):
            break
        tell(f"Installing {', '.join(lacking.values())}")
        for folder in lacking:
            remove(folder)
        answer = _show_properties(cli, replace(profile, libraries=profile.index_libraries), group, limit)
    if lacking := missing(cli, profile):
        # With only a library missing, arduino-cli exits 0.
        cause = answer.cause if answer else ""
        first, advice, kind = next(iter(lacking.values())), "Check its name and version.", TasksError
        if any(not library.version for library in profile.index_libraries):
            advice = "A profile's libraries need a version, as in `Servo (1.2.2)`."
        elif first.startswith("library"):
            kind = MissingLibraryError
        raise kind("\n".join(filter(None, (f"Cannot install the {first}.", cause, advice))))


def read_properties(cli: Cli, profile: Profile, group: ProcessGroup, limit: Limit, data: Path) -> dict[str, str]:
    """A board's unexpanded properties. The caller holds the `lock`: arduino-cli may install its own helpers."""
    answer = _show_properties(cli, replace(profile, libraries=()), group, limit, data)
    if not answer.ok:
        name = ":".join(profile.fqbn.split(":")[:2])
        absent = not profile.pinned and name in answer.cause and not answer.fields.get("builder_result")
        advice = f"\nIf {name} is not installed, run `arduino-cli core install {name}` or pin it in a profile."
        raise TasksError(f"Cannot use the board {profile.fqbn}.\n{answer.cause}{advice if absent else ''}")
    values = properties.parse(answer.fields["builder_result"]["build_properties"])
    return {key: value.replace(str(data), str(cli.data)) for key, value in values.items()}


def _show_properties(cli: Cli, profile: Profile, group: ProcessGroup, limit: Limit, data: Path | None = None) -> Reply:
    """Loading a profile installs it, and showing properties compiles nothing."""
    with stub_sketch.empty_sketch(profile) as sketch:
        arguments = ["compile", "--json", "--show-properties=unexpanded", *stub_sketch.board_arguments(profile)]
        arguments += ["--build-path", str(sketch / "build"), str(sketch)]
        return reply(cli.run(arguments, group, limit, env=cli.environment(data)))
