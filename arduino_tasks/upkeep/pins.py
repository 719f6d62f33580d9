"""Which versions of platforms and libraries the matrix uses, and what is wrong with them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from arduino_tasks.project.model import Cell, Library, Platform
from arduino_tasks.project.versions import platforms_of
from arduino_tasks.toolchain.catalogue import Catalogue, newest, order

FAILING = ("unpinned", "inconsistent", "not in the index", "index unavailable")


@dataclass(frozen=True)
class Pin:
    kind: str  # "platform" or "library".
    name: str
    version: str | None
    newest: str | None
    findings: tuple[str, ...]
    cells: tuple[str, ...]


def survey(cells: Iterable[Cell], catalogue: Catalogue) -> list[Pin]:
    users: dict[Platform | Library, list[str]] = defaultdict(list)
    for cell in cells:
        pins: list[Platform | Library] = [*platforms_of(cell.profile), *cell.profile.index_libraries]
        for pin in pins:
            users[pin].append(cell.id)
    found = []
    for pin, ids in users.items():
        offered = catalogue.versions(pin)
        latest = newest(offered or ())
        checks = {
            "unpinned": not pin.version,
            "inconsistent": pin.version
            and any(it.name == pin.name and it.version not in (None, pin.version) for it in users),
            "not in the index": offered is not None and (pin.version not in offered if pin.version else not offered),
            "index unavailable": offered is None,
            "out of date": pin.version and latest and order(latest) > order(pin.version),
        }
        kind = "platform" if isinstance(pin, Platform) else "library"
        found.append(Pin(kind, pin.name, pin.version, latest, tuple(filter(checks.get, checks)), tuple(ids)))
    return sorted(found, key=lambda it: (it.kind != "platform", it.name, order(it.version or "0")))
