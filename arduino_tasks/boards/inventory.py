"""Reads `boards.toml`: the boards on a desk or in a lab, and which of them are wired together."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from arduino_tasks import system
from arduino_tasks.boards import kinds, locks, ports
from arduino_tasks.errors import TasksError, did_you_mean, refuse_unknown_keys
from arduino_tasks.files import read_toml
from arduino_tasks.project.sketch_yaml import FQBN

FILE_NAME = "boards.toml"
MOST_SETS = 2000  # Of the ways to give a module its boards, only so many are considered.

_ADDRESSES = ("port", "usb-serial", "labgrid")


@dataclass(frozen=True)
class Place:
    """What to ask of a labgrid coordinator."""

    filters: tuple[tuple[str, str], ...]
    coordinator: str | None = None

    def __str__(self) -> str:
        return "labgrid " + " ".join(f"{key}={value}" for key, value in self.filters)


@dataclass(frozen=True)
class ListedBoard:
    name: str
    fqbn: str
    address: str | Place
    file: Path
    tags: frozenset[str] = frozenset()
    power_cycle: tuple[str, ...] = ()

    @property
    def is_simulated(self) -> bool:
        return isinstance(self.address, str) and kinds.kind_of(self.address).is_simulated

    @property
    def keys(self) -> list[str]:
        """What to lock. An entry with no device on this machine stands for itself."""
        if isinstance(self.address, Place) or self.is_simulated:
            return [f"{self.file}#{self.name}"]
        return ports.identities(self.address)

    def claims(self, role: str, profile: str | None = None, sketch_dir: str | None = None) -> list[locks.Claim]:
        return [locks.Claim(key, self.name, role, profile, sketch_dir) for key in self.keys]

    @property
    def trouble(self) -> str | None:
        """Why it cannot be used now, as far as this machine can tell."""
        is_local = isinstance(self.address, str) and ports.is_path(self.address)
        fault = ports.trouble(str(self.address)) if is_local else None
        return str(fault) if fault else None


@dataclass(frozen=True)
class Want:
    """What one role of a test needs of its board."""

    fqbn: str
    tags: frozenset[str] = frozenset()

    def fits(self, board: ListedBoard) -> bool:
        return bare(self.fqbn) == bare(board.fqbn) and self.tags <= board.tags

    def __str__(self) -> str:
        return bare(self.fqbn) + (f" with {', '.join(sorted(self.tags))}" if self.tags else "")


@dataclass(frozen=True)
class Inventory:
    file: Path
    boards: Mapping[str, ListedBoard]
    wired: tuple[tuple[str, ...], ...] = ()

    def named(self, name: str) -> ListedBoard:
        if name not in self.boards:
            raise TasksError(f"{self.file.name} has no board `{name}`.{did_you_mean(name, self.boards)}")
        return self.boards[name]

    def sets_for(self, wants: Sequence[Want]) -> tuple[tuple[str, ...], ...]:
        """Each way to give every role a board. Plain and local boards come first, to keep the others free."""
        groups = self.wired if len(wants) > 1 and self.wired else (tuple(self.boards),)
        sets = itertools.chain.from_iterable(self._sets_within(group, wants) for group in groups)

        def cost(names: tuple[str, ...]) -> tuple[int, int]:
            boards = [self.boards[name] for name in names]
            return sum(isinstance(it.address, Place) for it in boards), sum(len(it.tags) for it in boards)

        return tuple(sorted(dict.fromkeys(itertools.islice(sets, MOST_SETS)), key=cost))

    def _sets_within(self, group: Sequence[str], wants: Sequence[Want]) -> Iterator[tuple[str, ...]]:
        fitting = [[name for name in group if want.fits(self.boards[name])] for want in wants]
        return (names for names in itertools.product(*fitting) if len(set(names)) == len(names))


def bare(fqbn: str) -> str:
    """Without its options."""
    return ":".join(fqbn.split(":")[:3])


def runner_tags(boards: Collection[Want | ListedBoard]) -> set[str]:
    """What a CI runner with these boards is tagged: their tags, `arduino-avr-uno`, `2x-arduino-avr-uno` and so on."""
    counts = Counter(bare(board.fqbn).replace(":", "-") for board in boards)
    kinds = {f"{n}x-{kind}" if n > 1 else kind for kind, count in counts.items() for n in range(1, count + 1)}
    return kinds.union(*(board.tags for board in boards))


def find(root: Path, given: Path | None) -> Inventory | None:
    """The list that `--boards` names, or else the project's own, if it has one."""
    return read(given or root / FILE_NAME) if given or (root / FILE_NAME).exists() else None


