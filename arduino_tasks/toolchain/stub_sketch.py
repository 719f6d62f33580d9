"""Sketch folders of our own, for when arduino-cli must see another sketch.yaml than the user's."""

from __future__ import annotations

import contextlib
import json
import tempfile
from collections.abc import Iterator
from pathlib import Path

from arduino_tasks.project.model import Library, Platform, Profile


def board_arguments(profile: Profile) -> list[str]:
    return ["--profile", profile.name] if profile.declared else ["--fqbn", profile.fqbn]


def write_profile(folder: Path, profile: Profile) -> None:
    """Write a sketch.yaml with this profile alone and no port, which arduino-cli would wait to discover."""
    body: dict[str, object] = {
        "fqbn": profile.fqbn,
        "programmer": profile.programmer,
        "port_config": dict(profile.port_config),
        "platforms": [_platform_entry(platform) for platform in profile.platforms],
        "libraries": [_library_entry(library) for library in profile.libraries],
    }
    body = {key: value for key, value in body.items() if value}
    document: dict[str, object]
    if profile.declared:
        document = {"profiles": {profile.name: body}}
    else:
        document = {f"default_{key}": value for key, value in body.items()}
    # JSON is YAML, and quotes everything.
    (folder / "sketch.yaml").write_text(json.dumps(document, ensure_ascii=False), encoding="utf-8")


def _platform_entry(platform: Platform) -> dict[str, str]:
    entry = {"platform": str(platform)}
    if platform.index_url:
        entry["platform_index_url"] = platform.index_url
    return entry


def _library_entry(library: Library | Path) -> str | dict[str, str]:
    return str(library) if isinstance(library, Library) else {"dir": str(library)}


@contextlib.contextmanager
def empty_sketch(profile: Profile, main_file: str = "Probe.ino") -> Iterator[Path]:
    """A temporary sketch with no code, for the commands that need only the profile."""
    with tempfile.TemporaryDirectory(prefix="arduino-tasks-") as temporary:
        folder = Path(temporary, Path(main_file).stem).resolve()
        folder.mkdir()
        (folder / main_file).touch()
        write_profile(folder, profile)
        yield folder
