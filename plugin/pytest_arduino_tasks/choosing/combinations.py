"""Runs a module with several sets of profiles: `--profiles`, `--peer-profiles` and `--combo`."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from types import MappingProxyType
from urllib.parse import quote, unquote

import pytest

from arduino_tasks.errors import TasksError, did_you_mean
from pytest_arduino_tasks.choosing.sketches import PRIMARY, Role
from pytest_arduino_tasks.options import by_peer
from pytest_arduino_tasks.run import Run

ALL = ("all",)

Profiles = dict[str, str]  # By role, as `str(Role)` gives it.


@dataclass(frozen=True)
class ArduinoCombination:
    """The profiles of one test's boards. None stands for a profile that could not be resolved."""

    primary: str | None
    peers: Mapping[str, str | None] = field(default_factory=dict, hash=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "peers", MappingProxyType(dict(sorted(self.peers.items()))))

    @property
    def id(self) -> str:
        pairs = [(PRIMARY, self.primary), *self.peers.items()]
        return ",".join(f"{quote(role, '')}={quote(name, '') if name else '<unresolved>'}" for role, name in pairs)


COMBINATION = pytest.StashKey[ArduinoCombination | None]()


@dataclass(frozen=True)
class Seating:
    """The listed boards that can take a plan's roles."""

    roles: tuple[str, ...]
    sets: tuple[tuple[str, ...], ...]  # Each names a board for every role.
    lack: str | None  # What is missing, if there is no set.


@dataclass(frozen=True)
class Plan:
    """The parameter of a module in a run with combinations."""

    combination: ArduinoCombination
    varied: frozenset[str] = frozenset()  # The roles that have several profiles in this run.
    skip: str | None = None
    label: str | None = None
    seating: Seating | None = None


class Choices:
    """What the flags ask for."""

    def __init__(self, run: Run) -> None:
        option, self._options = run.config.option, run.options
        self._config = run.config
        self.combos = _combos(option.combos, run.config.getini("arduino_combos")) if option.combos else {}
        self._combos_are_named = option.combos != ["all"]
        self._every_peer = "all" in option.peer_profiles
        # `hw --profile a --profile b` asks for both, and may well mean them for the one board that it names.
        self._shares_port = len(run.options.request.profiles) > 1
        self._is_ci_job = run.options.request.every_profile
        self._takes_every_profile = self._is_ci_job or run.pool is not None
        self.lists: dict[str, tuple[str, ...]] = {}
        if not self._every_peer:
            for peer, text in by_peer(option.peer_profiles, "--peer-profiles").items():
                self.lists[f"peer:{peer}"] = _names(text, "--peer-profiles")
        if option.profiles is not None:
            self.lists[PRIMARY] = _names(option.profiles, "--profiles")
        self.singles = {f"peer:{peer}": name for peer, name in run.options.peer_profiles.items()}
        if self._shares_port and (option.profiles or self.combos):
            raise TasksError("--profile cannot be combined with --profiles or --combo.")
        if self._shares_port:
            self.lists[PRIMARY] = tuple(run.options.request.profiles)
        elif run.options.profile:
            self.singles[PRIMARY] = run.options.profile
        self._check_conflicts()

    @property
    def enabled(self) -> bool:
        return bool(self.combos or self.lists or self._every_peer)

    @property
    def make_plans(self) -> bool:
        return self.enabled or self._takes_every_profile

    def is_unchosen(self, peer: str) -> bool:
        """Whether the boards at hand may decide this peer's profile."""
        is_named = f"peer:{peer}" in self.lists.keys() | self.singles.keys()
        return not (is_named or self.combos or self._every_peer or self._is_ci_job)

    def _check_conflicts(self) -> None:
        if self.combos and (self.lists or self.singles or self._every_peer):
            raise TasksError(
                "--combo cannot be combined with --profile, --profiles, --peer-profile or --peer-profiles."
            )
        if self._every_peer and (len(self._config.option.peer_profiles) > 1 or self._options.peer_profiles):
            raise TasksError("--peer-profiles=all cannot be combined with another choice of a peer's profile.")
        for role in self.lists.keys() & self.singles.keys():
            flag = "--profile" if role == PRIMARY else "--peer-profile"
            raise TasksError(f"{flag} and {flag}s cannot be combined: both choose for {role}.")

    def single(self, role: Role) -> str | None:
        return self.singles.get(str(role)) or role.default_profile()

    def asked_for(self) -> Iterator[tuple[str, str | None]]:
        """Each role and profile that the user typed, and that some sketch must therefore have."""
        yield from self.singles.items()
        yield from ((role, None if names == ALL else name) for role, names in self.lists.items() for name in names)
        yield from ((f"peer:{peer}", None) for peer in self._options.peer_ports)
        if self._combos_are_named:
            yield from (item for combo in self.combos.values() for item in combo.items())

    def unfit_combos(self, sketches: list[dict[str, list[str]]]) -> list[str]:
        """The combos that the user typed, and that fit none of these sketches' profiles by role."""
        unfit = [label for label, combo in self.combos.items() if not any(_fits(combo, it) for it in sketches)]
        return unfit if self._combos_are_named or len(unfit) == len(self.combos) else []

    def plans(self, primary: Role, *, with_peers: bool) -> list[Plan]:
        roles = [primary, *(primary.peers() if with_peers else ())]
        known = {str(role): role.profile_names() for role in roles}
        rows: list[tuple[str | None, ...]]
        if self.combos:
            fitting = (combo for combo in self.combos.values() if _fits(combo, known))
            rows = list(
                dict.fromkeys(tuple(it.get(str(role)) or role.default_profile() for role in roles) for it in fitting)
            )
        else:
            rows = list(itertools.product(*(self._candidates(role, known[str(role)]) for role in roles)))
        if not rows:
            reason = f"no --combo fits this sketch, whose profiles are {', '.join(known[PRIMARY])}"
            return [Plan(ArduinoCombination(None), skip=reason, label="combo=none")]
        varied = {
            str(role) for role, column in zip(roles, zip(*rows, strict=True), strict=True) if len(set(column)) > 1
        }
        varied -= {PRIMARY} if self._shares_port or self._is_ci_job else set()
        self._check_ports(varied)
        plans = []
        for row in rows:
            absent = (
                f"{role} has no profile `{it}`"
                for role, it in zip(known, row, strict=True)
                if it and it not in known[role]
            )
            peers = {str(role.peer): name for role, name in zip(roles[1:], row[1:], strict=True)}
            plans.append(Plan(ArduinoCombination(row[0], peers), frozenset(varied), "; ".join(absent) or None))
        return plans

    def _candidates(self, role: Role, known: list[str]) -> tuple[str | None, ...]:
        names = ALL if role.peer and self._every_peer else self.lists.get(str(role))
        if self._takes_every_profile and not names and str(role) not in self.singles:
            return tuple(role.profiles_by_preference()[:1] if role.peer else known)
        return tuple(sorted(known)) if names == ALL else names or (self.single(role),)

    def _check_ports(self, varied: set[str]) -> None:
        given = {f"peer:{peer}": "--peer-port" for peer in self._options.peer_ports}
        for flag in filter(self._config.getoption, ("--flash-port", "--port")):
            given[PRIMARY] = flag
        for role in varied & given.keys():
            raise pytest.UsageError(
                f"{given[role]} names one board, but {role} has several profiles. "
                "Give each profile its port in a TEST_SERIAL_PORT_* variable."
            )


