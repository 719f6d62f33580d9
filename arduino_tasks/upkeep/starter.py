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

_WORKFLOWS = {
    "github": {".github/workflows/arduino.yml": "github.yml"},
    "gitlab": {".gitlab-ci.yml": "gitlab.yml", ".gitlab-setup.yml": "gitlab-setup.yml"},
}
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
    """Yields a line for each file. Nothing is written until all that is needed has been found."""
    fqbns = [it if ":" in it else f"arduino:avr:{it}" for it in dict.fromkeys(boards or ["uno"])]
    platforms = {fqbn: _platform(fqbn, index_urls, catalogue) for fqbn in fqbns}
    is_library = (root / "library.properties").is_file() or (any(root.glob("*.h")) and (root / "examples").is_dir())
    libraries, lacking = _dependencies(root, catalogue)
    # A library's other sketches, as in `extras`, are seldom meant to build for every board.
    homes = [root / "examples", root / "tests/Hello"] if is_library and (root / "examples").is_dir() else [root]
    files = {root / "noxfile.py": NOXFILE}
    for home in homes:
        own = [f"dir: {relative_name(root, home)}"] if is_library else []
        present = (home / name for name in sketch_yaml.FILE_NAMES if (home / name).exists())
        files[next(present, home / "sketch.yaml")] = _profiles(platforms, [*own, *map(str, libraries)])
    if not (root / "tests/Hello").exists():
        files |= {root / "tests/Hello/Hello.ino": _SKETCH, root / "tests/Hello/test_hello.py": _TEST}
    else:
        files.pop(root / "tests/Hello/sketch.yaml", None)
    for name, template in _WORKFLOWS.get(workflow or "", {}).items():
        files[root / name] = (Path(__file__).parents[1] / "templates/workflows" / template).read_text(encoding="utf-8")
    for path, text in files.items():
        yield _write(path, text, relative_name(path, root))
    yield from (
        f"The dependency {name} is not in the library index. Add it to `libraries` yourself." for name in lacking
    )
    if workflow:
        yield "The workflow installs requirements.txt. Put arduino-tasks into it, as you installed it here."
    yield "Next: `nox` builds, and `nox -s hw -- --port=PORT` tests on a board."


def _write(path: Path, text: str, name: str) -> str:
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with path.open("x", encoding="utf-8", newline="\n") as file:
            file.write(text)
    except FileExistsError:
        lacks_import = text is NOXFILE and b"arduino_tasks" not in path.read_bytes()
        return f"Kept    {name}" + (f", to which you must add: {NOXFILE.strip()}" if lacks_import else "")
    return f"Created {name}"


def _platform(fqbn: str, index_urls: Sequence[str], catalogue: Catalogue) -> Platform:
    if not sketch_yaml.FQBN.fullmatch(fqbn):
        raise TasksError(f"`{fqbn}` is not an FQBN, which reads vendor:architecture:board.")
    name = ":".join(fqbn.split(":")[:2])
    urls = [None, *index_urls, *catalogue.configured_urls]
    for url in urls:
        if version := newest(catalogue.platforms(url).get(name, ())):
            if url and url not in index_urls and url != without_credentials(url):
                raise TasksError(
                    f"The index of {name} has credentials. To write them into sketch.yaml, pass --index-url."
                )
            return Platform(name, version, url)
    hint = did_you_mean(name, (known for url in urls for known in catalogue.platforms(url)))
    raise TasksError(f"No package index has the platform {name}.{hint} Name its vendor's index with --index-url.")


def _dependencies(root: Path, catalogue: Catalogue) -> tuple[list[Library], list[str]]:
    """What `library.properties` depends on, and what those do in turn: a profile installs only what it lists."""
    file = root / "library.properties"
    line = re.search(r"^\s*depends\s*=(.*)", read_config(file, file.name), re.MULTILINE) if file.is_file() else None
    wanted = [
        (it[1].strip(), it[2])
        for it in re.finditer(r"([^,(]+)(?:\(\s*(?:=\s*([\w.+-]+)\s*\))?[^,]*)?", line[1] if line else "")
    ]
    found: dict[str, str | None] = {}
    while wanted:
        name, exact = wanted.pop(0)
        if name and name not in found:
            found[name] = version = exact or newest(catalogue.versions(Library(name)) or ())
            wanted += ((it, None) for it in catalogue.dependencies(Library(name, version)))
    return [Library(*it) for it in found.items() if it[1]], [name for name, version in found.items() if not version]


def _profiles(platforms: dict[str, Platform], libraries: Sequence[str]) -> str:
    lines, names = ["profiles:"], list[str]()
    for fqbn, platform in platforms.items():
        name = fqbn.split(":")[2]
        names.append(name if name not in names else f"{name}-{len(names) + 1}")
        lines += [f"  {_quoted(names[-1])}:", f"    fqbn: {fqbn}", "    platforms:", f"      - platform: {platform}"]
        if platform.index_url:
            lines.append(f"        platform_index_url: {json.dumps(platform.index_url)}")
        if libraries:
            lines += ["    libraries:", *(f"      - {it}" for it in libraries)]
    return "\n".join([*lines, f"default_profile: {_quoted(names[0])}", ""])


def _quoted(name: str) -> str:
    """arduino-cli does not find a profile whose name reads as a number, such as the board 101."""
    return name if name[0].isalpha() else json.dumps(name)
