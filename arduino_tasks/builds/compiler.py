"""One cell's compile: the command, the reuse of shared objects, and the checks that the result is a clean build's."""

from __future__ import annotations

import contextlib
import os
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from arduino_tasks.builds import defines, diagnostics, manifest
from arduino_tasks.builds.cache import Cache
from arduino_tasks.builds.image import Image
from arduino_tasks.builds.inputs import Inputs
from arduino_tasks.builds.objects import SharedObjects
from arduino_tasks.builds.results import Diagnostic
from arduino_tasks.builds.setups import Setup
from arduino_tasks.builds.trace import Trace
from arduino_tasks.builds.workspace import Workspace
from arduino_tasks.errors import TasksError
from arduino_tasks.files import write_json
from arduino_tasks.project import sketch_yaml
from arduino_tasks.project.settings import Limit
from arduino_tasks.toolchain import properties, stand_ins
from arduino_tasks.toolchain.cli import Cli, Reply, reply
from arduino_tasks.toolchain.processes import Family


class CompileError(TasksError):
    def __init__(self, message: str, found: tuple[Diagnostic, ...]) -> None:
        super().__init__(message)
        self.diagnostics = found


@dataclass(frozen=True)
class Compiled:
    record: dict[str, Any]  # What the cache keeps beside the files.
    outputs: dict[str, Path]
    undisturbed: bool  # No input was written to meanwhile.


@dataclass(frozen=True)
class Compiler:
    cli: Cli
    cache: Cache
    root: Path
    warnings: str
    limit: Limit
    since: float  # Objects from before this time are not used.
    read_inputs_again: Callable[[Inputs], Inputs]

    def shared_objects(self, inputs: Inputs, setup: Setup) -> SharedObjects:
        return SharedObjects(self.cache, inputs, setup.properties, setup.data, self.since)

    def arguments(self, workspace: Workspace, setup: Setup) -> list[str]:
        cell = workspace.inputs.cell
        overrides = defines.build_properties(workspace.inputs.macros, setup.properties)
        arguments = ["compile", *stand_ins.board_arguments(cell.profile), "--build-path", str(workspace.build)]
        arguments += ["--warnings", self.warnings]
        if not cell.in_place:
            overrides |= dict.fromkeys(("build.source.path", "sketch_path"), str(cell.sketch.folder))
        elif cell.profile.port or cell.profile.protocol:
            # Otherwise arduino-cli looks for that port for a second, and with a protocol fails if it is not there.
            arguments += ["--port", "none", "--discovery-timeout", "1ms"]
        for key, value in overrides.items():
            arguments += ["--build-property", f"{key}={value}"]
        return [*arguments, str(workspace.sketch)]

    def compile(self, folder: Path, inputs: Inputs, setup: Setup, family: Family, jobs: int) -> Compiled:
        """Try with every shortcut, and again without the one that turns out not to be safe here."""
        share = True
        while True:
            workspace, started = Workspace(folder, inputs, setup.data), time.time_ns()
            workspace.lay_out()
            objects = self.shared_objects(inputs, setup)
            with contextlib.ExitStack() as stack:
                if share:
                    self._wait_for_other_runs(objects, stack, family)
                    objects.seed(workspace)
                answer = self._run(workspace, setup, family, jobs, traced=bool(objects.libraries.seeded))
                reused = objects.reused(workspace)
                built = answer.fields.get("builder_result") or {}
                trace = Trace(workspace, properties.parse(built.get("build_properties", [])), reused)
                if not objects.was_sound(workspace, trace, reused):
                    share = False
                    continue
                if not answer.ok:
                    raise CompileError(*diagnostics.failure(answer, workspace, self.root))
                outputs = workspace.outputs(setup.properties.upload_recipes)
                image = Image(outputs.values())
                if setup.data != self.cli.data and image.mentions(setup.data):
                    setup = replace(setup, data=self.cli.data)
                    continue

                said = defaultdict(list, objects.warnings_of(reused))
                for unit, diagnostic in diagnostics.by_unit(answer, workspace, trace.units):
                    said[unit or "sketch"].append(diagnostic)
                reads = trace.outside_reads()
                described = manifest.make(inputs, self._own_files(workspace, trace), outputs)
                undisturbed = self._undisturbed(inputs, reads, started)
                outputs[manifest.FILE_NAME] = folder / manifest.FILE_NAME
                write_json(outputs[manifest.FILE_NAME], described | {"disturbed": not undisturbed}, indent=2)
                if undisturbed:
                    objects.harvest(workspace, trace, reused, said)
            places = places_of(inputs, self.root, folder)
            record = {
                "reads": reads,
                "places": {name: path for name, path in places.items() if image.mentions(path)},
                "sizes": {it["name"]: it for it in built.get("executable_sections_size", ())},
                "diagnostics": [it for listed in said.values() for it in listed],
            }
            return Compiled(record, outputs, undisturbed)

    def _wait_for_other_runs(self, objects: SharedObjects, stack: contextlib.ExitStack, family: Family) -> None:
        """Let another process finish this core, or else keep the lock while we make it."""
        if objects.core.key in objects.lacking():
            stack.enter_context(self.cache.lock(objects.core.key, family.is_cancelled))
            objects.look_again()
            if objects.core.key not in objects.lacking():
                stack.close()

    def _run(self, workspace: Workspace, setup: Setup, family: Family, jobs: int, *, traced: bool) -> Reply:
        arguments = [*self.arguments(workspace, setup), "--json", "--jobs", str(jobs)]
        if traced:
            arguments += ["--log-level", "trace", "--log-format", "text", "--log-file", str(workspace.log)]
        env = self.cli.environment(setup.data) | dict.fromkeys(("TMPDIR", "TMP", "TEMP"), str(workspace.temporary))
        return reply(self.cli.run(arguments, family, self.limit, cwd=workspace.inputs.cell.sketch.folder, env=env))

    def _own_files(self, workspace: Workspace, trace: Trace) -> list[str]:
        """The project's files among all that the compile read."""
        homes = ("${sketch}", "${library", f"{self.root.as_posix()}/")
        return [workspace.anchors.local(it) for it in trace.subjects if it.startswith(homes) and not it.endswith("/")]

    def _undisturbed(self, inputs: Inputs, reads: dict[str, str], started: int) -> bool:
        cell, now = inputs.cell, self.read_inputs_again(inputs)
        if [tree.stamps for tree in now.trees] != [tree.stamps for tree in inputs.trees] or not now.holds(reads):
            return False
        # These were not watched beforehand, so only their times can tell.
        paths = [inputs.anchors.local(it) for it, state in reads.items() if state and not it.endswith("/")]
        if cell.in_place:  # arduino-cli has read the profile for itself.
            if not sketch_yaml.still_holds(cell.profile_file, cell.profile):
                return False
            paths.append(str(cell.profile_file))
        times = (it for status in map(os.stat, paths) for it in (status.st_ctime_ns, status.st_mtime_ns))
        return not any(started <= it <= time.time_ns() for it in times)


def places_of(inputs: Inputs, root: Path, workspace: Path) -> dict[str, str]:
    """The folders whose paths `__FILE__` can put into firmware. Such firmware is not reused from elsewhere."""
    return inputs.anchors.folders | {"root": str(root), "workspace": str(workspace)}
