"""Compares the images of two builds, ignoring what differs between two correct builds of the same sources."""

from __future__ import annotations

import hashlib
import re
import struct
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from arduino_tasks.builds import image, manifest
from arduino_tasks.builds.records import FirmwareRecord
from arduino_tasks.builds.results import CellResult
from arduino_tasks.errors import TasksError, abridged
from arduino_tasks.toolchain.properties import Properties

_IMAGE_SUFFIXES = (".bin", ".hex", ".uf2", ".eep", ".img", ".srec")
_TIME = re.compile(rb"\d\d:\d\d:\d\d|[A-Z][a-z]{2} [ \d]\d \d{4}")  # As `__TIME__` and `__DATE__` write them.
# A note that the linker fills with a hash of the whole ELF file, debugging data included.
_BUILD_ID = re.compile(rb"(\x04\0\0\0\x14\0\0\0\x03\0\0\0GNU\0).{20}", re.DOTALL)

# The layout of an ESP-IDF application image.
_ESP_MAGIC = 0xE9
_ESP_HEADER = 24
_ESP_ELF_HASH = 0xB0
_SHA256 = 32


def judge(result: CellResult, record: FirmwareRecord, plain: Mapping[str, Path], properties: Properties) -> CellResult:
    """The result with the verdict of `--verify`. Raises `TasksError` if the firmware differs from the plain build's."""
    folder = result.cell.firmware_folder
    ours = FlashedFiles({name: folder / name for name in record.files if name != manifest.FILE_NAME})
    theirs = FlashedFiles(plain)
    differing = ours.differing(theirs)
    if record.uses_time:
        reason = f"{abridged(record.uses_time)} uses the date or the time"
    elif not differing:
        return replace(result, verification="equal")
    elif properties.uses_time or not ours.differing(theirs, ignore_time=True):
        reason = "its platform puts the date or the time into the image"
    else:
        raise TasksError(
            f"Not verified: {abridged(differing)} differs from what `arduino-cli compile --clean` makes.\n"
            "Build with --clean. If it still differs, a script of the platform makes something new each time."
        )
    return replace(result, verification="unverifiable", message=reason)


class FlashedFiles:
    """What would be flashed from a build's outputs. Debugging data names the folders of a build, and is left out."""

    def __init__(self, outputs: Mapping[str, Path]) -> None:
        elf_files = {name: path.read_bytes() for name, path in outputs.items() if image.is_elf(path)}
        elf_hashes = [hashlib.sha256(data).digest() for data in elf_files.values()]
        self._contents = {name: image.loaded_part(data) for name, data in elf_files.items()}
        has_known_kind = bool(elf_files) or any(name.endswith(_IMAGE_SUFFIXES) for name in outputs)
        for name, path in outputs.items():
            if name not in elf_files and (name.endswith(_IMAGE_SUFFIXES) or not has_known_kind):
                self._contents[name] = _without_hashes(path.read_bytes(), elf_hashes)
        self._contents = {name: _BUILD_ID.sub(rb"\1", data) for name, data in self._contents.items()}
        self._elf_names = set(elf_files)

    def differing(self, other: FlashedFiles, *, ignore_time: bool = False) -> list[str]:
        """The names of the files that differ.

        With `ignore_time`, an ELF file speaks for the images that are made of it, whose checksums cover the time.
        """
        names = sorted(self._contents.keys() | other._contents.keys())
        differing = [name for name in names if self._contents.get(name) != other._contents.get(name)]
        programs = [name for name in differing if name in self._elf_names]
        if ignore_time and programs and all(self._without_time(name) == other._without_time(name) for name in programs):
            return []
        return differing

    def _without_time(self, name: str) -> bytes:
        return _TIME.sub(b"", self._contents.get(name, b""))


def _without_hashes(data: bytes, elf_hashes: list[bytes]) -> bytes:
    """ESP32 puts the hash of its ELF file into the image, and then a checksum and a hash of the image after it."""
    cleared = bytearray(data)
    for elf_hash in elf_hashes:
        for match in re.finditer(re.escape(elf_hash), data):
            cleared[match.start() : match.end()] = bytes(_SHA256)
            image_start = match.start() - _ESP_ELF_HASH
            checksum = _esp_checksum_offset(data, image_start)
            if checksum is not None:
                has_hash = data[image_start + _ESP_HEADER - 1] == 1
                size = 1 + _SHA256 if has_hash else 1
                cleared[checksum : checksum + size] = bytes(size)
        cleared = cleared.replace(elf_hash.hex().encode(), b"")
    return bytes(cleared)


def _esp_checksum_offset(data: bytes, start: int) -> int | None:
    """It follows the segments, as the last byte of a block of 16. A merged image has the application further in."""
    if start < 0 or data[start] != _ESP_MAGIC:
        return None
    end = _ESP_HEADER
    for _ in range(data[start + 1]):
        if start + end + 8 > len(data):
            return None
        end += 8 + struct.unpack_from("<I", data, start + end + 4)[0]
    return start + (end | 15)
