"""The questions that we ask git. Nothing here changes a repository."""

from __future__ import annotations

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from arduino_tasks.errors import TasksError

_LIST_IGNORED = ("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")


def _git(folder: Path, *arguments: str) -> str:
    if not shutil.which("git"):
        raise TasksError("git is not on PATH.")
    command = ["git", "--no-optional-locks", *arguments]
    done = subprocess.run(command, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, check=False)
    if done.returncode:
        raise TasksError(done.stderr.decode(errors="replace").strip().partition("\n")[0])
    return os.fsdecode(done.stdout)


def _paths(folder: Path, listing: str) -> set[Path]:
    return {folder / name for name in listing.split("\0") if name}


def ignored(root: Path) -> set[Path]:
    """The files and folders below `root` that git ignores."""
    try:
        found = _paths(root, _git(root, *_LIST_IGNORED))
    except TasksError:
        found = {root}
    if root not in found:
        return found
    # No repository covers `root`, as in an unpacked archive. Its own .gitignore still says what is not source.
    if not (root / ".gitignore").is_file() or not shutil.which("git"):
        return set()
    with tempfile.TemporaryDirectory() as empty:
        _git(root, "init", "--quiet", "--bare", empty)
        return _paths(root, _git(root, f"--git-dir={empty}", "--work-tree=.", *_LIST_IGNORED)) - {root}


def top_level(folder: Path) -> Path:
    return Path(_git(folder, "rev-parse", "--show-toplevel").rstrip("\n")).resolve()


def changed_since(top: Path, ref: str) -> set[Path]:
    """Every path whose content differs from `ref`, committed or not. A renamed file counts under both names."""
    try:
        commit = _git(top, "rev-parse", "--verify", "--end-of-options", f"{ref}^{{commit}}").strip()
    except TasksError:
        raise TasksError(f"git does not know `{ref}`. In a shallow clone, fetch it first.") from None
    tracked = _git(top, "diff", "--name-only", "-z", "--no-renames", "--ignore-submodules=none", commit, "--")
    return _paths(top, tracked + _git(top, "ls-files", "-z", "--others", "--exclude-standard"))
