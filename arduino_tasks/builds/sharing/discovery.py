"""Does library discovery ahead of arduino-cli, with stored scans, and leaves the results in its `includes.cache`.

That file is a list of facts, each of the form "this command on this file misses this header". arduino-cli uses them
for as long as they are the very commands that it would run, in its own order, and then goes on by itself. So the facts
must be true, but a wrong guess at the order or at a library only costs time.
"""

from __future__ import annotations

import json
import os
import re
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from arduino_tasks import system
from arduino_tasks.builds.command import CompileCommand
from arduino_tasks.builds.sharing.libraries import Library, likely_library, source_files
from arduino_tasks.builds.sharing.objects import Folder
from arduino_tasks.builds.tracer import Recipe, Traced, Unit
from arduino_tasks.toolchain import depfile, recipes

CACHE_FILE = "includes.cache"
LIST_SUFFIX = ".libsdetect.d"

Scan = Callable[[Folder], dict[str, Traced]]  # Gives the results by source, at least up to the first failure.

# How arduino-cli finds the missing header in the compiler's message.
_INCLUDE_IN_ERROR = re.compile(r'^\s*[0-9 |]*\s*#[ \t]*include\s*[<"](\S+)[">]', re.MULTILINE)


@dataclass
class _Sources:
    """The files of the sketch, or of one library, that are still to be scanned."""

    library: Library | None
    files: deque[str]


class Discovery:
    def __init__(self, command: CompileCommand, scan: Scan) -> None:
        self._command = command
        self._workspace = command.workspace
        self._scan = scan
        self._queue: deque[_Sources] = deque()
        self._include_path: list[str] = []
        # A profile's libraries are on the include path from the start, and are compiled once a file reads them.
        self._waiting = sorted(map(Library, self._workspace.inputs.profile_libraries), key=lambda library: library.name)
        self.facts: list[dict[str, object]] = []

    def run(self, sketch_sources: Sequence[str]) -> None:
        for folder in (*self._command.core_folders, *(library.source_folder for library in self._waiting)):
            self._add_to_include_path(folder)
        self._queue.append(_Sources(None, deque(sketch_sources)))
        while self._queue and self._scan_next(self._queue[0]):
            if not self._queue[0].files:
                self._queue.popleft()
        (self._workspace.build / CACHE_FILE).write_text(json.dumps(self.facts), encoding="ascii")

    def _scan_next(self, sources: _Sources) -> bool:
        """Scan until the files run out or the include path grows. False if arduino-cli must take over here."""
        library = sources.library
        folders = list(self._include_path)
        if library and library.utility_folder:
            folders.append(library.utility_folder)
        recipe = Recipe(self._command.scan_recipe(folders), self._command.cwd, is_scan=True)
        as_shown = self._command.scan_recipe(list(map(self._shown, folders)))
        if not recipe.options.program:
            return False
        units = [Unit(recipe, source) for source in sources.files]
        if library:
            results = self._scan(Folder(f"the library {library.name}", library.source_folder, units))
        else:
            results = self._scan(Folder("the sketch", self._command.cwd, units, is_shared=False))
        while sources.files and (result := results.get(sources.files[0])):
            if not result.ok:
                return self._add_missing(sources.files[0], library, as_shown, result.stderr)
            self._add_complete(sources.files.popleft(), library, as_shown, result.listed)
        return True

    def _add_missing(self, source: str, library: Library | None, recipe: list[str], stderr: str) -> bool:
        missing = _INCLUDE_IN_ERROR.search(stderr)
        architecture = self._workspace.inputs.cell.profile.fqbn.split(":")[1]
        offering = missing and likely_library(missing[1], self._command.library_shelves, architecture)
        if not missing or not offering or offering.source_folder in self._include_path:
            return False
        self._add_fact(source, library, recipe, missing[1])
        self._use(offering)
        self._add_to_include_path(offering.source_folder)
        return True

    def _add_complete(self, source: str, library: Library | None, recipe: list[str], listed: list[str]) -> None:
        self._add_fact(source, library, recipe, "")
        evidence = [source]
        for path in listed if self._waiting else ():
            path = os.path.normpath(path)
            for waiting in self._waiting:
                if path.startswith(f"{waiting.folder}{os.sep}"):
                    self._waiting.remove(waiting)
                    self._use(waiting)
                    evidence.append(path)
                    break
        # arduino-cli trusts a fact if this list is newer than its files, and picks the profile's libraries from it.
        target = Path(self._list_file(source, library))
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_bytes(system.as_compiler_writes(depfile.render(map(self._shown, evidence))))

    def _add_fact(self, source: str, library: Library | None, recipe: list[str], missing: str) -> None:
        list_file = self._list_file(source, library)
        described = {"source_path": self._shown(source), "depfile_path": list_file}
        if library and library.utility_folder:
            described["extra_include_path"] = self._shown(library.utility_folder)
        words = [*recipes.for_file(recipe, self._shown(source), ""), "-MMD", "-MF", list_file]
        self.facts.append({"compile": described, "compile_task": {"args": words}})
        self.facts.append({"missing_include_h": missing})

    def _add_to_include_path(self, folder: str) -> None:
        self._include_path.append(folder)
        self.facts.append({"added_include_path": self._shown(folder)})

    def _use(self, library: Library) -> None:
        if files := library.scanned_files():
            self._queue.append(_Sources(library, deque(files)))

    def _list_file(self, source: str, library: Library | None) -> str:
        if not library:
            return source + LIST_SUFFIX
        below = source.removeprefix(library.source_folder)
        return f"{self._workspace.build}{os.sep}libraries{os.sep}{library.folder.name}{below}{LIST_SUFFIX}"

    def _shown(self, path: str) -> str:
        """arduino-cli sees the core where it is, but libraries through the data folder that it was given."""
        return path if path in self._command.core_folders else self._command.as_shown(path)


def sketch_sources(folder: Path) -> list[str]:
    """The source files in the build folder's copy of the sketch."""
    return [*source_files(str(folder), recursive=False), *source_files(str(folder / "src"), recursive=True)]