def _fits(combo: Profiles, known: dict[str, list[str]]) -> bool:
    return all(name in known[role] for role, name in combo.items() if role in known)


def _names(text: str, flag: str) -> tuple[str, ...]:
    names = tuple(name.strip() for name in text.split(","))
    if not all(names) or len(set(names)) < len(names) or ("all" in names and names != ALL):
        raise TasksError(f"{flag}={text}: write `all`, or different profiles with commas between them.")
    return names


def _combos(values: list[str], ini_lines: list[str]) -> dict[str, Profiles]:
    named: dict[str, Profiles] = {}
    for line in ini_lines:
        name, _, text = (part.strip() for part in line.partition(":"))
        if not name or not text or name == "all" or name in named or set(name) & set("=,"):
            raise TasksError(f"arduino_combos: `{line}` must read `NAME: primary=PROFILE,...` with a new name.")
        named[name] = _combo(text, f"arduino_combos {name}")
    if "all" in values:
        if len(values) > 1 or not named:
            raise TasksError("--combo=all stands alone, and needs `arduino_combos` in pytest's configuration.")
        return named
    chosen: dict[str, Profiles] = {}
    for value in values:
        if "=" not in value and value not in named:
            raise TasksError(f"--combo: `arduino_combos` has no `{value}`.{did_you_mean(value, named)}")
        combo = named.get(value) or _combo(value, "--combo")
        if combo in chosen.values():
            raise TasksError(f"--combo={value} repeats an earlier one.")
        chosen[value] = combo
    return chosen


def _combo(text: str, origin: str) -> Profiles:
    pairs = [[unquote(word.strip()) for word in part.split("=", 1)] for part in text.split(",")]
    combo = {
        pair[0] if pair[0] == PRIMARY else f"peer:{pair[0]}": pair[1] for pair in pairs if len(pair) == 2 and all(pair)
    }
    if len(combo) < len(pairs) or PRIMARY not in combo:
        raise TasksError(f"{origin}: `{text}` must read primary=PROFILE[,PEER=PROFILE...].")
    return combo
