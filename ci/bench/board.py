"""`build` against a loop of arduino-cli with its own caches, on any board that is installed."""

from __future__ import annotations

from pathlib import Path

from arduino_tasks import system
from arduino_tasks.files import remove
from ci.bench.builds import BUILD, append
from ci.bench.measuring import NOX, Bench, show, verdict

SKETCHES = 12
CASES = ("no build cache", "one sketch edited", "nothing changed")
MOST_CPU = 1.1  # Times the loop's, apart from nox's start.

_BUSES = {
    1: ("#include <Wire.h>", "Wire.begin();"),
    4: ("#include <SPI.h>", "SPI.begin();"),
    7: ("#include <Wire.h>\n#include <SPI.h>", "Wire.begin(); SPI.begin();"),
    10: ("#include <Wire.h>", "Wire.begin();"),
}


def _write_sketch(project: Path, number: int) -> list[str]:
    """Six have a header of their own, four a define, and four use Wire or SPI. Returns the loop's arguments."""
    folder = project / f"Sketch{number}"
    folder.mkdir(parents=True)
    arguments = [str(folder)]
    includes, start = _BUSES.get(number, ("", ""))
    shown = [str(number)]
    if number % 2 == 0:
        (folder / "config.h").write_text(f"#pragma once\nconst int interval = {100 + number};\n")
        includes += '\n#include "config.h"'
        shown.append("interval")
    if number % 3 == 0:
        flag = f"SKETCH_OPTION_{number}"
        (folder / "build_config.toml").write_text(f"[flags]\n{flag} = true\n")
        arguments += ["--build-property", f"compiler.cpp.extra_flags=-D{flag}"]
        shown.append(flag)
    setup = f"void setup() {{ Serial.begin(115200); {start} }}"
    loop = f"void loop() {{ Serial.println({' + '.join(shown)}); delay(100); }}"
    (folder / f"{folder.name}.ino").write_text(f"{includes}\n{setup}\n{loop}\n")
    return arguments


def measure(bench: Bench, fqbn: str) -> None:
    project = bench.folder / "board"
    sketches = [_write_sketch(project, number) for number in range(SKETCHES)]
    (project / "noxfile.py").write_text("from arduino_tasks.sessions import build\n")
    for arguments in sketches:
        Path(arguments[0], "sketch.yaml").write_text(f"default_fqbn: {fqbn}\n")
    commands = (system.shell_line(["arduino-cli", "compile", *arguments]) for arguments in sketches)
    loop = ["sh", "-ec", "\n".join(commands)]
    caches = {"ARDUINO_BUILD_CACHE_PATH": str(bench.folder / "theirs"), "XDG_CACHE_HOME": str(bench.folder / "ours")}

    def both(case: str) -> None:
        bench.run(f"{case}, loop", loop, project, **caches)
        bench.run(f"{case}, ours", BUILD, project, **caches)

    for number in range(bench.rounds):
        for folder in (*map(Path, caches.values()), *project.glob("*/build")):
            remove(folder)
        both("no build cache")
        append(project / "Sketch5/Sketch5.ino", f"int edit{number}() {{ return {number}; }}\n")
        both("one sketch edited")
        both("nothing changed")
        bench.run("nox alone", [*NOX, "--list"], project)
    # A figure counts only if the firmware is right. These three have every kind of sketch between them.
    checked = bench.run(None, [*BUILD, "--", "--verify", "Sketch5", "Sketch6", "Sketch7"], project, **caches)

    rows = [["case", "loop", "build", "speed-up", "loop's CPU", "build's CPU", "CPU"]]
    rows += (_row(bench, case) for case in CASES)
    show(f"{SKETCHES} sketches for {fqbn} on {system.usable_cores()} cores, medians of {bench.rounds}", rows)
    print(f"nox alone starts in {bench.seconds('nox alone'):.2f} s.")
    print("With --verify:", next(line for line in checked.output.splitlines() if " fresh" in line and " in " in line))


def _row(bench: Bench, case: str) -> list[str]:
    loop = bench.seconds(f"{case}, loop")
    ours = bench.seconds(f"{case}, ours")
    loop_cpu = bench.cpu_seconds(f"{case}, loop")
    our_cpu = bench.cpu_seconds(f"{case}, ours")
    share = (our_cpu - bench.cpu_seconds("nox alone")) / loop_cpu
    wall = [f"{loop:.1f} s", f"{ours:.2f} s", f"{loop / ours:.1f}x"]
    cpu = [f"{loop_cpu:.1f} s", f"{our_cpu:.1f} s", verdict(f"{share:.2f}x for {MOST_CPU}x", share <= MOST_CPU)]
    return [case, *wall, *cpu]
