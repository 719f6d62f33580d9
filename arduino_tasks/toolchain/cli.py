"""Finds arduino-cli, learns its version and folders, and runs it."""

from __future__ import annotations

import contextlib
import functools
import hashlib
import json
import os
import re
import shutil
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from arduino_tasks import system
from arduino_tasks.errors import TasksError
from arduino_tasks.files import read_record, write_json
from arduino_tasks.log import without_credentials
from arduino_tasks.processes import ProcessGroup, TimeLimitError
from arduino_tasks.project.settings import Limit, Settings

OLDEST_VERSION = (1, 5)  # Older ones panic on a profile with no `platforms`.
TESTED_VERSIONS = ("1.5.",)

_INSTALL_ADVICE = "See https://arduino.github.io/arduino-cli/latest/installation/"
_OLD_VARIABLES = ("ARDUINO_DATA_DIR", "ARDUINO_SKETCHBOOK_DIR", "ARDUINO_DOWNLOADS_DIR")  # They outrank the new.
_PLACING_VARIABLES = ("ARDUINO_DIRECTORIES_", "ARDUINO_BOARD_MANAGER_", "HOME", "USERPROFILE", *_OLD_VARIABLES)


@dataclass(frozen=True)
class Reply:
    """What a `--json` command answered."""

    ok: bool
    fields: dict[str, Any]
    text: str  # What it printed instead of JSON.

    @property
    def cause(self) -> str:
        """Why it failed, in arduino-cli's words. The real cause of a failed install is only among the warnings."""
        lines = [*self.fields.get("warnings", ()), self.fields.get("error"), *self.text.strip().splitlines()[:3]]
        causes = (re.sub(r"^Error (?:initializing instance|during build): ", "", line) for line in lines if line)
        return without_credentials("\n".join(dict.fromkeys(causes)))


@dataclass(frozen=True)
class Cli:
    executable: str
    version: str
    config_file: Path
    data: Path
    sketchbook: Path
    downloads: Path
    builtin_libraries: Path | None
    additional_urls: tuple[str, ...]
    offline: bool
    answer_limit: Limit

    @classmethod
    def find(cls, settings: Settings, memory: Path, *, ask_again: bool = False, offline: bool = False) -> Cli:
        """The arduino-cli on PATH. Its answers are kept in `memory` until it or its configuration changes."""
        executable = shutil.which("arduino-cli")
        if not executable:
            raise TasksError(f"arduino-cli is not on PATH. {_INSTALL_ADVICE}")
        executable = os.path.abspath(executable)
        config_file, limit = _config_file(), settings.answer_timeout
        note = memory / f"{_circumstances(executable, config_file)}.json"
        answers = {} if ask_again else read_record(note)
        if answers.keys() != {"version", "data", "user", "downloads", "builtin", "urls"}:
            answers = _ask(executable, limit)
            write_json(note, answers)
        _check_version(answers["version"])
        data = Path(answers["data"]).resolve()  # Through a symlink, a profile's libraries would not link.
        return cls(
            executable,
            answers["version"],
            config_file,
            data,
            Path(answers["user"]).resolve(),
            Path(answers["downloads"] or data / "staging").resolve(),
            Path(answers["builtin"]).resolve() if answers["builtin"] else None,
            tuple(answers["urls"]),
            offline,
            limit,
        )

    @property
    def is_tested(self) -> bool:
        """Whether we know the private files of this minor version's builds."""
        return self.version.startswith(TESTED_VERSIONS)

    def build_cache(self) -> Path:
        """Where arduino-cli keeps the objects of compiles that were not ours."""
        return Path(_answer(self.executable, self.answer_limit, "config", "get", "build_cache.path")).resolve()

    def environment(self, data: Path | None = None) -> dict[str, str]:
        """The user's environment, with folders that mean the same from any working folder."""
        return {name: value for name, value in os.environ.items() if name not in _OLD_VARIABLES} | {
            # It has no switch for that, and fetches what it lacks unasked. Nothing can listen on port 0.
            **({"ARDUINO_NETWORK_PROXY": "http://127.0.0.1:0"} if self.offline else {}),
            "ARDUINO_CONFIG_FILE": str(self.config_file),
            "ARDUINO_DIRECTORIES_DATA": str(data or self.data),
            "ARDUINO_DIRECTORIES_USER": str(self.sketchbook),
            "ARDUINO_DIRECTORIES_DOWNLOADS": str(self.downloads),
            # Otherwise parallel runs rewrite inventory.yaml with no lock.
            "ARDUINO_BUILD_CACHE_COMPILATIONS_BEFORE_PURGE": "0",
            "ARDUINO_SKETCH_ALWAYS_EXPORT_BINARIES": "false",
            "ARDUINO_UPDATER_ENABLE_NOTIFICATION": "false",
        }

    def run(
        self,
        arguments: Sequence[str],
        group: ProcessGroup,
        limit: Limit,
        *,
        cwd: Path | None = None,
        env: Mapping[str, str] | None = None,
    ) -> subprocess.CompletedProcess[str]:
        with advising(limit):
            return group.run(
                [self.executable, *arguments], timeout=limit.seconds, cwd=cwd, env=env or self.environment()
            )


