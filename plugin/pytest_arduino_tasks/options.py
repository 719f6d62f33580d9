"""The plugin's flags, and their values once checked."""

from __future__ import annotations

import argparse
import contextlib
import math
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pytest

from arduino_tasks.boards import locks
from arduino_tasks.errors import TasksError
from arduino_tasks.state.hw_request import Request


def _checked(name: str, convert: Callable[[str], Any], holds: Callable[[Any], bool]) -> Callable[[str], Any]:
    def value_of(text: str) -> Any:
        with contextlib.suppress(ValueError, re.error):
            if holds(value := convert(text)):
                return value
        raise argparse.ArgumentTypeError(f"must be {name}")

    return value_of


_seconds = _checked("a number of seconds", float, lambda it: 0 <= it < math.inf)
_period = _checked("a number of seconds above 0", float, lambda it: 0 < it < math.inf)
_count = _checked("a whole number from 1", int, lambda it: it > 0)
_whole = _checked("a whole number", int, lambda it: it >= 0)
_percent = _checked("above 0 and up to 100", lambda it: float(it.removesuffix("%")), lambda it: 0 < it <= 100)
_pattern = _checked("a regular expression", re.compile, bool)

TRUTH = dict.fromkeys(("1", "true", "yes", "on"), True) | dict.fromkeys(("0", "false", "no", "off"), False)
_SWITCH: dict[str, Any] = {"action": "store_true"}
_REPEATED: dict[str, Any] = {"action": "append", "default": []}

FLAGS: dict[str, tuple[str, dict[str, Any]]] = {
    "--run-mode": (
        "build and test, only build, or test what is built",
        {"choices": ("all", "build", "test"), "default": "all"},
    ),
    "--profile": ("the primary board's profile", {"metavar": "NAME"}),
    "--profiles": ("run each module with each of these profiles", {"metavar": "A,B|all"}),
    "--peer-profile": ("a peer's profile", {"metavar": "PEER:NAME", **_REPEATED}),
    "--peer-profiles": ("run with each of a peer's profiles", {"metavar": "all|PEER:A,B|PEER:all", **_REPEATED}),
    "--peer-port": ("a peer's port", {"metavar": "PEER:PORT", **_REPEATED}),
    "--combo": (
        "run with exactly these profiles",
        {"metavar": "primary=A,PEER=B|NAME|all", "dest": "combos", **_REPEATED},
    ),
    "--clean": ("compile everything again, and empty the artifact folder", _SWITCH),
    "--allow-stale": ("with --run-mode=test, run firmware that is older than its sources", _SWITCH),
    "--strict-boards": ("fail, rather than skip, a test whose board is missing", _SWITCH),
    "--reset": ("reconnect for each test, or keep one connection", {"choices": ("test", "module"), "default": "test"}),
    "--reuse-firmware": ("skip the upload if we last flashed the board with this firmware", _SWITCH),
    "--crashes": ("what a crash in a board's output does", {"choices": ("warn", "fail", "ignore")}),
    "--device-lock": ("whether to lock boards", {"choices": ("auto", "off", "required"), "default": "auto"}),
    "--device-lock-timeout": ("how long to wait for boards", {"type": _seconds, "default": locks.DEFAULT_TIMEOUT}),
    "--device-lock-dir": ("the folder of the lock files", {"metavar": "DIR"}),
    "--device-lock-key": ("what to lock for the primary board, in place of its port", {"metavar": "KEY"}),
    "--save-state": ("merge each test's result into state.json", _SWITCH),
    "--save-state-dir": ("the folder of state.json", {"metavar": "DIR", "default": ".pytest-results"}),
    "--arduino-cli-no-log-summary": ("write no result files into the log folder", _SWITCH),
    "--arduino-test-timeout": ("how long to wait for each ArduTest line", {"type": _seconds, "default": 30.0}),
    "--arduino-test-artifact-dir": ("the folder of ArduTest's artifacts", {"metavar": "DIR", "default": "ardutest"}),
    "--arduino-test-missing-config": ("what a missing config does", {"choices": ("skip", "error"), "default": "skip"}),
    "--firmware": ("flash this file or folder, and compile nothing", {"metavar": "PATH"}),
    "--boards": ("the list of boards (default: boards.toml beside the noxfile)", {"metavar": "FILE"}),
    "--board-tags": ("what the board has; tests that need more are skipped", {"metavar": "A,B"}),
    "--tests": ("only the tests with these exact names", {"metavar": "NAME[,NAME]", **_REPEATED}),
    "--cases": ("only these cases of a test menu", {"metavar": "NUMBER|*|[tag]|![tag]|NAME", **_REPEATED}),
    "--list-tests": ("list the tests, and run none", _SWITCH),
    "--list-suites": ("list the suites with their options, and run none", _SWITCH),
    "--list-markers": ("list the markers in use, and run nothing", _SWITCH),
    "--list-cases": ("list the cases of each test menu, and run none", _SWITCH),
    "--suite-option": ("set a field of a suite's SuiteOptions", {"metavar": "NAME=VALUE", **_REPEATED}),
    "--iterations": ("run each test this often", {"metavar": "N", "type": _count}),
    "--duration": ("repeat each test for this long", {"metavar": "SECONDS", "type": _period}),
    "--threshold": ("the percentage of its rounds that a test must pass", {"type": _percent, "default": 100.0}),
    "--board-retries": ("how often to run a test again after a board's fault", {"metavar": "N", "type": _whole}),
    "--monitor": ("record tests, events, the firmware's numbers and the host's load on a time line", _SWITCH),
    "--monitor-interval": ("how often to sample the host", {"metavar": "SECONDS", "type": _period, "default": 1.0}),
    "--monitor-output": ("where the time line goes: JSON, or SQLite for a .db name", {"metavar": "FILE"}),
    "--monitor-boards": ("only the boards whose name matches", {"metavar": "REGEX", "type": _pattern, "default": ""}),
    "--arduino-request": (argparse.SUPPRESS, {}),
}
INI = {
    "arduino_combos": "named combinations, one a line: NAME: primary=PROFILE,PEER=PROFILE",
    "arduino_reset_dirs": "folders below each sketch and peer to delete before each test",
}


