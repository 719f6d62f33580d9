"""The globs that name sketches, in the settings and on the command line."""

from __future__ import annotations

import fnmatch
from collections.abc import Iterable, Sequence


def matches_cell(sketch_id: str, profile: str, sketches: Iterable[str], profiles: Iterable[str]) -> bool:
    """For the settings that choose cells by globs of sketches and of profiles."""
    return any(fnmatch.fnmatchcase(profile, pattern) for pattern in profiles) and matches_any(sketch_id, sketches)


def matches_any(sketch_id: str, patterns: Iterable[str]) -> bool:
    return any(matches(sketch_id, pattern) for pattern in patterns)


def matches(sketch_id: str, pattern: str) -> bool:
    """Whether a pattern names the sketch or a folder above it.

    `*` stays within one folder name and `**` spans any number. A pattern with no slash matches a name at any depth.
    """
    parts = [part for part in pattern.replace("\\", "/").split("/") if part not in ("", ".")]
    if len(parts) == 1 and not pattern.startswith(("./", "/")):
        parts.insert(0, "**")
    return _starts_with(sketch_id.split("/"), parts)


def _starts_with(names: Sequence[str], parts: Sequence[str]) -> bool:
    if not parts:
        return True
    if parts[0] == "**":
        return any(_starts_with(names[skipped:], parts[1:]) for skipped in range(len(names) + 1))
    # A folder may really be called `[old]`.
    fits = bool(names) and (names[0] == parts[0] or fnmatch.fnmatchcase(names[0], parts[0]))
    return fits and _starts_with(names[1:], parts[1:])
