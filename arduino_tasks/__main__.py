"""`python -m arduino_tasks`: the commands that need no noxfile."""

from __future__ import annotations

import argparse
import shutil
import sys
from pathlib import Path

from arduino_tasks import completion
from arduino_tasks.errors import TasksError, describe
from arduino_tasks.project.repository import Project
from arduino_tasks.sessions._flags import FLAGS

LIBRARY = Path(__file__).parent / "device" / "TestMenu"


def library(options: argparse.Namespace) -> None:
    if options.folder is None:
        print(LIBRARY)
        return
    target = options.folder / LIBRARY.name
    if target.exists():
        raise TasksError(f"{target} exists. To replace it with this release's, delete it first.")
    shutil.copytree(LIBRARY, target)
    print(f"Copied to {target}. Add it to a profile's `libraries` with `- dir:`, as a path relative to sketch.yaml.")


def init(options: argparse.Namespace) -> None:
    from arduino_tasks.sessions import _init, _invocation

    _init.run(_invocation.Invocation(Project.load(Path.cwd()), options, [], Path.cwd()))


def complete(options: argparse.Namespace) -> None:
    if options.line is None:
        print(completion.script(sys.executable))
    else:
        print(*completion.candidates(options.line, Path.cwd()), sep="\n")


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m arduino_tasks")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    command = commands.add_parser("init", help="Set up the repository in this folder. Existing files are kept.")
    for flag in FLAGS:
        if "init" in flag.sessions:
            command.add_argument(flag.name, **flag.options)
    command.set_defaults(run=init, offline=False)
    command = commands.add_parser("library", help="Copy the TestMenu library into a folder, or print where it is.")
    command.add_argument("folder", nargs="?", type=Path)
    command.set_defaults(run=library)
    command = commands.add_parser("completion", help="Print the script for tab completion in bash or zsh.")
    command.add_argument("--line", help=argparse.SUPPRESS)
    command.set_defaults(run=complete)
    options = parser.parse_args()
    try:
        options.run(options)
    except (TasksError, OSError) as error:
        print(describe(error), file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
