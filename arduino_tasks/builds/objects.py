"""Compiles a core, or a library, once for all the sketches that would compile it the same way.

Objects whose sources are unchanged are copied into the empty build folder, where arduino-cli takes them for its own.
What hooks generate is known only afterwards, so each reuse is checked again when the build has ended.
"""

from __future__ import annotations

import contextlib
import json
import os
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from arduino_tasks import system
from arduino_tasks.builds import depfile
from arduino_tasks.builds.cache import FORMAT, Cache, Entry
from arduino_tasks.builds.diagnostics import Stored
from arduino_tasks.builds.digests import digest_of
from arduino_tasks.builds.inputs import Inputs
from arduino_tasks.builds.trace import DISCOVERY_SUFFIX, Trace
from arduino_tasks.builds.workspace import Workspace
from arduino_tasks.project import sources
from arduino_tasks.toolchain.properties import SKETCH_FOLDER, Properties

_ARCHIVE = "core/core.a"
_INCLUDE_FOLDERS = "libraries.cache"  # If they turn out otherwise, arduino-cli drops the libraries' objects itself.
_DISCOVERY = "includes.cache"
_INCLUDE = re.compile(rb'^\s*#\s*include\s*["<]([^">\n]+)', re.MULTILINE)
_SKETCH_TOOK_CACHED_INCLUDE = re.compile(rb'COMPILE-CACHE: [^\n]*[/\\]sketch[/\\][^\n]*\n(?:.*\n)?.*MISSING: [^"\s]')


@dataclass
class ObjectPool:
    """The objects below one part of the build folder, `core/` or `libraries/`."""

    part: str
    key: str
    entry: Entry | None = None
    seeded: dict[str, int] = field(default_factory=dict)  # The modification time of each unit that we supplied.

    def valid_units(self, inputs: Inputs) -> dict[str, list[str]]:
        """The units whose every source is as it was, with those sources."""
        if not self.entry or not inputs.holds(self.entry.record["surroundings"]):
            return {}
        paths = self.entry.record["paths"]
        changed = {path for path, state in self.entry.record["states"].items() if not inputs.holds({path: state})}
        units = {unit: [paths[index] for index in read] for unit, read in self.entry.record["units"].items()}
        return {unit: read for unit, read in units.items() if changed.isdisjoint(read)}

    def is_whole(self, inputs: Inputs) -> bool:
        record = self.entry.record if self.entry else None
        return record is not None and inputs.holds(record["surroundings"]) and inputs.holds(record["states"])


