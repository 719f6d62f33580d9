"""At collection: gives each test its profiles and its log folder, and refuses flags that name nothing."""

from __future__ import annotations

import contextlib
import functools
import hashlib
from collections import Counter, defaultdict
from collections.abc import Generator
from pathlib import Path
from urllib.parse import quote

import pytest

from arduino_tasks.errors import TasksError, describe, did_you_mean
from arduino_tasks.files import is_usable_name
from arduino_tasks.project import versions
from arduino_tasks.project.model import Cell
from arduino_tasks.state import test_names
from pytest_arduino_tasks import durations
from pytest_arduino_tasks.choosing import names, needs, skips, suite_options
from pytest_arduino_tasks.choosing.combinations import COMBINATION, ArduinoCombination, Choices, Plan
from pytest_arduino_tasks.choosing.seating import seated
from pytest_arduino_tasks.choosing.sketches import PRIMARY, Role, has_sketch
from pytest_arduino_tasks.faults import MissingBoard
from pytest_arduino_tasks.run import Run

PLAN_FIXTURE = "_arduino_plan"
CHOICES = pytest.StashKey[Choices]()
LOG_NAME = pytest.StashKey[str]()

_SET_BY_COMBINATIONS = {"port", "flash_port", "app_path", "build_dir"}


def plan_of(item: pytest.Item) -> Plan | None:
    plan = item.callspec.params.get(PLAN_FIXTURE) if hasattr(item, "callspec") else None
    return plan if isinstance(plan, Plan) else None


def asks_for_peers(item: pytest.Item) -> bool:
    """A test menu may hold cases for several boards."""
    return "peers" in getattr(item, "fixturenames", ()) or names.uses_menu(item)


