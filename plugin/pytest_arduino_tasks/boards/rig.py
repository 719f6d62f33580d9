"""The boards of one module, taken together through build, lock and upload."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import pytest

from arduino_tasks.boards.app import keeping, new_work_folder
from arduino_tasks.boards.holding import HeldBoards
from arduino_tasks.boards.kinds import lock_keys
from arduino_tasks.boards.pool import Names, Pool
from arduino_tasks.errors import TasksError
from arduino_tasks.project.model import Cell
from pytest_arduino_tasks.boards.role_board import RoleBoard
from pytest_arduino_tasks.choosing import ports as port_names
from pytest_arduino_tasks.choosing.collection import CHOICES, asks_for_peers, plan_of
from pytest_arduino_tasks.choosing.combinations import COMBINATION, Plan, Seating
from pytest_arduino_tasks.choosing.sketches import Role
from pytest_arduino_tasks.faults import MissingBoard, NoListedBoard, NotForThisSketch
from pytest_arduino_tasks.run import Run


class Rig:
    def __init__(
        self, run: Run, folder: Path, plan: Plan | None, *, wants_peers: bool, wishes: Iterable[str] = ()
    ) -> None:
        """This only reads files. `wishes` are tags that only some of the tests need."""
        self._seating = plan.seating if plan else None
        self._wishes = set(wishes)
        self._run = run
        self._plan = plan
        self._wants_peers = wants_peers
        self._folder = new_work_folder(run.builder)
        self._held = HeldBoards()
        self._locked: set[RoleBoard] | None = None  # None until the module has asked for its locks.
        self._peer_failure: TasksError | None = None
        role = Role(run, folder)
        port_names.check_variables([role, *role.peers()])
        try:
            self.primary = self._board(role)
        except MissingBoard as reason:
            raise NotForThisSketch(str(reason)) from None
        if excluded := self.primary.app.cell.excluded:
            raise NotForThisSketch(f"{self.primary.app.cell.id} is excluded: {excluded}")
        self.peers: dict[str, RoleBoard] = {}
        self._unresolved: list[str] = []
        for peer in role.peers() if not plan or plan.combination.peers else ():
            try:
                self.peers[str(peer.peer)] = self._board(peer)
            except MissingBoard as reason:
                self._unresolved.append(str(reason))

    def _board(self, role: Role) -> RoleBoard:
        plan = self._plan
        if plan:
            profile = plan.combination.peers.get(role.peer) if role.peer else plan.combination.primary
        else:
            profile = self._run.config.stash[CHOICES].single(role)
        cell = role.cell(profile)
        if role.peer and cell.excluded:
            raise MissingBoard(f"{role}: {cell.id} is excluded: {cell.excluded}")
        folder = self._folder / (f"peer-{role.peer}" if role.peer else "primary")
        is_pooled = bool(self._seating and str(role) in self._seating.roles)
        return RoleBoard(
            role, cell, folder, one_of_several=bool(plan and str(role) in plan.varied), is_pooled=is_pooled
        )

    @contextlib.contextmanager
    def open(self) -> Iterator[None]:
        with keeping(self._folder, self._run.builder):
            try:
                yield
            finally:
                self.release()

    @property
    def boards(self) -> list[RoleBoard]:
        return [self.primary, *self.peers.values()]

    def _missing_peers(self) -> list[str]:
        messages = list(self._unresolved)
        for peer in self.peers.values():
            if not peer.location.is_pooled and not peer.location.find_port():
                messages.append(peer.location.missing_port_message)
        return messages

    @property
    def _in_use(self) -> list[RoleBoard]:
        return self.boards if self._wants_peers and not self._missing_peers() else [self.primary]

    def check_ports(self) -> None:
        if self._seating and self._run.pool:
            lack = self._seating.lack or self._run.pool.absence(self._seating.sets)
            if lack:
                raise NoListedBoard(lack)
        primary = self.primary.location
        if not (primary.is_pooled or primary.find_port() or primary.flash_port):
            request = self._run.options.request
            if not self._plan or request.profiles:  # `hw` runs all that it was named.
                raise TasksError(primary.missing_port_message)
            raise (NoListedBoard if request.root else MissingBoard)(primary.missing_port_message)
        if self._plan:
            if missing := self._missing_peers():
                raise MissingBoard("; ".join(missing))
            devices: list[str] = []
            for board in self.boards:
                devices += {*lock_keys(board.location.find_port()), *lock_keys(board.location.flash_port)}
            if len(set(devices)) < len(devices):
                raise MissingBoard(f"{self._plan.combination.id} needs one device in two roles.")
        self.primary.check_ports()
        for board in self._in_use[1:]:
            try:
                board.check_ports()
            except TasksError as error:
                self._peer_failure = error  # The tests that need no peer still run.

    def build(self) -> None:
        """A conftest may have changed a profile, or made a header, since the rig was made."""
        self._run.builder.forget_failures()
        for board in self.boards:
            board.app.read_profile_again()
        if self._run.mode == "all" and self.primary.location.port:
            _ = self.primary.device.transport  # It knows more of what a port may be than `check_ports` could.
        self._run.build_ahead()
        for board in self.boards:
            if not board.app.given:
                board.app.compile()

    def lock(self) -> None:
        boards = [self.primary] if self._peer_failure else self._in_use
        for board in boards:
            if board.app.is_built or board.app.given or self._run.mode == "test":
                board.app.settle_firmware()
        self._locked = set()
        if self._seating and self._run.pool:
            self._take_from_pool(boards, self._seating, self._run.pool)
        else:
            self._held.take([board.location for board in boards], self._run.lock_policy)
            self._locked.update(boards)

    def _take_from_pool(self, boards: list[RoleBoard], seating: Seating, pool: Pool) -> None:
        pooled = [board for board in self.boards if board.location.is_pooled]
        locations = [board.location for board in pooled]
        others = [board.location for board in boards if board not in pooled]
        sets = self._best_sets(seating, pool)
        taken = self._held.take_from_pool(pool, sets, locations, others, self._run.lock_policy)
        for location, (listed, port) in zip(locations, taken, strict=True):
            location.assign(listed, port)
        self._locked = {*pooled, *boards}

    def _best_sets(self, seating: Seating, pool: Pool) -> Sequence[Names]:
        """Those whose primary can run the most: a menu's cases have needs of their own."""
        if not self.primary.location.is_pooled:
            return seating.sets
        cases = self.primary.described_cases() if self.primary.app.is_settled else []
        wishes = self._wishes | {tag for case in cases for tag in case.needs}
        met = {names: len(wishes & pool.inventory.boards[names[0]].tags) for names in pool.usable(seating.sets)}
        return [names for names, count in met.items() if count == max(met.values())] or seating.sets

    def ready_peers(self) -> dict[str, RoleBoard]:
        """The peers, flashed. The first test that asks pays for that."""
        if missing := self._missing_peers():
            raise MissingBoard("; ".join(missing))
        if self._peer_failure:
            raise self._peer_failure
        try:
            if self._locked is not None:
                late = [peer for peer in self.peers.values() if peer not in self._locked]
                # These were asked for through `getfixturevalue`. To wait now, with a board in hand, could deadlock.
                self._held.take([peer.location for peer in late], self._run.lock_policy, wait=False)
                self._locked.update(late)
            for board in self.peers.values():
                if not board.is_uploaded:
                    board.upload()
        except TasksError as error:
            self._peer_failure = error
            raise
        return self.peers

    @property
    def primary_tags(self) -> frozenset[str] | None:
        listed = self.primary.location.listed
        return listed.tags if listed else self._run.options.board_tags

    def release(self) -> None:
        """Close every connection, and only then let the boards go."""
        with contextlib.closing(self._held), contextlib.ExitStack() as closing:
            for board in self.boards:
                closing.callback(board.close)


def upcoming_cells(run: Run, items: Iterable[pytest.Item]) -> Iterator[Cell]:
    """The cells that these tests will ask for, in order, less those of modules that are sure to skip or fail."""
    live = (item for item in items if item.stash.get(COMBINATION, None) and not item.get_closest_marker("skip"))
    for folder, plan, wants_peers in dict.fromkeys((it.path.parent, plan_of(it), asks_for_peers(it)) for it in live):
        with contextlib.suppress(TasksError, MissingBoard, NotForThisSketch):
            rig = Rig(run, folder, plan, wants_peers=wants_peers)
            if run.mode != "build":
                rig.check_ports()
            yield from (board.app.cell for board in rig.boards if not board.app.given)
