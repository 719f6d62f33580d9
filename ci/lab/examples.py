"""Writes the benchmark's project: Arduino's own example sketches, each with four profiles."""

from __future__ import annotations

import shutil
from pathlib import Path

from ci.lab import UNPACKED

BOARDS = ("uno", "nano", "mega", "leonardo")


def profiles(extra: str = "") -> str:
    """A sketch.yaml. `extra` is added to each profile."""
    one = "  {0}:\n    fqbn: arduino:avr:{0}\n    platforms:\n      - platform: arduino:avr (1.8.7)\n"
    return "profiles:\n" + "".join(one.format(name) + extra for name in BOARDS) + "default_profile: uno\n"


def write(target: Path, count: int = 12) -> list[Path]:
    """Every third sketch uses one of the platform's libraries. Returns the sketches' folders."""
    every = sorted((UNPACKED / "usr/share/doc/arduino/examples").glob("0[1-68]*/*/*.ino"))
    plain = [ino for ino in every if "#include" not in ino.read_text() and "Serial1" not in ino.read_text()]
    docs = Path("/usr/share/doc/arduino-core-avr/examples")
    with_library = [ino for name in ("Wire", "SPI", "SoftwareSerial") for ino in sorted(docs.glob(f"{name}/*/*.ino"))]
    sketches = []
    for number in range(count):
        pool, index = (with_library, number // 3) if number % 3 == 2 else (plain, number - number // 3)
        source = pool[index % len(pool)]
        sketches.append(sketch := target / "examples" / f"{number:04}" / source.stem)
        shutil.copytree(source.parent, sketch, ignore=shutil.ignore_patterns("*.png", "*.txt"))
        (sketch / "sketch.yaml").write_text(profiles())
    (target / "noxfile.py").write_text("from arduino_tasks.sessions import build, hw, matrix\n")
    return sketches
