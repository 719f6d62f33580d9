"""Reads `build_config.toml`: the macros that a sketch takes from the environment."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from arduino_tasks.errors import TasksError
from arduino_tasks.files import read_toml
from arduino_tasks.project.model import Sketch

FILE_NAME = "build_config.toml"


@dataclass(frozen=True)
class Macros:
    """The macros of one build: strings from the environment, and plain flags."""

    defines: tuple[tuple[str, str], ...] = field(default=(), repr=False)  # Name and value. The values are secret.
    flags: tuple[str, ...] = ()
    build_property: str | None = None

    @property
    def names(self) -> list[str]:
        define_names = [name for name, _ in self.defines]
        flag_names = [flag.partition("=")[0] for flag in self.flags]
        return define_names + flag_names

    def __bool__(self) -> bool:
        return bool(self.defines or self.flags)


@dataclass(frozen=True)
class BuildConfig:
    defines: Mapping[str, str] = field(default_factory=dict)  # Macro names, by environment variable.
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
    from arduino_tasks.project import build_config_table

    label = f"{sketch.id}/{FILE_NAME}"
    document = read_toml(path, label)
    try:
        table = build_config_table.parse(document)
    except ValueError as error:
        raise TasksError(f"{label}: {error}") from None
    return BuildConfig(
        defines=table.defines,
        flags=tuple(flag for flag, is_enabled in table.flags.items() if is_enabled),
        build_property=table.build_property,
        profile_properties={name: profile.build_property for name, profile in table.profiles.items()},
    )
