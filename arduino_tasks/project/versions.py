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
        pins = platforms_of(profile) if self.kind == "platform" else profile.index_libraries
        return [pin.name for pin in pins]


def parse(platforms: Sequence[str], libraries: Sequence[str]) -> list[Override]:
    overrides = [Override.parse("platform", text) for text in platforms]
    overrides += [Override.parse("library", text) for text in libraries]
    for first, second in itertools.combinations(overrides, 2):
        if first.name == second.name:
            raise TasksError(f"--{first.kind} names {first.name} twice. List its versions with commas instead.")
    return overrides


def check_used(overrides: Sequence[Override], cells: Sequence[Cell]) -> None:
    for override in overrides:
        used: set[str] = set()
        for cell in cells:
            used.update(override.names_in(cell.profile))
        if override.name not in used:
            hint = did_you_mean(override.name, used)
            raise TasksError(f"No selected cell uses the {override.kind} {override.name}.{hint}")


def variants(cell: Cell, overrides: Sequence[Override]) -> Iterator[Cell]:
    """The cell once for each combination of the versions that concern it."""
    relevant = [override for override in overrides if override.name in override.names_in(cell.profile)]
    if not relevant or cell.excluded:
        yield cell
        return
    for combination in itertools.product(*(override.versions for override in relevant)):
        chosen = {override.name: version for override, version in zip(relevant, combination, strict=True)}
        labels = tuple(f"{name}@{version}" for name, version in chosen.items())
        suffixes = [safe_name(label.replace(":", "-")) for label in labels]
        build_name = "+".join([cell.build_name, *suffixes])
        profile = _pinned(cell.profile, chosen)
        yield replace(cell, profile=profile, build_name=build_name, in_place=False, versions=labels)


def platforms_of(profile: Profile) -> tuple[Platform, ...]:
    """The platforms that a profile lists, or else the one that its FQBN names."""
    if profile.platforms:
        return profile.platforms
    vendor, architecture = profile.fqbn.split(":")[:2]
    return (Platform(f"{vendor}:{architecture}"),)


def _pinned(profile: Profile, chosen: dict[str, str]) -> Profile:
    platforms = []
    for platform in platforms_of(profile):
        platforms.append(replace(platform, version=chosen.get(platform.name, platform.version)))
    libraries = []
    for library in profile.libraries:
        if isinstance(library, Library) and library.name in chosen:
            library = replace(library, version=chosen[library.name])
        libraries.append(library)
    return replace(profile, platforms=tuple(platforms), libraries=tuple(libraries), declared=True)
