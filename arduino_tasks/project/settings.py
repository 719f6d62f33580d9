"""The `[tool.arduino-tasks]` table. Each setting is declared once, as a field with its reader."""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from arduino_tasks.errors import TasksError, did_you_mean, refuse_unknown_keys
from arduino_tasks.files import read_toml

WARNING_LEVELS = ("none", "default", "more", "all")
RESET_METHODS = ("reopen", "dtr", "rts", "upload")

T = TypeVar("T")


@dataclass(frozen=True)
class Limit:
    """How long a command may take, and the setting that says so."""

    seconds: float
    setting: str


@dataclass(frozen=True)
class Amount:
    """A number of bytes, or a percentage of what the board has."""

    number: float
    is_percentage: bool = False

    def bytes_of(self, whole: int | None) -> int | None:
        if not self.is_percentage:
            return int(self.number)
        return int(self.number * whole / 100) if whole else None


@dataclass(frozen=True)
class Rule:
    """Leaves cells out of the matrix, or lets them back in."""

    allow: bool
    sketches: tuple[str, ...]
    profiles: tuple[str, ...]
    reason: str


@dataclass(frozen=True)
class Budget:
    """Limits on some cells' sizes."""

    sketches: tuple[str, ...] = ("**",)
    profiles: tuple[str, ...] = ("*",)
    max_flash: Amount | None = None
    min_free_ram: Amount | None = None
    max_growth: Amount | None = None
    no_new_warnings: bool = False


@dataclass(frozen=True)
class TagRule:
    """The values of a case's tag when it is absent, and when it is written with none."""

    default: str | None = None
    omitted: str | None = None


def _text(value: object) -> str:
    if not isinstance(value, str):
        raise ValueError("must be text in quotes")
    return value


def _texts(value: object) -> tuple[str, ...]:
    return tuple(map(_text, value if isinstance(value, list) else [value]))


def _patterns(value: object) -> tuple[re.Pattern[bytes], ...]:
    try:
        return tuple(re.compile(text.encode()) for text in _texts(value))
    except re.error as error:
        raise ValueError(f"holds a bad regular expression: {error}") from None