class SharedObjects:
    """One cell's use of the pools."""

    def __init__(self, cache: Cache, inputs: Inputs, properties: Properties, data: Path, since: float) -> None:
        self._cache = cache
        self._inputs = inputs
        self._since = since
        self._supplied: dict[str, list[str]] = {}
        self._wanted = _wanted_headers(inputs)
        # A recipe that uses the clock gives other objects each time.
        self.possible = "{extra.time." not in properties.compile_recipes
        common = [FORMAT, inputs.core_parts, inputs.anchors.folders["data"], _sketch_influence(inputs, properties)]
        self._unshareable_key = digest_of(["unshareable", common])
        if any(cache.find(self._unshareable_key)):
            common.append(inputs.cell.sketch.folder)
        libraries = [(folder, tree.shape) for folder, tree in (inputs.own_libraries | inputs.libraries.trees).items()]
        self.core = ObjectPool("core/", digest_of(["core", common]))
        self.libraries = ObjectPool("libraries/", digest_of(["libraries", common, data, libraries]))
        self.look_again()

    def look_again(self) -> None:
        self.core.entry = next(self._cache.find(self.core.key, self._since), None)
        self.libraries.entry = max(self._cache.find(self.libraries.key, self._since), key=self._likeness, default=None)

    def lacking(self) -> set[str]:
        """The keys of the pools that this cell would fill, and that others had better wait for."""
        pools = [self.core, self.libraries] if self._inputs.cell.profile.libraries else [self.core]
        return {pool.key for pool in pools if self.possible and not pool.is_whole(self._inputs)}

    def seed(self, workspace: Workspace) -> None:
        for pool in (self.core, self.libraries):
            if not pool.entry:
                continue
            pool.entry.mark_used()
            units = pool.valid_units(self._inputs)
            for folder in {unit.rpartition("/")[0] for unit in units}:
                (workspace.build / folder).mkdir(parents=True, exist_ok=True)
            for unit, read in units.items():
                target = workspace.build / unit
                if unit.endswith(DISCOVERY_SUFFIX):
                    listed = (_as_compiled(it, workspace).replace("/", os.sep) for it in read)
                    target.write_bytes(system.as_compiler_writes(depfile.render(listed)))
                elif pool.entry.copy(unit, target):
                    # With an empty list, arduino-cli checks the source's time alone.
                    target.with_suffix(".d").write_bytes(b"")
                else:
                    continue
                pool.seeded[unit] = target.stat().st_mtime_ns
                self._supplied[unit] = read
        core = self.core.entry
        # arduino-cli archives again as soon as it compiles any object.
        if core and _ARCHIVE in core.files and self.core.seeded:
            core.copy(_ARCHIVE, workspace.build / _ARCHIVE)
        if self.libraries.entry and self.libraries.seeded:
            main_file = f"${{build}}{os.sep}sketch{os.sep}{self._inputs.cell.sketch.main_file.name}"
            for name in (_INCLUDE_FOLDERS, _DISCOVERY):
                stored = self.libraries.entry.record[name]
                local = _map_text(stored, lambda it: _as_compiled(it.replace("${main}", main_file), workspace))
                (workspace.build / name).write_text(json.dumps(local), encoding="utf-8")

    def reused(self, workspace: Workspace) -> dict[str, list[str]]:
        """The units that arduino-cli kept, with what they were made from."""
        kept = {}
        for unit, stamp in (self.core.seeded | self.libraries.seeded).items():
            with contextlib.suppress(FileNotFoundError):
                if (workspace.build / unit).stat().st_mtime_ns == stamp:
                    kept[unit] = self._supplied[unit]
        return kept

    def warnings_of(self, reused: Mapping[str, object]) -> dict[str, list[Stored]]:
        """What the compiler said about the reused objects when it made them."""
        records = [pool.entry.record for pool in (self.core, self.libraries) if pool.entry]
        return {unit: said for record in records for unit, said in record["diagnostics"].items() if unit in reused}

    def was_sound(self, workspace: Workspace, trace: Trace, reused: Mapping[str, object]) -> bool:
        """Whether a build from nothing would have compiled the same objects."""
        for pool in (self.core, self.libraries):
            record = pool.entry.record if pool.entry and any(unit in reused for unit in pool.seeded) else None
            if record and trace.generated(record["paths"]) != record["generated"]:
                # A hook draws on something else in the sketch. From now on, each sketch keeps its own objects.
                self._cache.put(self._unshareable_key, "mark", {}, {})
                return False
        if self.libraries.entry and self.libraries.seeded:
            moved = self._stored(workspace, _INCLUDE_FOLDERS) != self.libraries.entry.record[_INCLUDE_FOLDERS]
            if moved and any(unit.endswith(".o") for unit in self.libraries.seeded if unit in reused):
                return False
        return not self.may_have_misled(workspace)

    def may_have_misled(self, workspace: Workspace) -> bool:
        """Whether arduino-cli lost a race with itself, and took another sketch's `#include` for this one's."""
        return workspace.log.exists() and _SKETCH_TOOK_CACHED_INCLUDE.search(workspace.log.read_bytes()) is not None

    def harvest(
        self, workspace: Workspace, trace: Trace, reused: Mapping[str, object], said: Mapping[str, list[Stored]]
    ) -> None:
        """Store the objects of a finished build, if any is new."""
        if not self.possible or trace.depends_on_working_folder:
            return
        for pool in (self.core, self.libraries):
            units = {unit: read for unit, read in trace.units.items() if unit.startswith(pool.part) and read}
            files = {unit: workspace.build / unit for unit in units if unit.endswith(".o")}
            if pool.is_whole(self._inputs) and all(unit in reused for unit in files):
                continue
            paths = sorted({path for read in units.values() for path in read})
            index = {path: number for number, path in enumerate(paths)}
            record = {
                "paths": paths,
                "units": {unit: [index[path] for path in read] for unit, read in units.items()},
                "states": trace.states(paths),
                "surroundings": trace.states(trace.surroundings(paths)),
                "generated": trace.generated(paths),
                "diagnostics": {unit: said[unit] for unit in units if unit in said},
            }
            variant = "all"
            if pool is self.libraries:
                record |= {name: self._stored(workspace, name) for name in (_INCLUDE_FOLDERS, _DISCOVERY)}
                record["wanted"] = self._wanted
                variant = digest_of([record[_INCLUDE_FOLDERS], sorted({unit.split("/")[1] for unit in files})])
            elif (workspace.build / _ARCHIVE).is_file():
                files[_ARCHIVE] = workspace.build / _ARCHIVE
            self._cache.put(pool.key, variant, record, files)

    def _likeness(self, entry: Entry) -> tuple[bool, int, float]:
        """Library discovery has not run yet, so guess its outcome from the sketch that includes the most alike."""
        theirs = entry.record["wanted"]
        return theirs == self._wanted, -len(set(theirs) ^ set(self._wanted)), entry.record["created"]

    def _stored(self, workspace: Workspace, name: str) -> Any:
        path = workspace.build / name
        main_file = f"${{build}}{os.sep}sketch{os.sep}{self._inputs.cell.sketch.main_file.name}"
        value = json.loads(path.read_bytes()) if path.is_file() else []
        return _map_text(value, lambda text: workspace.anchors.portable(text).replace(main_file, "${main}"))


