"""The sketch in a test's folder, and its peers. Files are read when asked for, since conftests rewrite them."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from arduino_tasks.errors import TasksError, did_you_mean
from arduino_tasks.project import versions
from arduino_tasks.project.discovery import entries, main_file_name
from arduino_tasks.project.model import Cell, Sketch
from arduino_tasks.project.sketch_yaml import SketchFile
from pytest_arduino_tasks.faults import MissingBoard
from pytest_arduino_tasks.run import Run

PRIMARY = "primary"


def has_sketch(folder: Path) -> bool:
    """Any .ino file counts, so that a misnamed one is reported. A .pde file may be Processing's."""
    names = entries(folder)
    return any(it.endswith(".ino") and not it.startswith(".") for it in names) or f"{folder.name}.pde" in names


@dataclass(frozen=True)
class Role:
    """One board's part in a test: the primary, or a peer."""

    run: Run
    folder: Path
    peer: str | None = None

    def __str__(self) -> str:
        return f"peer:{self.peer}" if self.peer else PRIMARY

    def peers(self) -> list[Role]:
        folders = sorted(self.folder.glob("peer_?*/"))
        return [Role(self.run, folder, folder.name.removeprefix("peer_")) for folder in folders]

    @property
    def sketch(self) -> Sketch:
        real = self.folder.resolve()
        if not (name := main_file_name(real.name, entries(real))):
            raise TasksError(f"{self.folder} is not a sketch: its main file must be called {real.name}.ino.")
        inside = self.folder.is_relative_to(self.run.project.root)
        return self.run.project.sketch((self.folder if inside else real) / name)

    def _file(self) -> tuple[Path, SketchFile]:
        if not (path := self.run.project.profile_file(self.sketch)):
            raise TasksError(f"{self.sketch.id} has no sketch.yaml, in its folder or above. Add one with a profile.")
        return path, self.run.project.read_profiles(path)

    def profile_names(self) -> list[str]:
        _, file = self._file()
        return [profile.name for profile in file.profiles] + [name for name, _ in file.broken]

    def profiles_by_preference(self) -> list[str]:
        default = self._file()[1].default_profile
        return sorted(self.profile_names(), key=lambda name: name != default)

    def default_profile(self) -> str | None:
        """None for a peer whose only profile is not marked as the default: a peer is never guessed at."""
        path, file = self._file()
        names = self.profile_names()
        if file.profiles and not file.profiles[0].declared:
            return names[0]
        if file.default_profile:
            if file.default_profile not in names and not self.peer:
                hint = did_you_mean(file.default_profile, names)
                raise TasksError(f"{path}: the `default_profile` {file.default_profile} is not a profile.{hint}")
            return file.default_profile
        if len(names) > 1:
            flag = f"--peer-profile={self.peer}:NAME" if self.peer else "--profile"
            raise TasksError(
                f"{self.sketch.id} has the profiles {', '.join(names)}. Pass {flag}, or set `default_profile`."
            )
        return None if self.peer else names[0]

    def cell(self, profile: str | None) -> Cell:
        if profile is None:
            raise MissingBoard(f"{self}: no profile is chosen. Set `default_profile` or pass --peer-profile.")
        path, file = self._file()
        for cell in self.run.project.cells(self.sketch, path, file):
            if cell.profile.name == profile:
                return next(versions.variants(cell, self.run.overrides))
        if cause := dict(file.broken).get(profile):
            raise TasksError(cause)
        raise MissingBoard(f"{self}: {self.sketch.id} has no profile `{profile}`.")
