"""Every session's flags, in one table: nox hands the same arguments to each selected session."""

from __future__ import annotations

import argparse
import re
from collections.abc import Collection, Iterator, Sequence
from typing import Any, NoReturn

from arduino_tasks.errors import TasksError, did_you_mean
from arduino_tasks.project.settings import WARNING_LEVELS

TAKE_VERSIONS = ("matrix", "build", "hw")
TAKE_CELLS = (*TAKE_VERSIONS, "sizes", "ci_plan")
RUN_PYTEST = ("hw", "ci_plan")
COMPILE = ("build", "cell", "hw", "sizes")
EVERY_SESSION = (*TAKE_CELLS, "cell", "boards", "pins", "doctor", "init", "clean_caches", "update_index")
SIZE_FORMATS = ("table", "markdown", "json", "sketches-report")

# Any other flag of pytest's is taken to have a value, so that `-k smoke` never selects a sketch called smoke.
_PYTEST_SWITCH = re.compile(
    r"""-[xvqsl]+ | --no-.* | --(?:
        verbose|quiet|exitfirst|lf|ff|nf|sw|last-failed|failed-first|new-first|stepwise|co|collect-only|pdb|trace
        |showlocals|full-trace|runxfail|setup-(?:only|show|plan)|strict(?:-\w+)?|disable-warnings|cache-clear
        |list-\w+|monitor|save-state|allow-stale|reuse-firmware|arduino-cli-no-log-summary|self-contained-html)""",
    re.VERBOSE,
)


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError("must be a whole number from 1")
    return int(text)


def _shard(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"(\d{1,4})/(\d{1,4})", text)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise argparse.ArgumentTypeError("must read I/N with I from 1 to N, as in 2/4")
    return int(match[1]), int(match[2])


def _age(text: str) -> float:
    match = re.fullmatch(r"(\d+(?:\.\d+)?)([smhd]?)", text)
    if not match:
        raise argparse.ArgumentTypeError("must be a time such as 90s, 30m, 12h or 7d")
    return float(match[1]) * {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86400}[match[2]]


class Flag:
    def __init__(self, usage: str, sessions: Sequence[str], text: str, *, shared: bool = False, **options: Any) -> None:
        """A `shared` flag is the plugin's too."""
        self.shared = shared
        self.name, _, self.value = usage.partition(" ")
        self.sessions = sessions
        shape = {"metavar": self.value} if self.value else {"action": "store_true"}
        self.options: dict[str, Any] = {"help": text, **shape, **options}


_REPEATED: dict[str, Any] = {"action": "append", "default": []}

