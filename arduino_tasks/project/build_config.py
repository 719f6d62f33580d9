"""Reads `build_config.toml`: the macros that a sketch takes from the environment."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from arduino_tasks.errors import TasksError, did_you_mean
from arduino_tasks.files import read_toml
from arduino_tasks.project.model import Sketch

FILE_NAME = "build_config.toml"

_KEYS = ("defines", "flags", "build_property", "profiles")
_MACRO = re.compile(r"[A-Za-z_]\w*", re.ASCII)
_FLAG = re.compile(r"[A-Za-z_]\w*(?:=[\w.+-]*)?", re.ASCII)


@dataclass(frozen=True)
class Macros:
    """What one build defines."""

    defines: tuple[tuple[str, str], ...] = field(default=(), repr=False)  # Name and value. The values are secret.
    flags: tuple[str, ...] = ()
    build_property: str | None = None

    @property
    def names(self) -> list[str]:
        return [name for name, _ in self.defines] + [flag.partition("=")[0] for flag in self.flags]

    def __bool__(self) -> bool:
        return bool(self.defines or self.flags)


@dataclass(frozen=True)
class BuildConfig:
    defines: Mapping[str, str] = field(default_factory=dict)  # Variable to macro.
    flags: tuple[str, ...] = ()
    build_property: str | None = None
    profile_properties: Mapping[str, str | None] = field(default_factory=dict)

    def macros(self, profile: str, variables: Mapping[str, str]) -> Macros:
        return Macros(
            tuple((macro, variables.get(variable, "")) for variable, macro in self.defines.items()),
            self.flags,
            self.profile_properties.get(profile) or self.build_property,
        )


def read(sketch: Sketch) -> BuildConfig:
    path = sketch.folder / FILE_NAME
    if not path.exists():
        return BuildConfig()
    label = f"{sketch.id}/{FILE_NAME}"
    document = read_toml(path, label)
    try:
        return _validated(document)
    except ValueError as error:
        raise TasksError(f"{label}: {error}") from None


def _validated(document: dict[str, Any]) -> BuildConfig:
    for key in document.keys() - _KEYS:
        # Other keys belong to other tools. A near miss would silently build without the macros.
        if any(key.lower().replace("-", "_") in (known, known.removesuffix("s")) for known in _KEYS):
            raise ValueError(f"unknown key `{key}`.{did_you_mean(key.lower(), _KEYS)}")
    defines, flags, profiles = (_table(document, key) for key in ("defines", "flags", "profiles"))
    for variable, macro in defines.items():
        if not isinstance(macro, str) or not _MACRO.fullmatch(macro):
            # The value is not shown: whoever got this wrong may have written the secret itself here.
            raise ValueError(f'[defines] `{variable}` must name a macro, as in {variable} = "MACRO_NAME".')
    for macro, enabled in flags.items():
        if not isinstance(enabled, bool):
            raise ValueError(f"[flags] `{macro}` must be true or false.")
        if not _FLAG.fullmatch(macro):
            raise ValueError(f"[flags] `{macro}` is not the name of a macro.")
    return BuildConfig(
        defines,
        tuple(macro for macro, enabled in flags.items() if enabled),
        _build_property(document),
        {name: _build_property(_table(profiles, name)) for name in profiles},
    )


def _table(parent: dict[str, Any], key: str) -> dict[str, Any]:
    table = parent.get(key, {})
    if not isinstance(table, dict):
        raise ValueError(f"`{key}` must be a table.")
    return table


def _build_property(table: dict[str, Any]) -> str | None:
    name = table.get("build_property")
    if name is not None and not (isinstance(name, str) and re.fullmatch(r"[\w.-]+", name)):
        raise ValueError('`build_property` must name a property, such as "build.extra_flags".')
    return name
