"""The files that `init` writes into a repository."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from arduino_tasks.errors import TasksError, did_you_mean
from arduino_tasks.files import read_config, relative_name
from arduino_tasks.log import without_credentials
from arduino_tasks.project import sketch_yaml
from arduino_tasks.project.model import Library, Platform
from arduino_tasks.toolchain.catalogue import Catalogue, newest
from arduino_tasks.upkeep import workflows

# One entry of `depends=`. Of the constraints on a version, only `(=1.2.3)` is used.
_DEPENDENCY = re.compile(r"(?P<name>[^,(]+)(?:\(\s*(?:=\s*(?P<version>[\w.+-]+)\s*\))?[^,]*)?")
_SESSIONS = "boards, build, ci_plan, clean_caches, doctor, hw, matrix, pins, sizes, update_index"
NOXFILE = f"from arduino_tasks.sessions import {_SESSIONS}\n"
_SKETCH = """void setup() { Serial.begin(115200); }

void loop() {
  if (Serial.read() == '?') Serial.println("ready");
}
"""
_TEST = """def test_the_board_answers(dut):
    dut.wait_ready("?", "ready")
"""


def set_up(
    root: Path, boards: Sequence[str], index_urls: Sequence[str], workflow: str | None, catalogue: Catalogue
) -> Iterator[str]:
    """Create the files, and yield a message for each. Nothing is written until every version has been looked up."""
    platforms = {}
    for board in boards or ["uno"]:
        fqbn = board if ":" in board else f"arduino:avr:{board}"
        platforms[fqbn] = _platform(fqbn, index_urls, catalogue)
    libraries, unknown_libraries = _dependencies(root, catalogue)

    files = {root / "noxfile.py": NOXFILE}
    files |= _profile_files(root, platforms, libraries)
    hello = root / "tests/Hello"
    if hello.exists():
        files.pop(hello / "sketch.yaml", None)
    else:
        files[hello / "Hello.ino"] = _SKETCH
        files[hello / "test_hello.py"] = _TEST
    if workflow:
        files |= workflows.files(root, workflow)

    for path, text in files.items():
        yield _write(path, text, relative_name(path, root))
    for name in unknown_libraries:
        yield f"The dependency {name} is not in the library index. Add it to `libraries` yourself."
    if workflow:
        yield from workflows.advice(root, workflow)
    yield "Next: `nox` builds, and `nox -s hw -- --port=PORT` tests on a board."


def _profile_files(root: Path, platforms: dict[str, Platform], libraries: Sequence[Library]) -> dict[Path, str]:
    """The text of each sketch.yaml, by its path."""
    has_examples = (root / "examples").is_dir()
    is_library = (root / "library.properties").is_file() or (has_examples and any(root.glob("*.h")))
    # A library's other sketches, as in `extras`, are seldom meant to build for every board.
    folders = [root / "examples", root / "tests/Hello"] if is_library and has_examples else [root]
    files = {}
    for folder in folders:
        entries = [str(library) for library in libraries]
        if is_library:
            entries.insert(0, f"dir: {relative_name(root, folder)}")
        existing = [name for name in sketch_yaml.FILE_NAMES if (folder / name).exists()]
        name = existing[0] if existing else "sketch.yaml"
        files[folder / name] = _profiles(platforms, entries)
    return files


def _write(path: Path, text: str, name: str) -> str:
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with path.open("x", encoding="utf-8", newline="\n") as file:
            file.write(text)
    except FileExistsError:
        if text is NOXFILE and b"arduino_tasks" not in path.read_bytes():
            return f"Kept    {name}, to which you must add: {NOXFILE.strip()}"
        return f"Kept    {name}"
    return f"Created {name}"


def _platform(fqbn: str, index_urls: Sequence[str], catalogue: Catalogue) -> Platform:
    if not sketch_yaml.FQBN.fullmatch(fqbn):
        raise TasksError(f"`{fqbn}` is not an FQBN, which reads vendor:architecture:board.")
    name = ":".join(fqbn.split(":")[:2])
    urls = [None, *index_urls, *catalogue.configured_urls]
    known_names: list[str] = []
    for url in urls:
        versions_by_name = catalogue.platforms(url)
        known_names += versions_by_name
        if version := newest(versions_by_name.get(name, ())):
            if url and url not in index_urls and url != without_credentials(url):
                raise TasksError(
                    f"The index of {name} has credentials. To write them into sketch.yaml, pass --index-url."
                )
            return Platform(name, version, url)
    hint = did_you_mean(name, known_names)
    raise TasksError(f"No package index has the platform {name}.{hint} Name its vendor's index with --index-url.")


def _dependencies(root: Path, catalogue: Catalogue) -> tuple[list[Library], list[str]]:
    """The libraries that `library.properties` depends on, and the names of those that are not in the index.

    Indirect dependencies are included, since a profile installs only what it lists.
    """
    pending = _declared_dependencies(root / "library.properties")
    libraries = []
    unknown = []
    seen = set()
    while pending:
        wanted = pending.pop(0)
        if not wanted.name or wanted.name in seen:
            continue
        seen.add(wanted.name)
        library = Library(wanted.name, wanted.version or newest(catalogue.versions(wanted) or ()))
        if library.version:
            libraries.append(library)
        else:
            unknown.append(library.name)
        pending += map(Library, catalogue.dependencies(library))
    return libraries, unknown


def _declared_dependencies(file: Path) -> list[Library]:
    if not file.is_file():
        return []
    line = re.search(r"^\s*depends\s*=(.*)", read_config(file, file.name), re.MULTILINE)
    if not line:
        return []
    return [Library(match["name"].strip(), match["version"]) for match in _DEPENDENCY.finditer(line[1])]


def _profiles(platforms: dict[str, Platform], libraries: Sequence[str]) -> str:
    """The text of a sketch.yaml with a profile for each FQBN."""
    lines = ["profiles:"]
    names: list[str] = []
    for fqbn, platform in platforms.items():
        name = fqbn.split(":")[2]
        if name in names:
            name = f"{name}-{len(names) + 1}"
        names.append(name)
        lines += [f"  {_quoted(name)}:", f"    fqbn: {fqbn}", "    platforms:", f"      - platform: {platform}"]
        if platform.index_url:
            lines.append(f"        platform_index_url: {json.dumps(platform.index_url)}")
        if libraries:
            lines.append("    libraries:")
            lines += [f"      - {library}" for library in libraries]
    lines.append(f"default_profile: {_quoted(names[0])}")
    return "\n".join(lines) + "\n"


def _quoted(name: str) -> str:
    """arduino-cli does not find a profile whose name reads as a number, such as the board 101."""
    return name if name[0].isalpha() else json.dumps(name)
