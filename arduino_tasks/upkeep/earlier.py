"""Builds cells as they were at a git ref, in a copy. The cache is shared, so what is unchanged does not compile."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from arduino_tasks.builds.builder import Builder, BuildOptions, Observer
from arduino_tasks.builds.cache import Cache
from arduino_tasks.builds.digests import digest_of
from arduino_tasks.builds.results import CellResult
from arduino_tasks.files import remove
from arduino_tasks.project import git
from arduino_tasks.project.model import Cell
from arduino_tasks.project.repository import Project


@contextlib.contextmanager
def built_at(
    project: Project,
    ref: str,
    cells: Sequence[Cell],
    options: BuildOptions,
    showing: Callable[[int], contextlib.AbstractContextManager[Observer]],
) -> Iterator[list[CellResult]]:
    """The results for those of the cells whose sketch was there. Their firmware lasts as long as the block."""
    top, cache = git.top_level(project.root), Cache()
    commit = git.commit_of(top, ref)
    folder = cache.folder / "work" / f"ref-{digest_of([top, commit])[:12]}"
    with cache.lock(folder.name, f"building {ref}"):
        remove(folder)
        try:
            git.copy_commit(top, commit, copy := folder / top.name)
            then = Project(copy / project.root.relative_to(top), project.settings)
            known = {cell.id: cell for cell in then.matrix().cells} if then.root.is_dir() else {}
            old = [it for cell in cells if (it := _as_it_was(cell, known.get(cell.id), then, top, copy))]
            with showing(len(old)) as observer:
                results = Builder(then, replace(options, dotenv_of=project), observer).build(old)
            yield results
        finally:
            remove(folder)


def _as_it_was(cell: Cell, old: Cell | None, then: Project, top: Path, copy: Path) -> Cell | None:
    if old:  # A library outside the repository has no past that we know of, so today's stands in.
        libraries = [
            Path(os.path.normpath(top / os.path.relpath(it, copy)))
            if isinstance(it, Path) and not it.is_relative_to(copy) and not it.exists()
            else it
            for it in old.profile.libraries
        ]
        in_place = old.in_place and libraries == list(old.profile.libraries)
        return replace(old, profile=replace(old.profile, libraries=tuple(libraries)), in_place=in_place, excluded=None)
    if not (main_file := then.root / cell.sketch.id / cell.sketch.main_file.name).is_file():
        return None
    # The sketch is older than its profile, so it gets today's.
    libraries = [
        copy / it.relative_to(top) if isinstance(it, Path) and it.is_relative_to(top) else it
        for it in cell.profile.libraries
    ]
    profile = replace(cell.profile, libraries=tuple(libraries))
    return replace(cell, sketch=then.sketch(main_file), profile=profile, in_place=False)
