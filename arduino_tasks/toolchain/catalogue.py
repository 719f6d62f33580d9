"""The versions that arduino-cli's indexes offer."""

from __future__ import annotations

import functools
import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from pathlib import Path

from arduino_tasks.errors import CancelledError, TasksError
from arduino_tasks.files import read_record
from arduino_tasks.processes import ProcessGroup
from arduino_tasks.project.model import Library, Platform
from arduino_tasks.project.settings import Settings
from arduino_tasks.toolchain import indexes, installs
from arduino_tasks.toolchain.cli import Cli
from arduino_tasks.toolchain.indexes import Index

Offers = dict[str, dict[str, list[str]]]  # By name and version, the libraries that a release depends on.


def order(version: str) -> tuple[list[int], bool]:
    """A pre-release comes before its release."""
    numbers, dash, _ = version.partition("+")[0].partition("-")
    return [*map(int, re.findall(r"\d+", numbers)), 0, 0][:3], not dash


def newest(versions: Iterable[str]) -> str | None:
    """A pre-release counts only if there is nothing else."""
    return max(versions, key=lambda it: order(it)[::-1], default=None)


class Catalogue:
    """An index that is not here is fetched."""

    def __init__(self, cli: Cli, settings: Settings, tell: Callable[[str], None]) -> None:
        self._cli = cli
        self._limit = settings.install_timeout
        self._tell = tell
        self._offers = functools.cache(self._read)

    def versions(self, pin: Platform | Library) -> set[str] | None:
        """None if its index is not here, and cannot be fetched."""
        if isinstance(pin, Library):
            sources = [indexes.library_index(self._cli)]
        else:
            # A profile with a version sees only its own index and Arduino's. An installed platform may be any one's.
            urls = [pin.index_url] if pin.index_url else () if pin.version else self._cli.additional_urls
            sources = [indexes.package_index(self._cli, url) for url in (*urls, None)]
        offers = list(map(self._offers, sources))
        found = {version for offer in offers for version in (offer or {}).get(pin.name, ())}
        return None if None in offers and not found else found

    @property
    def configured_urls(self) -> tuple[str, ...]:
        return self._cli.additional_urls

    def platforms(self, index_url: str | None) -> Offers:
        return self._offers(indexes.package_index(self._cli, index_url)) or {}

    def dependencies(self, library: Library) -> list[str]:
        offers = self._offers(indexes.library_index(self._cli)) or {}
        return offers.get(library.name, {}).get(library.version or "", [])

    def _read(self, index: Index) -> Offers | None:
        if index.age is None and not self._cli.offline:
            self._fetch(index)
        return _offers_in(index.file) or None

    def _fetch(self, index: Index) -> None:
        self._tell(f"Fetching {index}")
        try:
            with installs.lock(self._cli, group := ProcessGroup()):
                indexes.refresh(self._cli, index, group, self._limit)
        except CancelledError:
            raise
        except TasksError as error:
            self._tell(f"Cannot fetch {index}: {error}")


def _offers_in(file: Path) -> Offers:
    record = read_record(file)
    offers: Offers = defaultdict(dict)
    for release in record.get("libraries") or ():
        offers[release.get("name")][str(release.get("version"))] = [
            it["name"] for it in release.get("dependencies") or ()
        ]
    for package in record.get("packages") or ():
        for release in package.get("platforms") or ():
            offers[f"{package.get('name')}:{release.get('architecture')}"][str(release.get("version"))] = []
    return offers
