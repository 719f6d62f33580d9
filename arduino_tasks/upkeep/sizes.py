"""Cells' sizes and warnings, how they differ from an earlier version's, and the budgets on both."""

from __future__ import annotations

import fnmatch
import operator
import os
import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from arduino_tasks.builds.results import CellResult, Diagnostic
from arduino_tasks.errors import TasksError, did_you_mean
from arduino_tasks.files import read_toml, write_output
from arduino_tasks.project.model import Cell
from arduino_tasks.project.patterns import matches_any
from arduino_tasks.project.settings import Amount, Budget

BASELINE_FILE = "sizes.toml"
SCHEMA_VERSION = 1


def _identity(warning: Diagnostic) -> str:
    """What stays the same when lines move, or on another machine, whose locale decides gcc's quotes."""
    file = os.path.basename(warning.file) if os.path.isabs(warning.file) else warning.file
    return re.sub("[\u2018\u2019]", "'", f"{file}: {warning.message}")


@dataclass(frozen=True)
class Sizes:
    flash: int | None
    ram: int | None
    warnings: Sequence[str]
    warning_level: str

    @classmethod
    def of(cls, result: CellResult, warning_level: str) -> Sizes:
        return cls(result.flash, result.ram, sorted(map(_identity, result.warnings)), warning_level)


@dataclass(frozen=True)
class Reference:
    """A git ref or a baseline."""

    name: str
    cells: Mapping[str, Sizes]
    failures: Mapping[str, str] = field(default_factory=dict)  # Why a cell did not build then.
    symbols: Mapping[str, list[tuple[str, int]]] = field(default_factory=dict)


@dataclass(frozen=True)
class Change:
    before: Sizes
    flash: int | None
    ram: int | None
    new_warnings: list[Diagnostic] | None  # None if the two were built at different warning levels.


def change(result: CellResult, warning_level: str, reference: Reference) -> Change | None:
    if not result.has_firmware or not (before := reference.cells.get(result.cell.id)):
        return None
    known, new = Counter(before.warnings), []
    for warning in result.warnings:
        known[_identity(warning)] -= 1
        if known[_identity(warning)] < 0:
            new.append(warning)
    pairs = ((result.flash, before.flash), (result.ram, before.ram))
    flash, ram = (None if now is None or then is None else now - then for now, then in pairs)
    return Change(before, flash, ram, new if before.warning_level == warning_level else None)


def applies(budget: Budget, cell: Cell) -> bool:
    fits = any(fnmatch.fnmatchcase(cell.profile.name, pattern) for pattern in budget.profiles)
    return fits and matches_any(cell.sketch.id, budget.sketches)


def check_budgets_apply(budgets: Sequence[Budget], cells: Sequence[Cell]) -> None:
    """One that names no cell could never be broken."""
    for budget in budgets:
        if not any(applies(budget, cell) for cell in cells):
            named = f"{','.join(budget.sketches)}:{','.join(budget.profiles)}"
            hint = did_you_mean(named, (cell.id for cell in cells))
            raise TasksError(f"pyproject.toml: the budget for {named} matches no cell.{hint}")


def breaches(result: CellResult, budget: Budget, level: str, reference: Reference | None) -> Iterator[str]:
    free = None if result.ram is None or result.ram_limit is None else result.ram_limit - result.ram
    yield from _breach("max-flash", budget.max_flash, result.flash_limit, result.flash, "uses {} bytes of flash")
    yield from _breach(
        "min-free-ram", budget.min_free_ram, result.ram_limit, free, "leaves {} bytes of RAM free", operator.lt
    )
    if not reference or not (budget.max_growth or budget.no_new_warnings):
        return
    if result.cell.id in reference.failures:
        yield f"cannot be compared, since it did not build at {reference.name}"
    if not (changed := change(result, level, reference)):
        return
    yield from _breach("max-growth", budget.max_growth, result.flash_limit, changed.flash, "grew by {} bytes of flash")
    if budget.no_new_warnings and changed.new_warnings is None:
        yield f"`no-new-warnings` cannot be checked: the baseline has the warning level {changed.before.warning_level}"
    elif budget.no_new_warnings and changed.new_warnings:
        yield f"has a new warning, and `no-new-warnings` is set: {changed.new_warnings[0]}"


def _breach(
    key: str,
    amount: Amount | None,
    whole: int | None,
    actual: int | None,
    words: str,
    is_beyond: Callable[[int, int], bool] = operator.gt,
) -> Iterator[str]:
    if not amount:
        return
    if actual is None or (limit := amount.bytes_of(whole)) is None:
        yield f"`{key}` cannot be checked, since this board does not report that size"
    elif is_beyond(actual, limit):
        yield f"{words.format(actual)}, and `{key}` is {limit}"


def read_baseline(path: Path) -> dict[str, Sizes]:
    document = read_toml(path, path.name)
    if document.get("schema_version") != SCHEMA_VERSION:
        raise TasksError(f"{path.name} is not a baseline, or is from a newer arduino-tasks.")
    cells = document.get("cells", {})
    if not isinstance(cells, dict):
        raise TasksError(f"{path.name}: `cells` must be a table.")
    return {name: _saved_sizes(table, f"{path.name}: `{name}`") for name, table in cells.items()}


def _saved_sizes(table: object, label: str) -> Sizes:
    fields = table if isinstance(table, dict) else {}
    flash, ram, warnings = map(fields.get, ("flash", "ram", "warnings"))
    if isinstance(warnings, list) and {type(flash), type(ram)} <= {int, type(None)}:
        return Sizes(flash, ram, list(map(str, warnings)), fields.get("warning-level", "none"))
    raise TasksError(f"{label} must hold `flash` and `ram` as whole numbers, and a list `warnings`.")


def write_baseline(path: Path, cells: Mapping[str, Sizes]) -> None:
    import tomli_w

    tables = {
        name: {"flash": it.flash, "ram": it.ram, "warning-level": it.warning_level, "warnings": it.warnings}
        for name, it in sorted(cells.items())
    }
    known = {name: {key: value for key, value in it.items() if value is not None} for name, it in tables.items()}
    write_output(path, tomli_w.dumps({"schema_version": SCHEMA_VERSION, "cells": known}))
