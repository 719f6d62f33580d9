"""Downloads a library's zip or tar archive, and unpacks it."""

from __future__ import annotations

import contextlib
import hashlib
import http.client
import lzma
import shutil
import tarfile
import time
import urllib.parse
import urllib.request
import zipfile
import zlib
from collections.abc import Generator, Iterable
from pathlib import Path, PureWindowsPath
from typing import IO, NamedTuple

from arduino_tasks.errors import CancelledError, TasksError
from arduino_tasks.files import safe_name
from arduino_tasks.processes import ProcessGroup
from arduino_tasks.project.model import ArchiveLibrary
from arduino_tasks.project.settings import Limit

MOST_BYTES = 2 * 1024**3
MOST_FILES = 100_000

_SILENCE_SECONDS = 60
_DAMAGE = (tarfile.TarError, zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, KeyError, RuntimeError)


class _Member(NamedTuple):
    name: str
    size: int
    content: IO[bytes]


def unpack(library: ArchiveLibrary, scratch: Path, group: ProcessGroup, limit: Limit) -> tuple[Path, str]:
    """Returns the library's folder within `scratch`, and the SHA-256 of the archive."""
    archive = scratch / "archive"
    digest = _download(library.url, archive, group, limit)
    if library.sha256 not in (None, digest):
        raise TasksError(f"Its SHA-256 is {digest}, and the settings ask for {library.sha256}.")
    file_name = urllib.parse.urlsplit(library.url).path.rpartition("/")[2]
    folder = scratch / "files" / (safe_name(file_name.partition(".")[0]) or "library")
    folder.mkdir(parents=True)
    try:
        with contextlib.closing(_members(archive)) as members:  # Windows cannot delete the archive while it is open.
            _extract(members, folder)
    except _DAMAGE:
        raise TasksError("What was downloaded is no zip or tar archive, or a damaged one.") from None
    tops = [path for path in folder.iterdir() if path.name != "__MACOSX" and not path.name.startswith(".")]
    if len(tops) == 1 and tops[0].is_dir():
        folder = tops[0]
    return folder, digest


def _download(url: str, file: Path, group: ProcessGroup, limit: Limit) -> str:
    if "@" in urllib.parse.urlsplit(url).netloc:
        raise TasksError("An archive's URL cannot hold a password. Fetch a private library with `git`.")
    deadline = time.monotonic() + limit.seconds
    digest = hashlib.sha256()
    try:
        with urllib.request.urlopen(url, timeout=_SILENCE_SECONDS) as response, file.open("wb") as output:
            while block := response.read1(1 << 16):
                digest.update(block)
                output.write(block)
                if group.is_cancelled():
                    raise CancelledError
                if output.tell() > MOST_BYTES:
                    raise TasksError("The archive is larger than the limit of 2 GiB.")
                if time.monotonic() > deadline:
                    raise TasksError(f"It took over {limit.seconds:g} s. Raise the setting `{limit.setting}`.")
    except (OSError, ValueError, http.client.HTTPException) as error:
        raise TasksError(f"{getattr(error, 'reason', error)}") from None
    return digest.hexdigest()


def _extract(members: Iterable[_Member], folder: Path) -> None:
    total = 0
    for number, member in enumerate(members, 1):
        total += member.size
        if total > MOST_BYTES or number > MOST_FILES:
            raise TasksError(f"The archive holds more than the limit of 2 GiB or {MOST_FILES:,} files.")
        name = PureWindowsPath(member.name)  # It knows both kinds of slash, and drives.
        if name.anchor or ".." in name.parts:
            raise TasksError(f"The archive has a file outside its own folder: {member.name}")
        target = folder.joinpath(*name.parts)
        target.parent.mkdir(parents=True, exist_ok=True)
        with target.open("wb") as output:
            shutil.copyfileobj(member.content, output)


def _members(archive: Path) -> Generator[_Member]:
    """The files alone. A link could lead anywhere, so none is made."""
    if zipfile.is_zipfile(archive):
        with zipfile.ZipFile(archive) as zipped:
            for info in zipped.infolist():
                if not info.filename.endswith(("/", "\\")):
                    with zipped.open(info) as content:
                        yield _Member(info.filename, info.file_size, content)
        return
    with tarfile.open(archive) as tar:
        for entry in tar:
            if entry.isfile() and (stream := tar.extractfile(entry)):
                yield _Member(entry.name, entry.size, stream)
