"""Builds against other versions than the pinned ones: `--platform` and `--library`."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from arduino_tasks.errors import TasksError, did_you_mean
from arduino_tasks.files import safe_name
from arduino_tasks.project.model import Cell, Library, Platform, Profile
from arduino_tasks.project.sketch_yaml import VERSION


@dataclass(frozen=True)
class Override:
    kind: Literal["platform", "library"]
    name: str
    versions: tuple[str, ...]

    @classmethod
    def parse(cls, kind: Literal["platform", "library"], text: str) -> Override:
        name, _, listed = text.rpartition("@")
        versions = tuple(dict.fromkeys(version.strip() for version in listed.split(",")))
        if not name or not all(map(VERSION.fullmatch, versions)):
            example = "arduino:avr@1.8.6,1.8.7" if kind == "platform" else "Servo@1.2.1,1.2.2"
            raise TasksError(f"--{kind} {text}: write the name and its versions, as in {example}.")
        return cls(kind, name.strip(), versions)

    def names_in(self, profile: Profile) -> list[str]:
        return [it.name for it in (platforms_of(profile) if self.kind == "platform" else profile.index_libraries)]


def parse(platforms: Sequence[str], libraries: Sequence[str]) -> list[Override]:
    overrides = [Override.parse("platform", it) for it in platforms] + [
        Override.parse("library", it) for it in libraries
    ]
    for first, second in itertools.combinations(overrides, 2):
        if first.name == second.name:
            raise TasksError(f"--{first.kind} names {first.name} twice. List its versions with commas instead.")
    return overrides


def check_used(overrides: Sequence[Override], cells: Sequence[Cell]) -> None:
    for override in overrides:
        used = {name for cell in cells for name in override.names_in(cell.profile)}
        if override.name not in used:
            raise TasksError(
                f"No selected cell uses the {override.kind} {override.name}.{did_you_mean(override.name, used)}"
            )


def variants(cell: Cell, overrides: Sequence[Override]) -> Iterator[Cell]:
    """The cell once for each combination of the versions that concern it."""
    relevant = [override for override in overrides if override.name in override.names_in(cell.profile)]
    if not relevant or cell.excluded:
        yield cell
        return
    for combination in itertools.product(*(override.versions for override in relevant)):
        chosen = {override.name: version for override, version in zip(relevant, combination, strict=True)}
        labels = tuple(f"{name}@{version}" for name, version in chosen.items())
        build_name = "+".join([cell.build_name, *(safe_name(label.replace(":", "-")) for label in labels)])
        yield replace(
            cell, profile=_pinned(cell.profile, chosen), build_name=build_name, in_place=False, versions=labels
        )


def platforms_of(profile: Profile) -> tuple[Platform, ...]:
    return profile.platforms or (Platform(":".join(profile.fqbn.split(":")[:2])),)


def _pinned(profile: Profile, chosen: dict[str, str]) -> Profile:
    return replace(
        profile,
        platforms=tuple(replace(it, version=chosen.get(it.name, it.version)) for it in platforms_of(profile)),
        libraries=tuple(
            replace(it, version=chosen.get(it.name, it.version)) if isinstance(it, Library) else it
            for it in profile.libraries
        ),
        declared=True,
    )
