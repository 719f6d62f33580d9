"""Builds cells as they were at a git ref, in a copy of the repository. What has not changed comes from the cache."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from arduino_tasks.builds.builder import Builder, BuildOptions, Observer
from arduino_tasks.builds.cache import Cache
from arduino_tasks.builds.digests import digest_of
from arduino_tasks.builds.results import CellResult
from arduino_tasks.errors import TasksError
from arduino_tasks.files import remove
from arduino_tasks.project import git
from arduino_tasks.project.model import Cell, Library
from arduino_tasks.project.repository import Project


@contextlib.contextmanager
def build_at_ref(
    project: Project,
    ref: str,
    cells: Sequence[Cell],
    options: BuildOptions,
    showing: Callable[[int], contextlib.AbstractContextManager[Observer]],
) -> Iterator[list[CellResult]]:
    """Yield a result for each cell whose sketch existed at the ref. The firmware is deleted after the block."""
    cache = Cache()
    top = git.top_level(project.root)
    commit = git.commit_of(top, ref)
    # It will hold a project, and a project is known by its real path.
    folder = cache.folder.resolve() / "work" / f"ref-{digest_of([top, commit])[:12]}"
    with cache.lock(folder.name, f"building {ref}"):
        remove(folder)
        try:
            copy_top = folder / top.name
            git.copy_commit(top, commit, copy_top)
            old_project = _as_it_was(project, copy_top / project.root.relative_to(top))
            old_cells = _Copy(old_project, copy_top, top).counterparts(cells)
            with showing(len(old_cells)) as observer:
                results = Builder(old_project, replace(options, dotenv_of=project), observer).build(old_cells)
            yield results
        finally:
            remove(folder)


def _as_it_was(project: Project, old_root: Path) -> Project:
    """Today's settings choose the cells. But the overrides shape the firmware, so they are those of the ref."""
    try:
        overrides = Project.load(old_root).settings.overrides
    except TasksError:
        overrides = project.settings.overrides
    return replace(project, root=old_root, settings=replace(project.settings, overrides=overrides))


@dataclass(frozen=True)
class _Copy:
    """The repository as it was at the ref."""

    project: Project
    top: Path
    original_top: Path

    def counterparts(self, cells: Sequence[Cell]) -> list[Cell]:
        if not self.project.root.is_dir():
            return []
        old_cells = {cell.id: cell for cell in self.project.matrix().cells}
        found = []
        for cell in cells:
            main_file = self.project.root / cell.sketch.id / cell.sketch.main_file.name
            if cell.id in old_cells:
                found.append(self._with_outside_libraries(old_cells[cell.id]))
            elif main_file.is_file():
                found.append(self._with_current_profile(cell, main_file))
        return found

    def _with_outside_libraries(self, old_cell: Cell) -> Cell:
        """A library outside the repository is not in the copy, so its current version is used."""
        libraries: list[Library | Path] = []
        for library in old_cell.profile.libraries:
            if isinstance(library, Path) and not library.is_relative_to(self.top) and not library.exists():
                from_top = os.path.relpath(library, self.top)
                library = Path(os.path.normpath(self.original_top / from_top))
            libraries.append(library)
        profile = replace(old_cell.profile, libraries=tuple(libraries))
        in_place = old_cell.in_place and profile.libraries == old_cell.profile.libraries
        return replace(old_cell, profile=profile, in_place=in_place, excluded=None)

    def _with_current_profile(self, cell: Cell, old_main_file: Path) -> Cell:
        """For a sketch that did not have this profile yet. The repository's own libraries are taken from the copy."""
        libraries: list[Library | Path] = []
        for library in cell.profile.libraries:
            if isinstance(library, Path) and library.is_relative_to(self.original_top):
                library = self.top / library.relative_to(self.original_top)
            libraries.append(library)
        profile = replace(cell.profile, libraries=tuple(libraries))
        return replace(cell, sketch=self.project.sketch(old_main_file), profile=profile, in_place=False)
