"""The plugin's flags, and their values once checked."""

from __future__ import annotations

import argparse
import math
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pytest

from arduino_tasks import system
from arduino_tasks.boards import locks
from arduino_tasks.errors import TasksError
from arduino_tasks.project.request import Request


def _seconds(text: str) -> float:
    if not 0 <= (seconds := float(text)) < math.inf:
        raise ValueError
    return seconds


_seconds.__name__ = "seconds"  # argparse puts it into its message.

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

    @classmethod
    def of(cls, config: pytest.Config) -> Options:
        option, request = config.option, Request.read(config.option.arduino_request)
        if len(request.profiles) == 1:
            option.profile = request.profiles[0]  # Conftests read it there.
        return cls(
            request,
            option.profile or None,
            by_peer(option.peer_profile, "--peer-profile"),
            by_peer(option.peer_port, "--peer-port"),
            config.invocation_params.dir / Path(option.device_lock_dir or system.default_lock_folder()).expanduser(),
            config.rootpath / option.arduino_test_artifact_dir,
            config.rootpath / option.save_state_dir / "state.json",
        )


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