class Collection:
    def __init__(self, run: Run) -> None:
        self._run = run
        self.choices = run.config.stash[CHOICES] = Choices(run)
        self._has_sketch = functools.cache(has_sketch)
        self._plans = functools.cache(self._make_plans)
        self._plain_combination = functools.cache(self._describe_plain)
        self._refusal: str | None = None

    def pytest_ignore_collect(self, collection_path: Path) -> bool | None:
        within = [Path(it) for it in self._run.options.request.within]
        is_near = any(it.is_relative_to(collection_path) or collection_path.is_relative_to(it) for it in within)
        return True if within and not is_near else None

    def pytest_generate_tests(self, metafunc: pytest.Metafunc) -> None:
        test = metafunc.definition
        if not self.choices.make_plans or not self._has_sketch(test.path.parent):
            return
        test_needs: set[str] = set()
        with contextlib.suppress(TasksError):  # `_prepare` reports a bad marker.
            test_needs = needs.of_test(test) if self._run.pool else set()
        if plans := self._plans(test.path.parent, asks_for_peers(test), frozenset(test_needs)):
            marked = [
                pytest.param(it, id=it.label or it.combination.id, marks=[pytest.mark.skip(it.skip)] if it.skip else [])
                for it in plans
            ]
            metafunc.parametrize(PLAN_FIXTURE, marked, indirect=True, scope="module")

    def _make_plans(self, folder: Path, with_peers: bool, test_needs: frozenset[str]) -> list[Plan]:
        primary, pool = Role(self._run, folder), self._run.pool
        try:
            plans = self.choices.plans(primary, with_peers=with_peers)
            for number, plan in enumerate(plans):
                if pool and not plan.skip:
                    unchosen = list(filter(self.choices.is_unchosen, plan.combination.peers))
                    plans[number] = seated(plan, primary, pool.inventory, test_needs, unchosen)
        except TasksError:
            return []  # The module reports it when it is set up. The other modules still run.
        except pytest.UsageError as error:
            self._refusal = str(error)
            return []
        return plans

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(self, session: pytest.Session, items: list[pytest.Item]) -> Generator[None]:
        collected = list(items)
        yield
        try:
            self._check(collected, items)
            self._check_requests(collected)
            self._deselect(collected, items)
            self._prepare(items)
            self._check_firmware(items)
        except (TasksError, OSError) as error:
            if not hasattr(session.config, "workerinput"):
                raise pytest.UsageError(describe(error)) from None
            # xdist would take a usage error for a crash of the worker.
            items.clear()
            session.ihook.pytest_collectreport(report=pytest.CollectReport("", "failed", describe(error), []))

    def _check(self, items: list[pytest.Item], selected: list[pytest.Item]) -> None:
        if self._refusal:
            raise TasksError(self._refusal)
        for item in filter(plan_of, items):
            for name in _SET_BY_COMBINATIONS & item.callspec.params.keys():  # type: ignore[attr-defined]
                raise TasksError(f"{item.nodeid}: `{name}` cannot be parametrized in a run with combinations.")
        primaries = [Role(self._run, it) for it in {item.path.parent for item in items} if self._has_sketch(it)]
        if not primaries:
            if items and self.choices.enabled:
                raise TasksError("Profiles were chosen, but no collected test has a sketch.")
            return
        roles = [[primary, *primary.peers()] for primary in primaries]
        sketches: list[dict[str, list[str]]] = [{} for _ in roles]
        for group, profiles in zip(roles, sketches, strict=True):
            try:
                profiles.update((str(role), role.profile_names()) for role in group)
            except TasksError:
                if any(item.path.parent == group[0].folder for item in selected):
                    return  # The broken file may be the one with the name. It fails the run in its turn.
        if self._run.options.request.name:
            return  # Another test root may have it, and `hw` has checked.
        self._check_names(sketches)
        if self._run.overrides:
            cells: list[Cell] = []
            for role in (role for group in roles for role in group):
                with contextlib.suppress(TasksError):
                    cells += map(role.cell, role.profile_names())
            versions.check_used(self._run.overrides, cells)

    def _check_requests(self, collected: list[pytest.Item]) -> None:
        config, alone = self._run.config, not self._run.options.request.name
        if any(self._has_sketch(item.path.parent) for item in collected):
            test_names.remember(self._run.project.root, (name for it in collected for name in names.names_of(it)))
        names.check(config, collected, complete=alone)
        suite_options.check(config, collected, complete=alone)

    def _check_firmware(self, items: list[pytest.Item]) -> None:
        """One firmware flashed for every sketch would test them all against the wrong code."""
        given = self._run.options.firmware
        folders = {item.path.parent for item in items if item.stash[COMBINATION]} if given else set()
        if given and len(folders) > 1 and not all((given / Role(self._run, it).sketch.id).is_dir() for it in folders):
            raise TasksError(
                f"--firmware is one sketch's, but the tests of {len(folders)} sketches are selected. "
                "Select one, or give a folder that holds <sketch>/build/<profile> for each."
            )

    def _check_names(self, sketches: list[dict[str, list[str]]]) -> None:
        known = defaultdict(set)
        for role, profiles in (item for sketch in sketches for item in sketch.items()):
            known[role].update(profiles)
        for role, name in self.choices.asked_for():
            if role not in known:
                peer, peers = role.removeprefix("peer:"), (it.removeprefix("peer:") for it in known if it != PRIMARY)
                raise TasksError(f"No collected sketch has the peer `{peer}`.{did_you_mean(peer, peers)}")
            if name and name not in known[role]:
                whose = "" if role == PRIMARY else f" for {role}"
                raise TasksError(
                    f"No collected sketch has the profile `{name}`{whose}.{did_you_mean(name, known[role])}"
                )
        if unfit := self.choices.unfit_combos(list(filter(None, sketches))):
            raise TasksError(f"No collected sketch has all the profiles of --combo={unfit[0]}.")

    def _combination(self, item: pytest.Item) -> ArduinoCombination | None:
        if not self._has_sketch(item.path.parent):
            return None
        plan = plan_of(item)
        return plan.combination if plan else self._plain_combination(item.path.parent, asks_for_peers(item))

    def _describe_plain(self, folder: Path, with_peers: bool) -> ArduinoCombination:
        def profile(role: Role) -> str | None:
            with contextlib.suppress(TasksError):  # Reported when the module is set up.
                return self.choices.single(role)
            return None

        primary = Role(self._run, folder)
        return ArduinoCombination(profile(primary), {str(it.peer): profile(it) for it in primary.peers() if with_peers})

    def _deselect(self, collected: list[pytest.Item], items: list[pytest.Item]) -> None:
        """Leave out what `--tests` and `--cases` do not name, and what `hw`'s selection took away."""
        config, request = self._run.config, self._run.options.request
        left_out, named = set(request.left_out), set(test_names.split(config.option.tests))

        @functools.cache
        def is_selected(folder: Path, profile: str | None) -> bool:
            with contextlib.suppress(TasksError, MissingBoard):
                cell = Role(self._run, folder).cell(profile)
                return f"{cell.sketch.id}:{cell.profile.name}" not in left_out
            return request.plain_tests

        wanted = {item: names.is_chosen(item, named) for item in items}
        for item in items if left_out or not request.plain_tests else ():
            wanted[item] &= is_selected(item.path.parent, getattr(self._combination(item), "primary", None))
        if request.only is not None:
            if lost := set(request.only) - {item.nodeid for item in collected}:
                raise TasksError(f"The plan holds {min(lost)}, which is not collected here. Is it this commit's plan?")
            planned = set(request.only)
            wanted = {item: is_wanted and item.nodeid in planned for item, is_wanted in wanted.items()}
        if unwanted := [item for item in items if not wanted[item]]:
            config.hook.pytest_deselected(items=unwanted)
            items[:] = filter(wanted.get, items)

    def _prepare(self, items: list[pytest.Item]) -> None:
        uses = Counter(item.name.casefold() for item in items)
        for item in items:
            combination = item.stash[COMBINATION] = self._combination(item)
            self._run.has_sketches |= combination is not None
            unique = is_usable_name(item.name) and uses[item.name.casefold()] == 1 and not plan_of(item)
            digest = hashlib.sha256(item.nodeid.encode(errors="replace")).hexdigest()[:16]
            item.stash[LOG_NAME] = item.name if unique else f"{quote(item.name, '')[:100]}-{digest}"
            if combination:
                needs.of_test(item)
                retries_of(item)
                _time_the_body_only(item)
            if reasons := "; ".join(skips.reasons(item, combination)):
                item.add_marker(pytest.mark.skip(reasons), append=False)
        if self._run.pool:
            durations.sort(items, self._run.shared["durations"], lambda item: (item.path, plan_of(item)))
        elif self.choices.make_plans:
            _group_by_plan(items)


def retries_of(item: pytest.Item) -> int:
    marker = item.get_closest_marker("retry")
    count = next(iter((*marker.args, *marker.kwargs.values())), 1) if marker else 0
    if type(count) is not int or count < 0:
        raise TasksError(f"{item.nodeid}: write the marker as retry(2), with how often to run the test again.")
    return count


def _time_the_body_only(item: pytest.Item) -> None:
    """pytest-timeout would charge a module's compile, and its wait for a board, to the first test."""
    marker = item.get_closest_marker("timeout")
    if item.config.pluginmanager.has_plugin("timeout"):
        arguments, options = (marker.args[:2], marker.kwargs) if marker else ((), {})
        item.add_marker(pytest.mark.timeout(*arguments, **{**options, "func_only": True}), append=False)


def _group_by_plan(items: list[pytest.Item]) -> None:
    """Keep a module's tests with one plan together, so that each plan is uploaded once."""
    first: dict[object, int] = {}
    for number, item in enumerate(items):
        first.setdefault((item.path, plan_of(item)), number)
    place = {item: first[item.path, plan_of(item)] if plan_of(item) else number for number, item in enumerate(items)}
    items.sort(key=place.__getitem__)
