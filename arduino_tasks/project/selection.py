"""Narrows the matrix to what the user asked for. A request that names nothing is an error."""

from __future__ import annotations

import functools
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from arduino_tasks.errors import TasksError, abridged, did_you_mean
from arduino_tasks.files import relative_name
from arduino_tasks.project import patterns, shards, versions
from arduino_tasks.project.model import Matrix
from arduino_tasks.project.repository import Project

Test = Callable[[str, str | None], bool]  # Of a sketch's id and a profile. No profile means the whole sketch.


@dataclass(frozen=True, kw_only=True)
class Selection:
    paths: Sequence[str] = ()  # Folders, files, globs or cell ids.
    profiles: Sequence[str] = ()
    exclude: Sequence[str] = ()
    changed: str | None = None
    shard: tuple[int, int] | None = None  # Its number, from 1, and how many there are.
    platforms: Sequence[str] = ()
    libraries: Sequence[str] = ()
    for_tests: bool = False  # `changed` then also counts a sketch's tests and peers.


def select(project: Project, selection: Selection, start: Path | None = None) -> Matrix:
    """The selected part of the matrix. Paths count from `start`, or else from the root.

    Only `changed`, `shard` and the project's own rules may leave it with no cell to build and no problem.
    """
    whole = project.matrix()
    members = _members(whole)
    if not members:
        raise TasksError(f"No sketch found below {project.root}. A sketch is a folder Name with a file Name.ino.")
    matrix = whole
    if selection.paths:
        wanted = [_test(project.root, start or project.root, path, members) for path in selection.paths]
        matrix = _keep(matrix, lambda sketch, profile: any(test(sketch, profile) for test in wanted))
    if selection.profiles:
        _check_profiles(selection.profiles, _members(matrix))
        matrix = _keep(matrix, lambda _, profile: profile is None or profile in selection.profiles)
    for path in selection.exclude:
        matrix = _without(matrix, _test(project.root, start or project.root, path, members))
    if not matrix.cells and not matrix.problems:
        if matrix.boardless:
            names = abridged(sketch.id for sketch in matrix.boardless)
            raise TasksError(f"No board is named for {names}. Add a sketch.yaml with a profile, there or above.")
        raise TasksError("--exclude leaves no cell.")

    overrides = versions.parse(selection.platforms, selection.libraries)
    versions.check_used(overrides, matrix.cells)
    cells = [variant for cell in matrix.cells for variant in versions.variants(cell, overrides)]
    if selection.changed:
        from arduino_tasks.project.changes import Changes

        changes = Changes(project.root, selection.changed, whole.cells)
        cells = list(filter(changes.affect_tests_of if selection.for_tests else changes.affect, cells))
    if selection.shard:
        number, count = selection.shard
        mine = {cell.id for cell in shards.split([it for it in cells if not it.excluded], count)[number - 1]}
        cells = [cell for cell in cells if cell.id in mine or (cell.excluded and number == 1)]
    return replace(matrix, cells=tuple(cells))


def _members(matrix: Matrix) -> list[tuple[str, str | None]]:
    return [
        *((cell.sketch.id, cell.profile.name) for cell in matrix.cells),
        *((problem.sketch, problem.profile) for problem in matrix.problems),
        *((sketch.id, None) for sketch in matrix.boardless),
    ]


def _keep(matrix: Matrix, test: Test) -> Matrix:
    return Matrix(
        tuple(cell for cell in matrix.cells if test(cell.sketch.id, cell.profile.name)),
        tuple(problem for problem in matrix.problems if test(problem.sketch, problem.profile)),
        tuple(sketch for sketch in matrix.boardless if test(sketch.id, None)),
    )


def _without(matrix: Matrix, test: Test) -> Matrix:
    return _keep(matrix, lambda sketch, profile: not test(sketch, profile))


def _check_profiles(names: Sequence[str], members: list[tuple[str, str | None]]) -> None:
    known = {profile for _, profile in members if profile}
    for name in names:
        if known and name not in known:
            raise TasksError(f"No selected sketch has the profile `{name}`.{did_you_mean(name, known)}")


def _test(root: Path, start: Path, text: str, members: list[tuple[str, str | None]]) -> Test:
    """The first reading of `text` that selects something: a path or glob, or else one with `:profile` after it."""
    sketches = {sketch for sketch, _ in members}
    place = text.partition("::")[0]  # A pytest node id selects the sketch of its file.
    if found := _sketches(root, start, place, sketches):
        return lambda sketch, _: sketch in found
    for colon in (index for index, character in enumerate(place) if character == ":"):
        found, name = _sketches(root, start, place[:colon], sketches), place[colon + 1 :]
        if any(sketch in found and profile in (name, None) for sketch, profile in members):
            return functools.partial(_is_cell, found, name)
    known = {f"{sketch}:{profile}" for sketch, profile in members if profile} if ":" in place else sketches
    if "/" not in place and ":" not in place:
        known = {sketch.rpartition("/")[2] for sketch in sketches}
    raise TasksError(f"`{text}` matches no {'cell' if ':' in place else 'sketch'}.{did_you_mean(place, known)}")


def _is_cell(sketches: set[str], name: str, sketch: str, profile: str | None) -> bool:
    return sketch in sketches and profile in (name, None)


def _sketches(root: Path, start: Path, text: str, sketches: set[str]) -> set[str]:
    paths = [os.path.normpath(start / text), os.path.realpath(start / text), os.path.normpath(root / text)]
    for name in dict.fromkeys(relative_name(path, root) for path in paths):
        if found := {sketch for sketch in sketches if patterns.matches(sketch, f"./{name}")}:
            return found
        if (root / name).exists() and not name.startswith(".."):  # A file within a sketch.
            holders = (parent.as_posix() for parent in Path(name).parents)
            if holder := next((it for it in holders if it in sketches), None):
                return {holder}
    return {sketch for sketch in sketches if patterns.matches(sketch, text)} if text else set()