def declare(parser: pytest.Parser) -> None:
    group = parser.getgroup("arduino-tasks", "Arduino sketches on boards")
    for name, (text, options) in FLAGS.items():
        group.addoption(name, help=text, **options)
    for name, text in INI.items():
        parser.addini(name, text, type="linelist")


@dataclass(frozen=True)
class Options:
    """The flags that need more than `config.option` gives."""

    request: Request
    profile: str | None
    peer_profiles: dict[str, str]
    peer_ports: dict[str, str]
    lock_folder: Path
    artifact_folder: Path
    state_file: Path
    firmware: Path | None
    board_tags: frozenset[str] | None

    @classmethod
    def of(cls, config: pytest.Config) -> Options:
        option, request = config.option, Request.read(config.option.arduino_request)
        if len(request.profiles) == 1:
            option.profile = request.profiles[0]  # Conftests read it there.
        firmware = config.invocation_params.dir / option.firmware if option.firmware else None
        if firmware and not firmware.exists():
            raise TasksError(f"--firmware: there is no {firmware}.")
        if firmware and option.run_mode == "build":
            raise TasksError("--firmware cannot be combined with --run-mode=build.")
        if request.name:
            option.xmlpath = _named(option.xmlpath, request.name)
            option.monitor_output = _named(option.monitor_output, request.name)
        return cls(
            request,
            option.profile or None,
            by_peer(option.peer_profile, "--peer-profile"),
            by_peer(option.peer_port, "--peer-port"),
            config.invocation_params.dir / locks.folder_for(option.device_lock_dir),
            config.rootpath / option.arduino_test_artifact_dir,
            config.rootpath / option.save_state_dir / "state.json",
            firmware,
            None if option.board_tags is None else frozenset(it.strip() for it in option.board_tags.split(",")),
        )


def _named(file: str | None, name: str) -> str | None:
    return file and str(Path(file).with_stem(f"{Path(file).stem}-{name}"))


def by_peer(values: Iterable[str], flag: str) -> dict[str, str]:
    found: dict[str, str] = {}
    for value in values:
        peer, _, rest = value.partition(":")
        if not peer or not rest:
            raise TasksError(f"{flag}={value}: write the peer's name, a colon and the value.")
        if peer in found:
            raise TasksError(f"{flag} names the peer `{peer}` twice.")
        found[peer] = rest
    return found
