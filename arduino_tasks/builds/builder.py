"""Builds cells: from the cache where every input is unchanged, and otherwise in parallel."""

from __future__ import annotations

import contextlib
import functools
import math
import os
import shutil
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from arduino_tasks import system
from arduino_tasks.builds import diagnostics, firmware
from arduino_tasks.builds.cache import Cache, Entry
from arduino_tasks.builds.compiler import Compiled, CompileError, Compiler, places_of
from arduino_tasks.builds.digests import Memo, Snapshot, digest_of
from arduino_tasks.builds.history import History
from arduino_tasks.builds.inputs import Inputs, Survey
from arduino_tasks.builds.results import CellResult, Status
from arduino_tasks.builds.scheduler import Job, Scheduler
from arduino_tasks.builds.setups import Setup, Setups
from arduino_tasks.errors import CancelledError, TasksError, describe
from arduino_tasks.files import relative_name, remove
from arduino_tasks.project import memory, sketch_yaml
from arduino_tasks.project.model import Cell
from arduino_tasks.project.repository import Project
from arduino_tasks.toolchain.processes import Family


@dataclass(frozen=True, kw_only=True)
class BuildOptions:
    jobs: int | None = None
    warnings: str | None = None
    fail_fast: bool = False
    offline: bool = False
    dotenv: Mapping[str, str] | None = None  # In place of the project's own, for a copy of an earlier version.
    clean_since: float = 0.0  # Nothing that was compiled before this time is used.


class Observer:
    """Hears of a build's progress, from any thread but from one at a time."""

    def told(self, news: str) -> None:
        pass

    def started(self, cell: Cell, reasons: tuple[str, ...]) -> None:
        pass

    def finished(self, result: CellResult) -> None:
        pass


@dataclass
class _Batch:
    """One call of `build` or `warm`."""

    family: Family
    publish: bool
    survey: Survey  # Renewed whenever it is found to be out of date.
    private_copy: Path | None = None
    results: dict[str, CellResult] = field(default_factory=dict)
    unfinished: int = 0
    boards: int = 1

    def destinations(self, cell: Cell) -> list[Path]:
        return [cell.firmware_folder, *filter(None, [self.private_copy])] if self.publish else []


