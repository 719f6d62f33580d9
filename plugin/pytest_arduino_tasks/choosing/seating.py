"""Which of the listed boards can take each role of a test."""

from __future__ import annotations

import itertools
from collections.abc import Collection, Iterator
from dataclasses import replace

from arduino_tasks.boards import kinds
from arduino_tasks.boards.inventory import Inventory, Want
from arduino_tasks.errors import TasksError
from pytest_arduino_tasks.choosing import needs
from pytest_arduino_tasks.choosing.combinations import ArduinoCombination, Plan, Seating
from pytest_arduino_tasks.choosing.sketches import Role
from pytest_arduino_tasks.faults import MissingBoard


def wants_of(primary: Role, combination: ArduinoCombination, test_needs: frozenset[str]) -> dict[str, Want]:
    """By role. A host core needs no board, and neither does a peer whose port was named."""
    run, wants = primary.run, {}
    for role in (primary, *(it for it in primary.peers() if it.peer in combination.peers)):
        cell = role.cell(combination.peers[role.peer] if role.peer else combination.primary)
        if not kinds.kind_of(cell.profile.port or "").may_be_host_core and role.peer not in run.options.peer_ports:
            tags = needs.of_cell(cell, run.project.settings) | (set() if role.peer else test_needs)
            wants[str(role)] = Want(cell.profile.fqbn, frozenset(tags))
    return wants


def seated(
    plan: Plan, primary: Role, inventory: Inventory, test_needs: frozenset[str], unchosen: Collection[str]
) -> Plan:
    """The plan with its boards. A peer whose profile is `unchosen` takes another if that is what the boards allow."""
    tried = []
    for combination in _variants(plan.combination, primary, unchosen):
        try:
            wants = wants_of(primary, combination, test_needs)
        except (TasksError, MissingBoard):
            continue  # The module reports it when it is set up.
        sets = inventory.sets_for(list(wants.values()))
        seating = Seating(tuple(wants), sets, None if sets else _lack(list(wants.values()), inventory))
        tried.append(replace(plan, combination=combination, seating=seating if wants else None))
        if sets:
            return tried[-1]
    return next(iter(tried), plan)


def _variants(first: ArduinoCombination, primary: Role, unchosen: Collection[str]) -> Iterator[ArduinoCombination]:
    free = {str(it.peer): it.profiles_by_preference() for it in primary.peers() if it.peer in unchosen}
    for names in itertools.product(*free.values()):
        yield replace(first, peers={**first.peers, **dict(zip(free, names, strict=True))})


def _lack(wants: list[Want], inventory: Inventory) -> str:
    if unmet := [want for want in wants if not any(map(want.fits, inventory.boards.values()))]:
        return f"{inventory.file.name} has no {' and no '.join(dict.fromkeys(map(str, unmet)))}"
    return f"{inventory.file.name} has no {'wired ' if inventory.wired else ''}set of {' and '.join(map(str, wants))}"
