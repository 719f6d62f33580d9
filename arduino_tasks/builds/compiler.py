"""One run of arduino-cli for one cell, with the shortcuts that are safe and the checks that they were."""

from __future__ import annotations

import functools
import json
import os
import subprocess
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from arduino_tasks.builds import cell_dependencies, diagnostics
from arduino_tasks.builds.cache import Cache
from arduino_tasks.builds.command import CompileCommand
from arduino_tasks.builds.dependencies import Dependencies, Reads
from arduino_tasks.builds.image import Image
from arduino_tasks.builds.inputs import Inputs
from arduino_tasks.builds.results import CompileError, Diagnostic, SectionSize
from arduino_tasks.builds.scheduler import Slots, in_threads
from arduino_tasks.builds.script_outputs import Watch
from arduino_tasks.builds.setups import Setup
from arduino_tasks.builds.sharing.objects import Objects
from arduino_tasks.builds.sharing.steps import Steps
from arduino_tasks.builds.tracer import Recipe, Tracer, Unit
from arduino_tasks.builds.workspace import Workspace
from arduino_tasks.files import write_text
from arduino_tasks.log import log
from arduino_tasks.processes import ProcessGroup
from arduino_tasks.project.settings import Limit
from arduino_tasks.toolchain import properties, recipes
from arduino_tasks.toolchain.cli import Cli, Reply, advising, reply
from arduino_tasks.toolchain.pauses import Pauses, could_not_pause


@dataclass(frozen=True)
class Compiled:
    command: CompileCommand
    outputs: dict[str, Path]
    image: Image
    sizes: dict[str, SectionSize]
    diagnostics: list[Diagnostic]  # With portable paths.
    reads: Reads  # With the sketch's own files in place of their copies.
    dependencies: Dependencies  # What the cell's key does not cover.
    started: int


class _ShortcutError(Exception):
    """This compile cannot be trusted, and must be done again without a shortcut. The argument says why."""


class _SharingError(_ShortcutError):
    pass


class _ShadowError(_ShortcutError):
    pass