def _seconds(value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 < value < 1e6:
        raise ValueError("must be a number of seconds above 0")
    return value


def _size(value: object) -> int:
    match = re.fullmatch(r"(\d+(?:\.\d+)?)\s?([kMGT])(i?)B", str(value).strip(), re.IGNORECASE)
    if not match:
        raise ValueError('must be a size such as "500 MB" or "5 GB"')
    return int(float(match[1]) * (1024 if match[3] else 1000) ** ("kmgt".index(match[2].lower()) + 1))


def _one_of(*choices: str) -> Callable[[object], str]:
    def choice(value: object) -> str:
        if value not in choices:
            raise ValueError(f"must be one of {', '.join(choices)}")
        return str(value)

    return choice


def _list_of(reader: Callable[[dict[str, object]], T], name: str) -> Callable[[object], tuple[T, ...]]:
    def tables(value: object) -> tuple[T, ...]:
        if not isinstance(value, list) or not all(isinstance(entry, dict) for entry in value):
            raise ValueError(f"must be a list of tables, each written [[tool.arduino-tasks.{name}]]")
        return tuple(map(reader, value))

    return tables


def _amount(value: object) -> Amount:
    if type(value) is int:
        return Amount(value)
    if not (match := re.fullmatch(r"(\d+(?:\.\d+)?) ?%", str(value))):
        raise ValueError('must give bytes as a whole number, or a share of the board\'s as in "90%"')
    return Amount(float(match[1]), is_percentage=True)


def _switch(value: object) -> bool:
    if not isinstance(value, bool):
        raise ValueError("must have true or false there")
    return value


def _budget(table: dict[str, object]) -> Budget:
    readers: dict[str, Callable[[object], Any]] = {"sketches": _texts, "profiles": _texts, "no-new-warnings": _switch}
    readers |= dict.fromkeys(("max-flash", "min-free-ram", "max-growth"), _amount)
    refuse_unknown_keys(table, readers)
    return Budget(**{key.replace("-", "_"): readers[key](value) for key, value in table.items()})


def _rule(table: dict[str, object]) -> Rule:
    refuse_unknown_keys(table, ("exclude", "allow", "profiles", "reason"))
    if ("allow" in table) == ("exclude" in table):
        raise ValueError("needs either `exclude` or `allow` in each rule")
    return Rule(
        allow="allow" in table,
        sketches=_texts(table.get("allow", table.get("exclude"))),
        profiles=_texts(table.get("profiles", "*")),
        reason=_text(table.get("reason", "")) or "a rule in the settings",
    )


def _table_of(reader: Callable[[object], T], example: str) -> Callable[[object], tuple[tuple[str, T], ...]]:
    def table(value: object) -> tuple[tuple[str, T], ...]:
        if not isinstance(value, dict):
            raise ValueError(f"must be a table such as {{ {example} }}")
        return tuple((key, reader(item)) for key, item in value.items())

    return table


def _reset(how: object) -> str | tuple[str, ...]:
    return _texts(how) if isinstance(how, list) and how else _one_of(*RESET_METHODS)(how)


def _tag_rule(table: object) -> TagRule:
    if not isinstance(table, dict) or table.keys() - {"default", "omitted"}:
        raise ValueError("gives each tag a table with `default` and `omitted`")
    return TagRule(**{key: str(value) for key, value in table.items()})


def _tags(value: object) -> tuple[tuple[str, TagRule], ...]:
    rules = _table_of(_tag_rule, "timeout = { default = 10 }")(value)
    if "leaks" in dict(rules):
        raise ValueError("cannot set `leaks`, which the board checks. Define TEST_MENU_ALLOWED_LEAK in the sketch")
    return rules


def _needs(value: object) -> tuple[tuple[str, str, tuple[str, ...]], ...]:
    kinds = _table_of(_table_of(_texts, '"*-psram" = "psram"'), 'profiles = { "*-psram" = "psram" }')(value)
    if dict(kinds).keys() - {"profiles", "defines"}:
        raise ValueError("holds only the tables `profiles` and `defines`")
    return tuple((kind, pattern, tags) for kind, table in kinds for pattern, tags in table)


def _setting(default: T, reader: Callable[[object], T]) -> T:
    return dataclasses.field(default=default, metadata={"reader": reader})


def _time_limit(default: float, key: str) -> Limit:
    return _setting(Limit(default, key), lambda value: Limit(_seconds(value), key))


@dataclass(frozen=True)
class Settings:
    include: tuple[str, ...] = _setting((), _texts)
    exclude: tuple[str, ...] = _setting((), _texts)
    rules: tuple[Rule, ...] = _setting((), _list_of(_rule, "rules"))
    budgets: tuple[Budget, ...] = _setting((), _list_of(_budget, "budgets"))
    session_prefix: str = _setting("", _text)
    test_root: tuple[str, ...] = _setting((), _texts)
    warnings: str = _setting("none", _one_of(*WARNING_LEVELS))
    cache_size: int = _setting(5_000_000_000, _size)
    answer_timeout: Limit = _time_limit(30, "answer-timeout")
    compile_timeout: Limit = _time_limit(1800, "compile-timeout")
    install_timeout: Limit = _time_limit(3600, "install-timeout")
    upload_timeout: Limit = _time_limit(300, "upload-timeout")
    reset: tuple[tuple[str, str | tuple[str, ...]], ...] = _setting((), _table_of(_reset, '"esp32*" = "rts"'))
    crashes: str = _setting("warn", _one_of("warn", "fail", "ignore"))
    crash_patterns: tuple[re.Pattern[bytes], ...] = _setting((), _patterns)
    crash_allow: tuple[re.Pattern[bytes], ...] = _setting((), _patterns)
    tags: tuple[tuple[str, TagRule], ...] = _setting((), _tags)
    needs: tuple[tuple[str, str, tuple[str, ...]], ...] = _setting((), _needs)
    runners: tuple[tuple[str, tuple[str, ...]], ...] = _setting((), _table_of(_texts, 'desk = ["arduino-avr-uno"]'))
    quarantine: tuple[tuple[str, str], ...] = _setting((), _table_of(_text, 'test_wifi = "the reason"'))
    monitor_patterns: tuple[tuple[str, re.Pattern[bytes]], ...] = _setting(
        (), _table_of(lambda value: _patterns(_text(value))[0], "volts = 'vcc=(\\S+)'")
    )


KEYS = {field.name.replace("_", "-"): field for field in dataclasses.fields(Settings)}


def tool_tables(folder: Path) -> dict[str, Any]:
    """The `[tool]` table of a folder's pyproject.toml."""
    path = folder / "pyproject.toml"
    tools = read_toml(path, str(path)).get("tool") if path.is_file() else None
    return tools if isinstance(tools, dict) else {}


def read(root: Path) -> Settings:
    tools = tool_tables(root)
    if "arduino_tasks" in tools:
        raise TasksError("pyproject.toml: write [tool.arduino-tasks] with a hyphen, not [tool.arduino_tasks].")
    table = tools.get("arduino-tasks", {})
    if not isinstance(table, dict):
        raise TasksError("pyproject.toml: `tool.arduino-tasks` must be a table.")
    values = {}
    for key, value in table.items():
        if key not in KEYS:
            raise TasksError(f"pyproject.toml: [tool.arduino-tasks] has no setting `{key}`.{did_you_mean(key, KEYS)}")
        try:
            values[KEYS[key].name] = KEYS[key].metadata["reader"](value)
        except ValueError as error:
            raise TasksError(f"pyproject.toml: the setting `{key}` {error}") from None
    return Settings(**values)
