"""Which port a board is on: a flag, then a variable, then its profile."""

from __future__ import annotations

import os
from collections.abc import Iterable

from arduino_tasks.errors import TasksError
from arduino_tasks.project.model import Profile
from pytest_arduino_tasks.choosing.sketches import Role

_PREFIX = "TEST_SERIAL_PORT"


def variable_part(name: str) -> str:
    """A profile's or a peer's name as it appears in a `TEST_SERIAL_PORT_*` variable."""
    return name.upper().replace("-", "_")


def variables(role: Role, profile: str, *, one_of_several: bool = False) -> list[str]:
    """The variables that may hold the port, the most specific first."""
    general = f"{_PREFIX}_PEER_{variable_part(role.peer)}" if role.peer else _PREFIX
    return [f"{general}_{variable_part(profile)}", *([] if one_of_several else [general])]


def resolve(role: Role, profile: Profile, *, one_of_several: bool = False) -> str | None:
    """With several profiles in turn, each is another board, so nothing that would name the same port for all counts."""
    flag = role.run.options.peer_ports.get(role.peer) if role.peer else role.run.config.getoption("port")
    named = (os.environ.get(it, "").strip() for it in variables(role, profile.name, one_of_several=one_of_several))
    return flag or next(filter(None, named), None) or profile.port


def how_to_give(role: Role, profile: str, *, one_of_several: bool = False) -> str:
    names = " or ".join(variables(role, profile, one_of_several=one_of_several))
    flag = f"--peer-port={role.peer}:PORT" if role.peer else "--port"
    return f"{role} has no port. {'Set' if one_of_several else f'Pass {flag}, or set'} {names}."


def check_variables(roles: Iterable[Role]) -> None:
    """Two boards that read one variable would silently get one port."""
    owners: dict[str, str] = {}
    for role in roles:
        for profile in role.profile_names():
            if not role.peer and variable_part(profile).startswith("PEER_"):
                raise TasksError(
                    f"Rename the profile `{profile}`: variables that start with {_PREFIX}_PEER_ are for peers."
                )
            for name, owner in zip(variables(role, profile), (f"{role} with `{profile}`", str(role)), strict=True):
                if owners.setdefault(name, owner) != owner:
                    raise TasksError(f"{owners[name]} and {owner} would both read {name}. Rename one.")
