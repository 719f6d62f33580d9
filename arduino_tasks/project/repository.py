"""A project: its root, its settings, and the matrix that its sketches make."""

from __future__ import annotations

import os
from dataclasses import dataclass
from pathlib import Path

from arduino_tasks.errors import TasksError
from arduino_tasks.files import read_config, relative_name, safe_name
from arduino_tasks.project import build_config, git, rules, settings, sketch_yaml
from arduino_tasks.project.discovery import find_sketches
from arduino_tasks.project.dotenv_files import DotenvFiles
from arduino_tasks.project.model import Cell, Matrix, Problem, Sketch
from arduino_tasks.project.patterns import matches_any
from arduino_tasks.project.settings import Settings

_PYTEST_FILES = ("pytest.toml", ".pytest.toml", "pytest.ini", ".pytest.ini")
_PYTEST_SECTIONS = {"tox.ini": "[pytest]", "setup.cfg": "[tool:pytest]"}


@dataclass(frozen=True)
class Project:
    root: Path
    settings: Settings

    @classmethod
    def load(cls, root: Path) -> Project:
        root = root.resolve()
        return cls(root, settings.read(root))

    @classmethod
    def around(cls, start: Path) -> Project:
        """The project that `start` lies in: the nearest folder with our settings, a noxfile, or git's top level."""
        start = start.resolve()
        folders = [start, *start.parents]
        top = next((it for it in folders if (it / ".git").exists()), None)
        folders = [it for it in folders if top is None or it.is_relative_to(top)]
        with_settings = (it for it in folders if "arduino-tasks" in settings.tool_tables(it))
        with_noxfile = (it for it in folders if (it / "noxfile.py").is_file())
        return cls.load(next(with_settings, None) or next(with_noxfile, top or start))

    @property
    def test_roots(self) -> list[Path]:
        """The folders that hold pytest's configuration and `.env`."""
        for name in self.settings.test_root:
            if not (self.root / name).is_dir():
                raise TasksError(f"pyproject.toml: the `test-root` {name} is not a folder.")
        usual = (it for it in (self.root / "tests", self.root / "test") if pytest_config(it))
        return [(self.root / name).resolve() for name in self.settings.test_root] or [next(usual, self.root)]

    def dotenv_files(self, *more_folders: Path) -> DotenvFiles:
        return DotenvFiles.read(self.root, self.test_roots, more_folders)

    def sketch(self, main_file: Path) -> Sketch:
        folder = main_file.parent
        return Sketch(relative_name(folder, self.root), Path(os.path.realpath(folder), main_file.name))

    def sketches(self) -> list[Sketch]:
        found = sorted(map(self.sketch, find_sketches(self.root, git.ignored(self.root))), key=lambda it: it.id)
        include, exclude = self.settings.include or ("**",), self.settings.exclude
        return [it for it in found if matches_any(it.id, include) and not matches_any(it.id, exclude)]

    def matrix(self) -> Matrix:
        cells: list[Cell] = []
        problems: list[Problem] = []
        boardless = []
        for sketch in self.sketches():
            try:
                if path := self.profile_file(sketch, top=self.root):
                    build_config.read(sketch)
                    file = self.read_profiles(path)
                    cells += self.cells(sketch, path, file)
                    problems += (Problem(sketch.id, message, name) for name, message in file.broken)
                else:
                    boardless.append(sketch)
            except TasksError as error:
                problems.append(Problem(sketch.id, str(error)))
        return Matrix(tuple(cells), tuple(problems), tuple(boardless))

    def profile_file(self, sketch: Sketch, top: Path | None = None) -> Path | None:
        """The sketch's own sketch.yaml, or else the nearest one above it, up to `top`."""
        above = Path(os.path.normpath(self.root / sketch.id)).parents
        for folder in (sketch.folder, *(it for it in above if top is None or it.is_relative_to(top))):
            for name in sketch_yaml.FILE_NAMES:
                if (folder / name).is_file():
                    return folder / name
        return None

    def read_profiles(self, path: Path) -> sketch_yaml.SketchFile:
        return sketch_yaml.read(path, relative_name(path, self.root))

    def cells(self, sketch: Sketch, path: Path, file: sketch_yaml.SketchFile) -> list[Cell]:
        markers = sorted(filter(rules.MARKER.fullmatch, os.listdir(sketch.folder)))
        in_place = path.parent == sketch.folder and not file.needs_rewriting
        cells, taken = [], set()
        for profile in file.profiles:
            build_name = safe_name(profile.name)
            while build_name.casefold() in taken:  # `Uno` and `uno` would share a folder on macOS and Windows.
                build_name += "%"
            taken.add(build_name.casefold())
            excluded = rules.exclusion(sketch.id, profile.name, markers, self.settings.rules)
            cells.append(Cell(sketch, profile, path, build_name, in_place, excluded))
        return cells


def pytest_config(folder: Path) -> Path | None:
    """The file in `folder` that configures pytest, by pytest's own order."""
    for name in _PYTEST_FILES:
        if (folder / name).is_file():
            return folder / name
    if "pytest" in settings.tool_tables(folder):
        return folder / "pyproject.toml"
    for name, section in _PYTEST_SECTIONS.items():
        if (folder / name).is_file() and section in read_config(folder / name, name):
            return folder / name
    return None