class Builder:
    def __init__(self, project: Project, options: BuildOptions, observer: Observer | None = None) -> None:
        self._project = project
        self._options = options
        self._observer = observer or Observer()
        self._reporting = threading.Lock()
        self._last_news = ""
        self._jobs = options.jobs or system.usable_cores()
        self._warnings = options.warnings or project.settings.warnings
        self._dotenv = project.dotenv() if options.dotenv is None else dict(options.dotenv)
        self._failures: dict[str, CompileError] = {}  # What `warm` found, by key, so that `build` need not again.
        self._taken: set[str] = set()  # The cells that `build` has got to, for which `warm` comes too late.
        settings = project.settings
        self.cache = Cache()
        self.cli = self.cache.cli(settings, ask_again=bool(options.clean_since), offline=options.offline)
        if not project.root.is_relative_to(self.cache.folder):
            memory.note_project(project.root)
        self._memo = Memo(self.cache.folder / "digests" / digest_of(project.root))
        install_limit = settings.install_timeout
        self._setups = Setups(self.cli, self.cache, self.survey, install_limit, self._tell)
        self.compiler = Compiler(
            self.cli,
            self.cache,
            project.root,
            self._warnings,
            settings.compile_timeout,
            options.clean_since,
            lambda inputs: self.survey().inputs(inputs.cell),
        )

    def build(self, cells: Sequence[Cell]) -> list[CellResult]:
        """Bring each cell's firmware folder up to date. The results are in the order of `cells`."""
        return self._run(cells, _Batch(Family(), True, self.survey()))

    def build_with_copy(self, cell: Cell, folder: Path) -> CellResult:
        """Build one cell, and put its firmware into `folder` too, where no other run can replace it."""
        return self._run([cell], _Batch(Family(), True, self.survey(), folder))[0]

    def warm(self, cells: Sequence[Cell], family: Family) -> None:
        """Compile into the cache alone, in the order given, until `family` is cancelled."""
        self._run(cells, _Batch(family, False, self.survey()))

    def forget_failures(self) -> None:
        """Their cause may be gone, such as a header that was missing. This covers compiles that are still running."""
        self._failures = {}

    def survey(self) -> Survey:
        return Survey(self.cli, self._project.root, self._memo, self._warnings, self._dotenv | dict(os.environ))

    def setup(self, cell: Cell) -> Setup:
        """Install what a cell needs, without compiling it."""
        self._setups.install(cell.profile, Family())
        return self._setups.get(self.survey().inputs(cell), Family())

    def workspace_folder(self, cell: Cell) -> Path:
        """Its name is also the name of the cell's lock."""
        return self.cache.folder / "work" / digest_of(str(cell.firmware_folder))[:12]

    def _run(self, cells: Sequence[Cell], batch: _Batch) -> list[CellResult]:
        with self.cache.in_use(on_wait=lambda: self._tell("Waiting for `clean_caches` to finish")):
            pending = []
            for cell in cells:
                if result := self._settle_at_once(cell, batch):
                    self._finish(result, batch)
                else:
                    pending.append(cell)
            if pending:
                batch.unfinished, batch.boards = len(pending), len({cell.profile.fqbn for cell in pending})
                if batch.publish:
                    pending.sort(key=self._expected_seconds, reverse=True)
                scheduler = Scheduler(min(self._jobs, len(pending)), batch.family.cancel, in_order=not batch.publish)
                scheduler.run(self._plan(pending, batch))
                self.cache.prune(self._project.settings.cache_size)
            self._memo.save()
        return [batch.results[cell.id] for cell in cells]

    def _settle_at_once(self, cell: Cell, batch: _Batch) -> CellResult | None:
        """The result of a cell for which there is nothing to do, found with no lock and no write."""
        if cell.excluded:
            return CellResult(cell, "skipped", message=cell.excluded)
        try:
            inputs = batch.survey.inputs(cell)
        except (TasksError, OSError):
            return None  # It fails again in its turn, and is reported then.
        entry = self._find(inputs)
        if entry and all(firmware.is_current(it, entry.files, inputs.snapshot) for it in batch.destinations(cell)):
            return self._result(inputs, entry.record, "fresh")
        return None

    def _expected_seconds(self, cell: Cell) -> float:
        """As long as last time. Among cells with no past, those that use libraries are the long ones."""
        if (seconds := self._history(cell).seconds) is not None:
            return seconds
        try:
            return 1000.0 + cell.sketch.main_file.read_bytes().count(b"#include")
        except OSError:
            return 0.0

    def _plan(self, cells: Sequence[Cell], batch: _Batch) -> Iterator[Job]:
        """Install for each cell in turn, while the workers compile the earlier ones."""
        for cell in cells:
            try:
                self._check_library_folders(cell)
                if self._setups.install(cell.profile, batch.family):
                    batch.survey = self.survey()
                inputs, pools = batch.survey.inputs(cell), set()
                if not self._find(inputs):
                    pools = self.compiler.shared_objects(inputs, self._setups.get(inputs, batch.family)).lacking()
                yield Job(functools.partial(self._work, cell, batch), frozenset(pools))
            except (TasksError, OSError) as error:
                self._finish(self._fail(cell, error, batch), batch)

    def _check_library_folders(self, cell: Cell) -> None:
        """arduino-cli only warns of a missing one."""
        for folder in cell.profile.library_folders:
            if not folder.is_dir():
                file, library = (relative_name(it, self._project.root) for it in (cell.profile_file, folder))
                raise TasksError(f"{file}: the `dir:` library {library} is not a folder.")

    def _work(self, cell: Cell, batch: _Batch, awaited: bool) -> bool:
        started = time.monotonic()
        try:
            with self.cache.lock(self.workspace_folder(cell).name, batch.family.is_cancelled):
                if batch.publish:
                    self._taken.add(cell.id)
                if batch.family.is_cancelled() or (cell.id in self._taken and not batch.publish):
                    raise CancelledError
                inputs = batch.survey.inputs(cell)
                share = math.ceil(self._jobs / max(1, batch.boards if awaited else batch.unfinished))
                result = self._restore(inputs, batch) or self._compile(inputs, batch, share)
        except (TasksError, OSError) as error:
            result = self._fail(cell, error, batch)
        self._finish(replace(result, seconds=time.monotonic() - started), batch)
        return result.status == "built"

    def _find(self, inputs: Inputs) -> Entry | None:
        for entry in self.cache.find(inputs.key, self._options.clean_since):
            if inputs.holds(entry.record["reads"]) and self._fits_here(entry.record["places"], inputs):
                entry.mark_used()
                return entry
        return None

    def _fits_here(self, places: Mapping[str, str], inputs: Inputs) -> bool:
        return (
            not places
            or places.items() <= places_of(inputs, self._project.root, self.workspace_folder(inputs.cell)).items()
        )

    def _restore(self, inputs: Inputs, batch: _Batch) -> CellResult | None:
        cell, entry = inputs.cell, self._find(inputs)
        if not entry:
            return None
        for folder in batch.destinations(cell):
            if not firmware.is_current(folder, entry.files, Snapshot(self._memo)):
                if not firmware.publish(folder, cell.sketch.main_file.name, entry.files, entry.copy):
                    return None
                self._history(cell).note(inputs, entry.record["seconds"], entry.record["reads"])
        return self._result(inputs, entry.record, "fresh")

    def _compile(self, inputs: Inputs, batch: _Batch, jobs: int) -> CellResult:
        cell, started, failures = inputs.cell, time.monotonic(), self._failures
        if inputs.key in failures:
            raise failures[inputs.key]
        history, folder = self._history(cell), self.workspace_folder(cell)
        reasons = ("--clean was given",) if self._options.clean_since else history.reasons(inputs, self._project.root)
        with self._reporting:
            self._observer.started(cell, reasons)
        self._withdraw(cell, batch)  # Not even a kill may leave the old firmware to pass for the new.
        try:
            compiled = self.compiler.compile(folder, inputs, self._setups.get(inputs, batch.family), batch.family, jobs)
            if not compiled.undisturbed:
                batch.survey = self.survey()
                in_place = cell.in_place and sketch_yaml.still_holds(cell.profile_file, cell.profile)
                inputs = batch.survey.inputs(replace(cell, in_place=in_place))
                compiled = self.compiler.compile(
                    folder, inputs, self._setups.get(inputs, batch.family), batch.family, jobs
                )
            self._keep(inputs, compiled, time.monotonic() - started, batch)
        except CompileError as error:
            history.note(inputs, time.monotonic() - started, None)
            if not batch.publish:
                failures[inputs.key] = error
            raise
        finally:
            remove(folder)
        return replace(self._result(inputs, compiled.record, "built"), reasons=reasons)

    def _keep(self, inputs: Inputs, compiled: Compiled, seconds: float, batch: _Batch) -> None:
        record = compiled.record
        if compiled.undisturbed:
            variant = digest_of([record["reads"], record["places"]])[:12]
            self.cache.put(inputs.key, variant, record | {"seconds": seconds}, compiled.outputs)
        else:
            self._tell(f"{inputs.cell.id}: its files changed during two compiles in a row, so it is not cached")
        outputs, main_file = compiled.outputs, inputs.cell.sketch.main_file.name
        for folder in batch.destinations(inputs.cell):
            firmware.publish(folder, main_file, outputs, lambda name, to: shutil.copy(outputs[name], to))
        self._history(inputs.cell).note(inputs, seconds, record["reads"])

    def _fail(self, cell: Cell, error: TasksError | OSError, batch: _Batch) -> CellResult:
        if isinstance(error, CancelledError):
            return CellResult(cell, "skipped", message="stopped after a failure")
        with contextlib.suppress(OSError):  # In a read-only checkout, the first error says it all.
            self._withdraw(cell, batch)
        if self._options.fail_fast:
            batch.family.cancel()
        found = error.diagnostics if isinstance(error, CompileError) else ()
        return CellResult(cell, "failed", diagnostics=found, message=describe(error))

    def _withdraw(self, cell: Cell, batch: _Batch) -> None:
        for folder in batch.destinations(cell):
            firmware.withdraw(folder, cell.sketch.main_file.name)

    def _result(self, inputs: Inputs, record: Mapping[str, Any], status: Status) -> CellResult:
        flash, ram = (record["sizes"].get(name, {}) for name in ("text", "data"))
        return CellResult(
            inputs.cell,
            status,
            flash=flash.get("size", 0) if flash else None,
            ram=ram.get("size", 0) if ram else None,
            flash_limit=max(flash.get("max_size", 0), 0) or None,
            ram_limit=max(ram.get("max_size", 0), 0) or None,
            diagnostics=tuple(sorted(diagnostics.restored(record["diagnostics"], inputs.anchors, self._project.root))),
        )

    def _history(self, cell: Cell) -> History:
        return History(self.cache.folder / "history" / self.workspace_folder(cell).name)

    def _finish(self, result: CellResult, batch: _Batch) -> None:
        with self._reporting:
            batch.results[result.cell.id] = result
            batch.unfinished -= 1
            self._observer.finished(result)

    def _tell(self, news: str) -> None:
        with self._reporting:
            if news != self._last_news:
                self._observer.told(news)
            self._last_news = news
