"""A module's firmware: built, or checked against its sources, and copied to where no other run can replace it."""

from __future__ import annotations

import functools
import shutil
import subprocess
import warnings
from dataclasses import replace
from pathlib import Path

import pytest

from arduino_tasks import system
from arduino_tasks.builds import defines, manifest
from arduino_tasks.builds.digests import digest_of, file_digest
from arduino_tasks.builds.image import Image
from arduino_tasks.errors import abridged
from arduino_tasks.files import relative_name, remove
from arduino_tasks.project.discovery import entries
from arduino_tasks.project.model import Cell
from pytest_arduino_tasks.boards import given_firmware
from pytest_arduino_tasks.choosing.sketches import Role
from pytest_arduino_tasks.faults import BuildError, FirmwareError
from pytest_arduino_tasks.protocols import menu_listing
from pytest_arduino_tasks.protocols.menu_listing import MenuCase


class App:
    """The `arduino_cli_app` fixture."""

    def __init__(self, role: Role, cell: Cell, flash_copy: Path) -> None:
        self.cell = cell
        self.flash_copy = flash_copy  # The copy of the firmware that gets flashed.
        self.is_built = False
        self._role = role
        self._run = role.run
        self.is_settled = False

    @property
    def sketch_dir(self) -> Path:
        return self.cell.sketch.folder

    @property
    def sketch_yaml(self) -> Path:
        return self.cell.profile_file

    @property
    def build_path(self) -> Path:
        return self.cell.firmware_folder

    @property
    def profile(self) -> str | None:
        return self.cell.profile.name if self.cell.profile.declared else None

    @property
    def profile_port(self) -> str | None:
        return self.cell.profile.port

    @property
    def clean(self) -> bool:
        return bool(self._run.config.option.clean)

    @property
    def cli_path(self) -> str:
        return self._run.builder.cli.executable

    @property
    def build_flags(self) -> tuple[str, ...]:
        return tuple(defines.compiler_flags(self._run.builder.scanner().inputs(self.cell).macros))

    @property
    def build_properties(self) -> tuple[str, ...]:
        builder = self._run.builder
        overrides = defines.build_properties(
            builder.scanner().inputs(self.cell).macros, builder.setup(self.cell).properties
        )
        return tuple(f"{key}={value}" for key, value in overrides.items())

    def build_command(self) -> list[str]:
        """What compiles this sketch when the cache does not hold it. It contains the values of the defines."""
        builder = self._run.builder
        setup = replace(builder.setup(self.cell), data=builder.cli.data)
        return [self.cli_path, *builder.compiler.command(builder.scanner().inputs(self.cell), setup).arguments()]

    def read_profile_again(self) -> None:
        self.cell = self._role.cell(self.cell.profile.name)

    def compile(self, check: bool = True) -> subprocess.CompletedProcess[str]:
        """Build from the files and variables as they are now."""
        self.read_profile_again()
        result = self._run.builder.build_with_copy(self.cell, self.flash_copy)
        self.is_built, self.is_settled = result.has_firmware, False
        if result.has_firmware and self._run.config.get_verbosity() > 0:
            macros = self._run.builder.scanner().inputs(self.cell).macros
            self.trace("compile", [defines.masked(word, macros) for word in self.build_command()])
        if check and not result.has_firmware:
            raise BuildError(f"Build failed: {self.cell.id}\n{result.message}")
        return subprocess.CompletedProcess(["arduino-cli", "compile"], int(not result.has_firmware), "", result.message)

    def trace(self, action: str, command: list[str], port: str | None = None) -> None:
        peer = self._role.peer
        places = {"cwd": self.sketch_dir, "sketch_dir": self.sketch_dir, "build_path": self.build_path}
        action = f"peer {peer} {action}" if peer else action
        self._run.console.trace(
            action, system.shell_line(command), **places, profile=self.profile, port=port, peer=peer
        )

    @property
    def given(self) -> Path | None:
        """What `--firmware` has for this board. A peer is built as usual, unless a whole tree of builds holds it."""
        path = self._run.options.firmware
        return path and (given_firmware.in_tree(path, self.cell) or (None if self._role.peer else path))

    def obtain(self) -> None:
        """Get the firmware in whichever way the run asks for."""
        if not self.given and self._run.mode != "test":
            self.compile()
        self.settle_firmware()

    def described_cases(self) -> list[MenuCase]:
        """The cases of the firmware's test menu, if it uses our library."""
        self.settle_firmware()
        return menu_listing.in_firmware(Image(self._flashed_files()))

    def settle_firmware(self) -> None:
        """Settle what will be flashed. This comes before any wait for a board, during which others may build."""
        if self.is_settled:
            return
        if self.is_built:
            self._adopt_changes()
        elif self.given:
            given_firmware.copy(self.given, self.cell, self.flash_copy)
        else:
            self._take_existing()
        self.is_settled = True

    def identity(self) -> str:
        """Equal for two apps only if they would flash the same."""
        return digest_of([self.cell.profile.fqbn, {path.name: file_digest(path) for path in self._flashed_files()}])

    def _flashed_files(self) -> list[Path]:
        return [path for path in self.flash_copy.rglob("*") if path.is_file() and ".host-arduino." not in path.name]

    def _adopt_changes(self) -> None:
        """A conftest may have signed or patched the firmware since. Another run would have changed the manifest too."""
        ours = manifest.read(self.flash_copy)
        changed = {}
        for name, digest in ours["firmware"].items():
            if (path := self.build_path / name).is_file() and file_digest(path) != digest:
                changed[name] = path.read_bytes()
        if manifest.read(self.build_path) == ours:
            for name, data in changed.items():
                (self.flash_copy / name).write_bytes(data)

    def _take_existing(self) -> None:
        run, main_file = self._run, self.cell.sketch.main_file.name
        shown = relative_name(self.build_path, run.project.root)
        remove(self.flash_copy)
        with run.builder.cache.cell_lock(self.cell):
            if not any(name.startswith(f"{main_file}.") for name in entries(self.build_path)):
                raise FirmwareError(f"There is no firmware in {shown}. Build it first, or leave out --run-mode=test.")
            objects = ("core", "libraries", "sketch") if (self.build_path / "build.options.json").exists() else ()
            shutil.copytree(
                self.build_path, self.flash_copy, ignore=shutil.ignore_patterns(*objects, "*.host-arduino.*")
            )
        if not (self.flash_copy / manifest.FILE_NAME).exists():
            warnings.warn(
                pytest.PytestWarning(f"{shown} has no manifest, so it may be older than its sources."), stacklevel=1
            )
        elif (causes := self._staleness()) and not run.config.option.allow_stale:
            raise FirmwareError(
                f"The firmware in {shown} is stale: {abridged(causes)}. Build it again, or pass --allow-stale."
            )

    def _staleness(self) -> list[str]:
        recorded = manifest.load(self.flash_copy)
        if not recorded:
            return ["its manifest is damaged, or from a newer arduino-tasks"]
        swapped = [
            f"{name} is not the file that was built"
            for name, digest in recorded.firmware.items()
            if file_digest(self.flash_copy / name) != digest
        ]
        if recorded.unknown and not self._run.config.option.allow_stale:
            raise FirmwareError(
                f"The firmware of {self.cell.id} may be stale, and we cannot tell: {recorded.unknown[0]}. "
                "Leave out --run-mode=test, or pass --allow-stale."
            )
        builder = self._run.builder
        inputs = builder.scanner().inputs(self.cell)
        return swapped + manifest.differences(
            recorded, inputs, functools.cache(lambda: builder.setup(self.cell).scripts)
        )
