"""Chooses tests by name: `--tests`, and the tests that `--cases` concerns."""

from __future__ import annotations

import pytest

from arduino_tasks.errors import TasksError, did_you_mean
from arduino_tasks.state import test_names


def names_of(item: pytest.Item) -> set[str]:
    """All that the test answers to: with or without its class, and with or without its parameters."""
    plain = {item.name, getattr(item, "originalname", item.name)}
    owner = item.getparent(pytest.Class)
    return plain | ({f"{owner.name}::{name}" for name in plain} if owner else set())


def uses_menu(item: pytest.Item) -> bool:
    return "unity_menu" in getattr(item, "fixturenames", ())


def check(config: pytest.Config, collected: list[pytest.Item], *, complete: bool) -> None:
    """`complete` says that no other test root of this run could have a name."""
    known = {name for item in collected for name in names_of(item)}
    for name in test_names.split(config.option.tests):
        if complete and name not in known:
            raise TasksError(f"--tests: there is no test `{name}`.{did_you_mean(name, known)}")
    if complete and (config.option.cases or config.option.list_cases) and not any(map(uses_menu, collected)):
        raise TasksError("No collected test uses `unity_menu`, so there are no cases to choose or list.")


def is_chosen(item: pytest.Item, wanted: set[str]) -> bool:
    option = item.config.option
    return (not wanted or not wanted.isdisjoint(names_of(item))) and (
        uses_menu(item) or not (option.cases or option.list_cases)
    )