def read(file: Path) -> Inventory:
    document = read_toml(file, file.name)
    try:
        _check_keys(document, ("boards", "wired"), "the file")
        tables = document.get("boards", {})
        if not isinstance(tables, dict):
            raise ValueError("write each board as a table of its own, such as [boards.left].")
        boards = {name: _board(name, table, file.resolve()) for name, table in tables.items()}
        _check_addresses(boards.values())
        return Inventory(file, boards, _wired(document.get("wired", []), boards))
    except ValueError as error:
        raise TasksError(f"{file.name}: {error}") from None


def _check_keys(table: object, known: Collection[str], where: str) -> None:
    if not isinstance(table, dict):
        raise ValueError(f"{where} must be a table.")
    refuse_unknown_keys(table, known, where)


def _text(value: object, what: str) -> str:
    if not isinstance(value, str) or not value.strip():
        raise ValueError(f"{what} must be text in quotes.")
    return value.strip()


def _texts(value: object, what: str) -> tuple[str, ...]:
    if not isinstance(value, list):
        raise ValueError(f'{what} must be a list, such as ["a", "b"].')
    return tuple(_text(it, f"each entry of {what}") for it in value)


def _board(name: str, table: dict[str, Any], file: Path) -> ListedBoard:
    where = f"[boards.{name}]"
    _check_keys(table, ("fqbn", "tags", "power-cycle", *_ADDRESSES), where)
    if not FQBN.fullmatch(fqbn := _text(table.get("fqbn"), f"{where} `fqbn`")):
        raise ValueError(f"{where}: `{fqbn}` is not an FQBN, which reads vendor:architecture:board.")
    if len(given := [key for key in _ADDRESSES if key in table]) != 1:
        raise ValueError(f"{where} needs exactly one of `port`, `usb-serial` and `labgrid`.")
    address: str | Place
    if given == ["labgrid"]:
        address = _place(table["labgrid"], f"{where} `labgrid`")
    else:
        address = (f"{ports.USB}://" if given == ["usb-serial"] else "") + _text(
            table[given[0]], f"{where} `{given[0]}`"
        )
    tags, power_cycle = (_texts(table.get(key, []), f"{where} `{key}`") for key in ("tags", "power-cycle"))
    return ListedBoard(name, fqbn, address, file, frozenset(tags), power_cycle)


def _place(table: dict[str, Any], where: str) -> Place:
    _check_keys(table, ("place", "tags", "coordinator"), where)
    if not isinstance(tags := table.get("tags", {}), dict) or not (tags or "place" in table):
        raise ValueError(f'{where} needs a `place`, or `tags` such as {{ board = "uno" }}.')
    wanted = tags | ({"name": table["place"]} if "place" in table else {})  # Every place has its name as a tag.
    filters = tuple((key, _text(value, f"{where} `{key}`")) for key, value in wanted.items())
    if any("=" in key + value for key, value in filters):
        raise ValueError(f"{where}: labgrid allows no `=` in a tag.")
    return Place(filters, _text(table["coordinator"], f"{where} `coordinator`") if "coordinator" in table else None)


def _check_addresses(boards: Collection[ListedBoard]) -> None:
    owners: dict[str, str] = {}
    for board in (it for it in boards if isinstance(it.address, str) and not it.is_simulated):
        if (first := owners.setdefault(system.canonical_port(str(board.address)), board.name)) != board.name:
            raise ValueError(f"the boards `{first}` and `{board.name}` are both {board.address}.")


def _wired(tables: object, boards: Collection[str]) -> tuple[tuple[str, ...], ...]:
    if not isinstance(tables, list):
        raise ValueError("write each set of connected boards as a table [[wired]] with a list `boards`.")
    sets = []
    for table in tables:
        _check_keys(table, ("boards",), "[[wired]]")
        sets.append(names := _texts(table.get("boards"), "[[wired]] `boards`"))
        if name := min(set(names) - set(boards), default=None):
            raise ValueError(f"[[wired]] names `{name}`, which is no board.{did_you_mean(name, boards)}")
    return tuple(sets)