@dataclass(frozen=True)
class Compiler:
    cli: Cli
    cache: Cache
    root: Path
    warnings: str
    limit: Limit
    since: float  # Objects from before this time are not used.
    slots: Slots
    upcoming_macros: set[str] = field(default_factory=set)  # The names that the cells to be compiled define.

    def command(self, inputs: Inputs, setup: Setup) -> CompileCommand:
        workspace = Workspace(self.cache.workspace_folder(inputs.cell), inputs, setup.data)
        return CompileCommand(self.cli, workspace, setup, self.warnings)

    def compile(
        self, inputs: Inputs, setup: Setup, group: ProcessGroup, watch: Watch, *, share: bool = True
    ) -> Compiled:
        """Try with every shortcut, and again without one that turns out not to be safe here."""
        while True:
            if not share:  # Then arduino-cli compiles the libraries, and must know them by their real paths.
                setup = replace(setup, data=self.cli.data)
            try:
                return self._attempt(self.command(inputs, setup), ProcessGroup(group), watch, share=share)
            except _SharingError as error:
                log.debug("%s: compiling again with no shared objects, because %s", inputs.cell.id, error)
                share = False
            except _ShadowError as error:
                log.debug("%s: compiling again with the real library index, because %s", inputs.cell.id, error)
                setup = replace(setup, data=self.cli.data)

    def compile_plainly(self, inputs: Inputs, setup: Setup, group: ProcessGroup) -> dict[str, Path]:
        """The outputs of `arduino-cli compile --clean` with the same profile and flags, and none of our shortcuts."""
        command = self.command(inputs, replace(setup, data=self.cli.data))
        command.workspace.lay_out()
        answer = self._run_cli(command, ["--clean"], group, {}, {})
        if not answer.ok:
            raise self._failure(command, answer)
        return command.workspace.outputs(setup.properties.upload_recipes)

    def _attempt(self, command: CompileCommand, group: ProcessGroup, watch: Watch, *, share: bool) -> Compiled:
        workspace = command.workspace
        started = time.time_ns()
        workspace.lay_out()
        environment = self.cli.environment() | workspace.temporary_variables
        run_compiler = functools.partial(self._run_compiler, group, environment)
        tracer = Tracer(workspace, command.setup.system_folders, run_compiler)
        objects = Objects(
            self.cache,
            tracer,
            workers=self.slots.count,
            since=self.since,
            upcoming_macros=frozenset(self.upcoming_macros),
            cancelled=group.is_cancelled,
        )
        steps = Steps(command, objects, run_compiler, self.cache, self.since)
        pauses = Pauses(command.properties)
        if share:
            watch.surround(command.scripts.groups, pauses)
            steps.begin(pauses)
        with pauses.serving(around=self.slots.given_back, stop=group.cancel) as variables:
            answer = self._run_cli(command, ["--jobs", str(self.slots.count)], group, pauses.overrides, variables)
        if not answer.ok:
            if share and could_not_pause(f"{answer.cause}\n{answer.fields.get('compiler_err')}"):
                raise _SharingError("arduino-cli could not run our hook")
            raise self._failure(command, answer, steps.compiler_output)

        snapshot = workspace.inputs.snapshot.renewed()
        reads = steps.reads
        units = self._compiled_by_cli(command, steps)
        for more in in_threads(lambda unit: tracer.trace_afterwards(unit, snapshot, started), units, self.slots.count):
            reads.add(more)
        reads.folders.update(folder for unit in units for _, folder in unit.recipe.options.folders)
        outputs = workspace.outputs(command.properties.upload_recipes)
        image = Image(outputs.values())
        if workspace.data != self.cli.data and image.mentions(workspace.data):
            raise _ShadowError("the image names our data folder")
        built = answer.fields.get("builder_result") or {}
        expanded = properties.parse(built.get("build_properties", []))
        sizes = {
            section["name"]: SectionSize(section.get("size", 0), section.get("max_size", 0))
            for section in built.get("executable_sections_size", ())
        }
        found = diagnostics.portable(answer, steps.compiler_output, workspace)
        reads = cell_dependencies.with_originals(command, reads, snapshot)
        dependencies = cell_dependencies.of_compile(command, tracer, reads, expanded, snapshot)
        return Compiled(command, outputs, image, sizes, found, reads, dependencies, started)

    def _compiled_by_cli(self, command: CompileCommand, steps: Steps) -> list[Unit]:
        """Check our commands against arduino-cli's own list of them, and return the units that it compiled itself."""
        workspace = command.workspace
        units = []
        for entry in json.loads((workspace.build / "compile_commands.json").read_bytes()):
            theirs = entry["arguments"]
            source = os.path.join(entry["directory"], entry["file"])
            if ours := steps.supplied(command.as_real(source)):
                if not _is_same_command(command, ours, theirs):
                    raise _SharingError(f"arduino-cli has another command for {source}")
            elif workspace.data != self.cli.data and any(str(workspace.data) in word for word in theirs):
                raise _ShadowError(f"arduino-cli compiled {os.path.basename(source)} itself")
            else:
                units.append(_unit_of(theirs, source, entry["directory"]))
        if units:
            log.debug("%s: arduino-cli compiled %d files itself", workspace.inputs.cell.id, len(units))
        return units

    def _run_cli(
        self,
        command: CompileCommand,
        flags: Sequence[str],
        group: ProcessGroup,
        hooks: Mapping[str, str],
        variables: Mapping[str, str],
    ) -> Reply:
        workspace = command.workspace
        arguments = [*command.arguments(hooks), "--json", *flags]
        environment = self.cli.environment(workspace.data) | workspace.temporary_variables | dict(variables)
        # It lives for a moment and allocates little, so Go's garbage collection is wasted on it.
        environment = {"GOGC": "off", "GOMEMLIMIT": "200MiB"} | environment
        with self.slots.taken():
            return reply(self.cli.run(arguments, group, self.limit, cwd=Path(command.cwd), env=environment))

    def _run_compiler(
        self, group: ProcessGroup, environment: Mapping[str, str], words: Sequence[str], cwd: str
    ) -> subprocess.CompletedProcess[str]:
        with self.slots.taken(), advising(self.limit):
            return group.run(words, timeout=self.limit.seconds, cwd=cwd, env=environment, is_compiler=True)

    def _failure(self, command: CompileCommand, answer: Reply, earlier_output: Sequence[str] = ()) -> CompileError:
        workspace = command.workspace
        output_file = self.cache.folder / "logs" / f"{workspace.folder.name}.log"
        write_text(output_file, diagnostics.whole_output(answer, earlier_output, workspace))
        return CompileError(*diagnostics.failure(answer, earlier_output, workspace, self.root), output_file)


def _is_same_command(command: CompileCommand, ours: Unit, theirs: list[str]) -> bool:
    if command.as_real("\0".join(theirs)) == "\0".join(ours.command):
        return True
    # In a long command, arduino-cli makes the paths within the build folder relative.
    return len(theirs) == len(ours.command) and all(
        our_word in (their_word, os.path.join(command.workspace.build, their_word))
        for our_word, their_word in zip(ours.command, map(command.as_real, theirs), strict=True)
    )


def _unit_of(words: list[str], source: str, cwd: str) -> Unit:
    """With a placeholder for the object, so that tracing the unit cannot replace it."""
    recipe = [recipes.OBJECT if before == "-o" else word for before, word in zip(["", *words], words, strict=False)]
    return Unit(Recipe(recipe if recipe != words else [*words, "-o", recipes.OBJECT], cwd), source)
