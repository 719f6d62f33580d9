"""ci/nox -s bench -- [NAME ...] [--rounds N]"""

from __future__ import annotations

import argparse
import tempfile
from pathlib import Path

from ci.bench import builds, plugin, scale
from ci.bench.measuring import Bench
from ci.lab import session

BENCHMARKS = {
    "builds": builds.plain,
    "library": builds.with_library,
    "scale": scale.cells,
    "suite": plugin.suite,
    "overhead": plugin.overhead,
    "pool": plugin.pool,
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="ci/nox -s bench --")
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {', '.join(BENCHMARKS)} (default: all)")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    if unknown := set(options.names) - BENCHMARKS.keys():
        parser.error(f"no such benchmark: {', '.join(unknown)}")
    for name in options.names or BENCHMARKS:
        with tempfile.TemporaryDirectory(prefix="bench-") as temporary:
            folder = Path(temporary).resolve()
            with session.environment(folder / "lab") as env:
                env.pop("PYTHONDONTWRITEBYTECODE", None)  # Users run from bytecode.
                # Under xdist pytest deletes old temporary folders, and those of our tests take it many seconds.
                env["TMPDIR"] = tempfile.mkdtemp(dir=folder)
                BENCHMARKS[name](Bench(folder, env, options.rounds))


if __name__ == "__main__":
    main()
