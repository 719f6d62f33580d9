"""A repository of 2,000 cells."""

from __future__ import annotations

from ci.bench.measuring import NOX, Bench, show, verdict
from ci.lab import VENDOR_INDEX

SKETCHES = 500


def two_thousand_cells(bench: Bench) -> None:
    """They use the host core, so that the one build that fills the cache takes minutes less."""
    project = bench.folder / "scale"
    (project / "src").mkdir(parents=True)
    (project / "noxfile.py").write_text("from arduino_tasks.sessions import build, matrix\n")
    (project / "library.properties").write_text("name=Shared\nversion=1.0.0\n")
    for number in range(100):
        (project / f"src/Shared{number}.h").write_text(f"int shared{number}();\n")
    platform = f"      - platform: lab:host (1.0.0)\n        platform_index_url: {VENDOR_INDEX}\n"
    profile = f"    fqbn: lab:host:host\n    platforms:\n{platform}    libraries:\n      - dir: ../..\n"
    for number in range(SKETCHES):
        (sketch := project / "examples" / f"S{number}").mkdir(parents=True)
        (sketch / f"S{number}.ino").write_text(f"void setup() {{ Serial.print({number}); }}\nvoid loop() {{}}\n")
        (sketch / "sketch.yaml").write_text(
            f"# {number}\nprofiles:\n" + "".join(f"  {it}:\n{profile}" for it in "abcd")
        )
    bench.run(None, ["git", "init", "-q"], project)
    bench.run("2,000 cells, first build", [*NOX, "-s", "build"], project)
    for _ in range(bench.rounds):
        bench.run("nox alone, at scale", [*NOX, "--list"], project)
        bench.run("2,000 cells, matrix", [*NOX, "-s", "matrix"], project)
        bench.run("2,000 cells, nothing changed", [*NOX, "-s", "build"], project)
    rows = [["case", "time", "times nox's start", "peak memory", "reach"]]
    for label, most in (
        ("2,000 cells, matrix", 2),
        ("2,000 cells, nothing changed", 5),
        ("2,000 cells, first build", None),
    ):
        seconds, megabytes = bench.seconds(label), bench.megabytes(label)
        target = verdict(
            f"{most} s and 200 MB" if most else "200 MB", megabytes < 200 and seconds < (most or seconds + 1)
        )
        rows.append(
            [
                label,
                f"{seconds:.2f} s",
                f"{seconds / bench.seconds('nox alone, at scale'):.1f}",
                f"{megabytes:.0f} MB",
                target,
            ]
        )
    show(f"Scale, medians of {bench.rounds}", rows)
