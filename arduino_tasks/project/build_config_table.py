"""How `build_config.toml` may be written. This module imports msgspec, so it is loaded only if a sketch has one."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from typing import Annotated

from msgspec import Meta, field

from arduino_tasks.errors import did_you_mean
from arduino_tasks.project import toml_tables
from arduino_tasks.project.toml_tables import InvalidValueError, Table

_FLAG = re.compile(r"[A-Za-z_]\w*(?:=[\w.+-]*)?", re.ASCII)

MacroName = Annotated[str, Meta(pattern=r"(?a)\A[A-Za-z_]\w*\Z", description="must name a macro")]
Switch = Annotated[bool, Meta(description="must be true or false")]
PropertyName = Annotated[
    str, Meta(pattern=r"\A[\w.-]+\Z", description='must name a property, such as "build.extra_flags"')
]


class ProfileTable(Table, frozen=True, rename=None, forbid_unknown_fields=False):
    build_property: PropertyName | None = None


class BuildConfigTable(Table, frozen=True, rename=None, forbid_unknown_fields=False):
    defines: dict[str, MacroName] = field(default_factory=dict)  # By the name of the environment variable.
    flags: dict[str, Switch] = field(default_factory=dict)
    build_property: PropertyName | None = None
    profiles: dict[str, ProfileTable] = field(default_factory=dict)


def parse(document: Mapping[str, object]) -> BuildConfigTable:
    """Raises `ValueError` with a message for the user."""
    _refuse_near_misses(document)
    try:
        table = toml_tables.convert(document, BuildConfigTable)
    except InvalidValueError as error:
        raise ValueError(_message(error)) from None
    for flag in table.flags:
        if not _FLAG.fullmatch(flag):
            raise ValueError(f"[flags] `{flag}` is not the name of a macro.")
    return table


def _refuse_near_misses(keys: Iterable[str]) -> None:
    """Unknown keys may belong to other tools. But a misspelt key of ours would silently build without the macros."""
    known = BuildConfigTable.__struct_fields__
    singulars = [name.removesuffix("s") for name in known]
    for key in keys:
        normalized = key.lower().replace("-", "_")
        if key not in known and normalized in (*known, *singulars):
            raise ValueError(f"unknown key `{key}`.{did_you_mean(key.lower(), known)}")


def _message(error: InvalidValueError) -> str:
    """The value is not shown: whoever got a define wrong may have written the secret itself there."""
    match error.keys:
        case ("defines", variable):
            return f'[defines] `{variable}` {error}, as in {variable} = "MACRO_NAME".'
        case ("flags", flag):
            return f"[flags] `{flag}` {error}."
        case _:
            return f"`{error.keys[-1]}` {error}."
