"""The record beside the firmware: what it was built from, in a form that holds on any machine and has no secret."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from arduino_tasks.builds.digests import ABSENT, file_digest
from arduino_tasks.builds.inputs import Inputs
from arduino_tasks.files import read_record, relative_name
from arduino_tasks.project import build_config, sources
from arduino_tasks.project.model import Cell, Library

FILE_NAME = "arduino-tasks.json"
SCHEMA_VERSION = 1

# Tests leave files in sketch folders too. Beside code, these are the kinds that platforms are known to read.
_READ_BY_HOOKS = (".csv", ".ld", ".bin", ".opt", ".key", build_config.FILE_NAME)

_text_hashes: dict[str, str] = {}  # By the digest of the same bytes.


def read(folder: Path) -> dict[str, Any]:
    return read_record(folder / FILE_NAME)


def make(inputs: Inputs, others: Iterable[str], outputs: Mapping[str, Path]) -> dict[str, Any]:
    """`others` are the project's files that the compile read, of whatever kind."""
    cell = inputs.cell
    paths = [*_source_paths(cell), *others]
    hashes = {relative_name(it, cell.sketch.folder): _hash_as_seen(it, inputs.snapshot.file(it)) for it in paths}
    return {
        "schema_version": SCHEMA_VERSION,
        "sketch": cell.sketch.main_file.name,
        "profile": cell.profile.name,
        **_board(cell),
        "defines": [name for name, _ in inputs.macros.defines],
        "flags": list(inputs.macros.flags),
        "sources": {name: digest for name, digest in sorted(hashes.items()) if digest},
        "firmware": {name: file_digest(path) for name, path in outputs.items()},
    }


def differences(manifest: Mapping[str, Any], cell: Cell) -> list[str]:
    """How the cell, as it is now, differs from what the firmware was built from."""
    found = [f"the profile's `{key}` changed" for key, value in _board(cell).items() if manifest.get(key) != value]
    if manifest.get("disturbed"):
        found.append("its sources changed while it was compiled")
    return found + [f"{name} {change}" for name, change in changed_sources(manifest, cell).items()]


def changed_sources(manifest: Mapping[str, Any], cell: Cell) -> dict[str, str]:
    """What happened to each source that differs, by its name from the sketch's folder."""
    folder, recorded = cell.sketch.folder, manifest.get("sources", {})
    paths = {name: str(folder / name) for name in recorded} | {
        relative_name(it, folder): it for it in _source_paths(cell)
    }
    now = {name: _hash_as_seen(path, file_digest(path)) for name, path in sorted(paths.items())}
    return {
        name: change_word(recorded.get(name), digest)
        for name, digest in now.items()
        if digest != recorded.get(name, ABSENT)
    }


def change_word(before: str | None, now: str | None) -> str:
    return "changed" if before and now else "is gone" if before else "is new"


def _board(cell: Cell) -> dict[str, Any]:
    profile, folder = cell.profile, cell.sketch.folder
    return {
        "fqbn": profile.fqbn,
        "platforms": [str(platform) for platform in profile.platforms],
        "libraries": [
            str(it) if isinstance(it, Library) else {"dir": relative_name(it, folder)} for it in profile.libraries
        ],
    }


def _source_paths(cell: Cell) -> list[str]:
    own = [
        path
        for name, path in sources.sketch_files(cell.sketch.folder)
        if sources.is_code(name) or name.startswith("src/") or ("/" not in name and name.endswith(_READ_BY_HOOKS))
    ]
    return own + [path for folder in cell.profile.library_folders for _, path in sources.library_files(folder)]


def _text_hash(data: bytes) -> str:
    """Line ends do not count, since git changes them on the way to Windows."""
    return hashlib.sha256(data.replace(b"\r\n", b"\n")).hexdigest()


def _hash_as_seen(path: str, digest: str) -> str:
    """The text hash of the content that has this digest. A library's files are read once for all its cells."""
    if digest and digest not in _text_hashes and Path(path).is_file():
        data = Path(path).read_bytes()
        _text_hashes[hashlib.sha256(data).hexdigest()] = _text_hash(data)
    return _text_hashes.get(digest, ABSENT)