FLAGS = (
    Flag("--profile NAME", TAKE_CELLS, "only this profile (repeatable)", **_REPEATED),
    Flag("--exclude PATH", TAKE_CELLS, "leave out a path, glob or cell (repeatable)", **_REPEATED),
    Flag("--changed REF", TAKE_CELLS, "only the cells whose inputs differ from a git ref"),
    Flag("--shard I/N", TAKE_VERSIONS, "only part I of N", type=_shard),
    Flag("--platform ID@VERSIONS", TAKE_VERSIONS, "use these versions, as in arduino:avr@1.8.6,1.8.7", **_REPEATED),
    Flag("--library NAME@VERSIONS", TAKE_VERSIONS, "use these versions, as in Servo@1.2.1,1.2.2", **_REPEATED),
    Flag("--json", ("matrix", "boards", "sizes", "pins"), "print JSON"),
    Flag("--jobs N", COMPILE, "compiles at a time (default: one more than the usable cores)", type=_count),
    Flag("--clean", COMPILE, "compile everything again"),
    Flag("--warnings LEVEL", COMPILE, ", ".join(WARNING_LEVELS), choices=WARNING_LEVELS),
    Flag("--offline", (*COMPILE, "pins"), "never use the network, and say what is missing"),
    Flag("--html-report FILE", ("build", "hw", "sizes"), "write one page with the results of all these sessions"),
    Flag("--fail-fast", ("build", "hw"), "stop at the first failure"),
    Flag("--explain", ("build", "cell"), "say why each cell is compiled"),
    Flag("--verify", ("build",), "compile again with plain arduino-cli, and fail on a cell whose image differs"),
    Flag("--verbose", EVERY_SESSION, "show each command, and why a shortcut was not taken", shared=True),
    Flag("--report FILE", ("build", "ci_plan"), "write the results as JSON"),
    Flag("--junit FILE", ("build", "ci_plan"), "write the results as JUnit XML"),
    Flag("--export DIR", ("build",), "copy the firmware to DIR/<sketch>/build/<profile>"),
    Flag("--plan FILE", ("build", "hw", "ci_plan"), "the plan for CI: ci_plan writes it, and its jobs read it"),
    Flag("--job NAME", ("build", "hw"), "do this job of the plan"),
    Flag("--service NAME", ("ci_plan",), "github or gitlab", choices=("github", "gitlab"), default="github"),
    Flag("--shards N", ("ci_plan",), "so many build jobs (default: up to one for each 50 cells)", type=_count),
    Flag("--strict-boards", ("ci_plan",), "fail if a kind of runner is missing", shared=True),
    Flag("--merge DIR", ("ci_plan",), "merge the jobs' reports in DIR, and fail if one is missing or failed"),
    Flag("--boards FILE", ("boards", "ci_plan", "doctor"), "the list of boards (default: boards.toml)", shared=True),
    Flag("--scan", ("boards",), "add the boards that are plugged in to the list"),
    Flag("--hold NAME", ("boards",), "keep a board, with a serial console, until you leave"),
    Flag("--baud RATE", ("boards",), "of that console", type=_count, default=115200, shared=True),
    Flag("--device-lock-dir DIR", ("boards", "doctor"), "the folder of the lock files", shared=True),
    Flag("--device-lock-timeout SECONDS", ("boards",), "how long to wait", type=_age, default=300, shared=True),
    Flag("--against REF", ("sizes",), "compare with a git ref (repeatable)", **_REPEATED),
    Flag("--baseline FILE", ("sizes",), "compare with these saved sizes (default: sizes.toml, if it is there)"),
    Flag("--save-baseline", ("sizes",), "save today's sizes to that file"),
    Flag("--format NAME", ("sizes",), ", ".join(SIZE_FORMATS), choices=SIZE_FORMATS, default="table"),
    Flag("--output FILE", ("sizes",), "write that format to a file, and show the table"),
    Flag("--check", ("pins",), "fail on a pin that is missing, differs between sketches, or is in no index"),
    Flag("--set NAME@VERSION", ("pins",), "pin a platform or library to this version (repeatable)", **_REPEATED),
    Flag("--upgrade", ("pins",), "raise every pin to the newest version in the indexes"),
    Flag("--board FQBN", ("init",), "a board to make a profile for (repeatable; default: an Uno)", **_REPEATED),
    Flag("--index-url URL", ("init",), "the package index of such a board (repeatable)", **_REPEATED),
    Flag("--workflow NAME", ("init",), "also write the files for github or gitlab", choices=("github", "gitlab")),
    Flag("--results", ("clean_caches",), "also this project's logs, saved state and artifacts"),
    Flag("--cache", ("clean_caches",), "also the compile caches, ours and arduino-cli's"),
    Flag("--downloads", ("clean_caches",), "also the archives that arduino-cli downloaded"),
    Flag("--installs", ("clean_caches",), "also what arduino-cli installed for profiles"),
    Flag("--all", ("clean_caches",), "all of these"),
    Flag("--unused", ("clean_caches",), "the profile installs that no known project pins"),
    Flag("--yes", ("clean_caches",), "remove those without asking"),
    Flag("--older-than AGE", ("clean_caches",), "only what is older than this, such as 30d", type=_age),
    Flag("--dry-run", ("clean_caches", "pins"), "show what would be done, and do nothing"),
    Flag("--only KIND", ("update_index",), "package or library", choices=("package", "library")),
    Flag("--max-age AGE", ("update_index",), "skip an index younger than this, such as 12h or 7d", type=_age),
)


class Parser(argparse.ArgumentParser):
    def __init__(self, sessions: Collection[str], **options: Any) -> None:
        super().__init__(add_help=False, allow_abbrev=False, **options)
        self.flags = {flag.name: flag for flag in FLAGS if not set(flag.sessions).isdisjoint(sessions)}
        for flag in self.flags.values():
            self.add_argument(flag.name, **flag.options)
        if not set(TAKE_CELLS).isdisjoint(sessions):
            self.add_argument(
                "paths", nargs="*", metavar="PATH", help="a folder, a glob, a sketch's name or a cell's id"
            )

    def error(self, message: str) -> NoReturn:
        raise TasksError(f"{message.removeprefix('argument ')}.")


def parse(arguments: Sequence[str], sessions: Collection[str]) -> tuple[argparse.Namespace, list[str]]:
    """Our flags and paths, and the flags that are pytest's, each with its value."""
    parser = Parser(sessions)
    ours, paths, foreign = [], [], []
    for group in _groups(arguments, parser.flags):
        name = group[0].partition("=")[0]
        if not name.startswith("-"):
            paths += group
        elif name in parser.flags:
            ours += group
            if parser.flags[name].shared:
                foreign += group
        elif not set(RUN_PYTEST).isdisjoint(sessions):
            foreign += group
        else:
            owners = next((flag.sessions for flag in FLAGS if flag.name == name), None)
            hint = f" It belongs to {', '.join(owners)}." if owners else did_you_mean(name, parser.flags)
            raise TasksError(f"Unknown flag {name}.{hint}")
    defaults = Parser({session for flag in FLAGS for session in flag.sessions}).parse_args([])
    return parser.parse_args([*ours, *paths], defaults), foreign


def _groups(arguments: Sequence[str], flags: dict[str, Flag]) -> Iterator[list[str]]:
    """Each flag together with its value, and each path alone."""
    rest = [argument for argument in reversed(arguments) if argument != "--"]
    while rest:
        word = rest.pop()
        if word in flags:
            has_value = bool(flags[word].value)
        else:
            has_value = bool(re.fullmatch(r"-[xvqsl]*\w|--[^=]+", word)) and not _PYTEST_SWITCH.fullmatch(word)
        yield [word, rest.pop()] if has_value and rest and not rest[-1].startswith("-") else [word]