@contextlib.contextmanager
def advising(limit: Limit) -> Iterator[None]:
    try:
        yield
    except TimeLimitError as error:
        raise TimeLimitError(f"{error} If it needs longer, raise the setting `{limit.setting}`.") from None


def reply(done: subprocess.CompletedProcess[str]) -> Reply:
    """Results come on stdout, some failures on stderr, and a bad flag or a panic as plain text."""
    for stream in (done.stdout, done.stderr):
        try:
            fields = json.loads(stream)
        except ValueError:
            continue
        if isinstance(fields, dict):
            return Reply(done.returncode == 0, fields, "")
    text = done.stderr.strip() or done.stdout.strip() or "no output"
    return Reply(False, {}, f"arduino-cli ended with status {done.returncode}: {text}")


def _config_file() -> Path:
    if explicit := os.environ.get("ARDUINO_CONFIG_FILE"):
        return Path(explicit).absolute()
    data = os.environ.get("ARDUINO_DIRECTORIES_DATA") or os.environ.get("ARDUINO_DATA_DIR")
    return Path(data or system.default_arduino_data(), "arduino-cli.yaml").absolute()


def _circumstances(executable: str, config_file: Path) -> str:
    program = os.stat(executable)
    variables = sorted(item for item in os.environ.items() if item[0].startswith(_PLACING_VARIABLES))
    config = config_file.read_bytes() if config_file.is_file() else b""
    facts = (os.path.realpath(executable), program.st_size, program.st_mtime_ns, program.st_ctime_ns, variables, config)
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:32]


def _answer(executable: str, limit: Limit, *question: str) -> Any:
    with advising(limit):
        done = ProcessGroup().run([executable, *question, "--json"], timeout=limit.seconds)
    try:
        done.check_returncode()
        return json.loads(done.stdout)
    except (subprocess.CalledProcessError, ValueError):
        raise TasksError(f"`arduino-cli {' '.join(question)}` failed: {reply(done).cause}\n{_INSTALL_ADVICE}") from None


def _ask(executable: str, limit: Limit) -> dict[str, Any]:
    answer = functools.partial(_answer, executable, limit)
    version = answer("version")
    _check_version(version.get("VersionString", ""))
    config = answer("config", "dump").get("config") or {}  # It leaves out what has its default value.
    folders = config.get("directories", {})
    return {
        "version": f"{version.get('VersionString')} ({version.get('Commit')})",
        "data": folders.get("data") or answer("config", "get", "directories.data"),
        "user": folders.get("user") or answer("config", "get", "directories.user"),
        "downloads": folders.get("downloads"),
        "builtin": folders.get("builtin", {}).get("libraries"),
        "urls": config.get("board_manager", {}).get("additional_urls") or [],
    }


def _check_version(version: str) -> None:
    release = re.match(r"(\d+)\.(\d+)\.\d+(?![\d.]*-git)", version)  # Nightly and source builds carry no number.
    if release and (int(release[1]), int(release[2])) < OLDEST_VERSION:
        oldest = ".".join(map(str, OLDEST_VERSION))
        raise TasksError(f"arduino-cli {release[0]} is too old: {oldest} or newer is needed. {_INSTALL_ADVICE}")
