"""What a finished compile read, and what it would have read had it been there."""

from __future__ import annotations

import functools
import hashlib
import os
import re
import shutil
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from arduino_tasks import system
from arduino_tasks.builds import depfile
from arduino_tasks.builds.workspace import Workspace
from arduino_tasks.project import sources
from arduino_tasks.project.discovery import MAIN_SUFFIXES
from arduino_tasks.toolchain.properties import COMPILE_RECIPE

DISCOVERY_SUFFIX = ".libsdetect.d"

_BUILD = "${build}/"
_TOOLCHAIN = "${data}/"
_WORD = re.compile(r""""([^"]*)"|'([^']*)'|(\S+)""")
_PATH_IN_WORD = re.compile(r"(?:^|^-\w+?|[@=,])((?:/|[A-Za-z]:[/\\]).*)")
_INCLUDE_OPTIONS = ("-I", "-iquote", "-isystem", "-idirafter")
# Two ways to depend on a file that no dependency list shows.
_UNLISTED = re.compile(rb'(?:__has_include\s*\(|\.incbin)\s*\\?["<]([^">\\\n]+)')


class Trace:
    """All paths here are portable: written from the workspace's anchors."""

    def __init__(self, workspace: Workspace, recipes: Mapping[str, str], reused: Mapping[str, list[str]]) -> None:
        """`recipes` are expanded. `reused` gives what the objects that we supplied were made from."""
        self._workspace = workspace
        self._anchors = workspace.anchors
        self._portable = functools.cache(self._make_portable)
        self.depends_on_working_folder = False
        # What each object, and each step of library discovery, read. The source itself comes first.
        self.units: dict[str, list[str]] = dict(reused)
        self._generated_code = set()
        for folder, _, names in os.walk(workspace.build):
            below = Path(folder).relative_to(workspace.build)
            for name in names:
                relative = (below / name).as_posix()
                unit = relative if name.endswith(DISCOVERY_SUFFIX) else relative.removesuffix(".d") + ".o"
                if name.endswith(".d") and unit not in reused:
                    listed = depfile.parse(system.from_compiler(Path(folder, name).read_bytes()))
                    self.units[unit] = list(map(self._portable, listed))
                elif sources.is_code(name) and not relative.startswith("sketch/"):
                    self._generated_code.add(_BUILD + relative)
        self._include_folders: set[str] = set()
        compiling = [text for key, text in recipes.items() if COMPILE_RECIPE.fullmatch(key)]
        self._compiler_files = {path for text in compiling for path in self._named_files(text, is_command=True)}
        others = (text for key, text in recipes.items() if key.startswith("recipe.") and key.endswith(".pattern"))
        self._other_files = {path for text in others for path in self._named_files(text, is_command=True)}

    @functools.cached_property
    def subjects(self) -> set[str]:
        """All that the cell depends on."""
        read = {path for paths in self.units.values() for path in paths}
        # The sketch's files are compiled from copies, and its .ino files from one that joins them.
        copied = {it.replace(_BUILD + "sketch/", "${sketch}/") for it in read if it.startswith(_BUILD + "sketch/")}
        read |= {path for path in copied if os.path.isfile(self._anchors.local(path))}
        read |= {"${sketch}/" + name for name in self._workspace.inputs.sketch.files if name.endswith(MAIN_SUFFIXES)}
        return read | self._other_files | self.surroundings(read)

    def outside_reads(self) -> dict[str, str]:
        """The state of the subjects that the cell's declared inputs do not cover."""
        return self.states(it for it in self.subjects if not self._workspace.inputs.covers(self._anchors.local(it)))

    def surroundings(self, read: Iterable[str]) -> set[str]:
        """What else decides the outcome of compiling these files: the compiler, and headers that may yet appear."""
        inputs = self._workspace.inputs
        watched = {f"{folder}/" for folder in self._include_folders if not folder.startswith(_TOOLCHAIN)} - {
            "${sketch}/"
        }
        for path in read:
            if path.startswith((_TOOLCHAIN, _BUILD)):
                continue
            local, folder = self._anchors.local(path), path.rpartition("/")[0]
            if not inputs.covers(local):
                watched.add(f"{folder}/")
            for name in _unlisted_names(local, inputs.snapshot.file(local)):
                places = {folder, "${sketch}", *self._include_folders} if ".." in name else {folder}
                watched |= {self._portable(name)} if os.path.isabs(name) else {f"{it}/{name}" for it in places}
        return watched | self._compiler_files

    def states(self, subjects: Iterable[str]) -> dict[str, str]:
        snapshot = self._workspace.inputs.snapshot
        return {it: snapshot.observe(self._anchors.local(it)) for it in sorted(subjects) if not it.startswith(_BUILD)}

    def generated(self, read: Iterable[str]) -> dict[str, str]:
        """The digests of what hooks wrote for the compiler. They are known only after the build."""
        own_name = _BUILD + self._workspace.inputs.cell.sketch.main_file.name
        code = (path for path in self._generated_code if not path.startswith(own_name))
        digests = {}
        for path in sorted({*read, *self._compiler_files, *code}):
            if path.startswith(_BUILD) and (local := Path(self._anchors.local(path))).is_file():
                text = self._anchors.portable(local.read_text("utf-8", "surrogateescape"))
                digests[path] = hashlib.sha256(text.encode(errors="surrogateescape")).hexdigest()
        return digests

    def _make_portable(self, path: str) -> str:
        if not os.path.isabs(path):
            self.depends_on_working_folder = True
            path = os.path.join(self._workspace.inputs.cell.sketch.folder, path)
        return self._anchors.portable(path.replace(os.sep, "/"))

    def _named_files(self, text: str, *, is_command: bool, depth: int = 0) -> Iterator[str]:
        """The program and the existing files that a command or a response file names."""
        words = ["".join(groups) for groups in _WORD.findall(text)]
        if is_command and words and (program := shutil.which(words[0])):
            yield self._portable(os.path.abspath(program))
        for before, word in zip(["", *words], words, strict=False):
            option = next((it for it in _INCLUDE_OPTIONS if word.startswith(it)), "")
            if folder := (word if before in _INCLUDE_OPTIONS else option and word.removeprefix(option).strip('"')):
                self._include_folders.add(self._portable(folder).rstrip("/"))
            elif word.startswith("@") and depth < 5:
                yield (path := self._portable(word[1:].strip('"')))
                if (options := Path(self._anchors.local(path))).is_file():
                    yield from self._named_files(
                        system.from_compiler(options.read_bytes()), is_command=False, depth=depth + 1
                    )
            elif (match := _PATH_IN_WORD.search(word)) and os.path.isfile(match[1]):
                yield self._portable(match[1])


@functools.lru_cache(maxsize=20_000)
def _unlisted_names(path: str, digest: str) -> tuple[str, ...]:
    return tuple(map(system.from_compiler, _UNLISTED.findall(Path(path).read_bytes()))) if digest else ()