def _as_compiled(text: str, workspace: Workspace) -> str:
    """A portable text with the paths that arduino-cli sees."""
    return workspace.anchors.local(text.replace("${data}", str(workspace.data)))


def _map_text(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {key: _map_text(item, change) for key, item in value.items()}
    if isinstance(value, list):
        return [_map_text(item, change) for item in value]
    return change(value) if isinstance(value, str) else value


def _wanted_headers(inputs: Inputs) -> list[str]:
    """The headers that the sketch includes and does not hold, in order."""
    folder, files = inputs.cell.sketch.folder, inputs.sketch.files
    names = (it for name in files if sources.is_code(name) for it in _INCLUDE.findall((folder / name).read_bytes()))
    return [
        name for name in dict.fromkeys(map(system.from_compiler, names)) if name not in files and name != "Arduino.h"
    ]


def _sketch_influence(inputs: Inputs, properties: Properties) -> list[object]:
    """What of the sketch reaches the core on this platform. On AVR, nothing does."""
    sketch, files, recipes = inputs.cell.sketch, inputs.sketch.files, properties.compile_recipes
    influence: list[object] = []
    if "{build.project_name}" in recipes:
        influence.append(sketch.main_file.name)
    if SKETCH_FOLDER.search(recipes) or re.search(r"\{build\.path\}[/\\]sketch\b(?![/\\]\w)", recipes):
        # STM32 puts the sketch on the core's include path, where any header may configure or shadow.
        headers = sorted(name for name in files if sources.may_be_included(name) and not name.endswith(".ino"))
        if headers or re.search(rf"-D\S*(?:{SKETCH_FOLDER.pattern})", recipes):
            influence += [sketch.folder, headers]
    if SKETCH_FOLDER.search(properties.hooks):
        # Hooks copy such files into the build. This is a forecast; `was_sound` has the last word.
        named = {name for name in files if name in properties.hooks and not name.endswith((".csv", ".bin"))}
        named |= {name for name in files if name == "build_opt.h" or name.endswith(".globals.h")}
        influence.append({name: files[name] for name in named})
    return influence
