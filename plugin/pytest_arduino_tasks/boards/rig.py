"""The boards of one module, taken together through build, lock and upload."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import pytest

from arduino_tasks.boards import targets
from arduino_tasks.boards.app import keeping, new_work_folder
from arduino_tasks.boards.device import Device
from arduino_tasks.boards.faults import NoSimulatorError
from arduino_tasks.boards.holding import HeldBoards
from arduino_tasks.boards.kinds import kind_of, lock_keys
from arduino_tasks.boards.location import FixedLocation
from arduino_tasks.boards.pool import Names, Pool
from arduino_tasks.errors import TasksError
from pytest_arduino_tasks.boards.builds import Builds
from pytest_arduino_tasks.boards.role_board import BoardAccess, BoardFactory, RoleBoard
from pytest_arduino_tasks.faults import MissingBoard, NoListedBoard, NotForThisSketch
from pytest_arduino_tasks.options import Options
from pytest_arduino_tasks.selection import ports
from pytest_arduino_tasks.selection.combinations import COMBINATION, Assignment, BoardCandidates
from pytest_arduino_tasks.selection.items import asks_for_peers, assignment_of
from pytest_arduino_tasks.selection.sketches import Role

RIG = pytest.StashKey["Rig"]()  # On a module, while its tests run.


@dataclass(frozen=True)
class RigRequest:
    """What a module asks of its boards."""

    sketch_folder: Path
    assignment: Assignment | None
    wants_peers: bool
    preferred_tags: frozenset[str] = frozenset()  # Those that only some of its tests need.


MakeRig = Callable[[RigRequest], "Rig"]


def requests_of(tests: Iterable[pytest.Item]) -> list[RigRequest]:
    """What the modules of these tests will ask for, in order."""
    requests = []
    for test in tests:
        if test.stash.get(COMBINATION, None) and not test.get_closest_marker("skip"):
            requests.append(RigRequest(test.path.parent, assignment_of(test), wants_peers=asks_for_peers(test)))
    return list(dict.fromkeys(requests))


class Rig:
    def __init__(
        self, request: RigRequest, *, options: Options, factory: BoardFactory, builds: Builds, access: BoardAccess
    ) -> None:
        """This only reads files."""
        self._request = request
        self._options = options
        self._builds = builds
        self._access = access
        self._candidates = request.assignment.candidates if request.assignment else None
        self._work_folder = new_work_folder(builds.builder)
        self._held = HeldBoards()
        self._locked: set[RoleBoard] | None = None  # None until the module has asked for its locks.
        self._peer_failure: TasksError | None = None
        self._unresolved_peers: list[str] = []  # Why each has no profile.
        role = factory.primary_role(request.sketch_folder)
        ports.check_variables([role, *role.peers()])
        self.primary = self._make_primary(role, factory)
        self.peers = self._make_peers(role, factory)

    def _make_primary(self, role: Role, factory: BoardFactory) -> RoleBoard:
        try:
            board = factory.make(role, self._request.assignment, self._work_folder)
        except MissingBoard as reason:
            raise NotForThisSketch(str(reason)) from None
        cell = board.app.cell
        if cell.excluded:
            raise NotForThisSketch(f"{cell.id} is excluded: {cell.excluded}")
        return board

    def _make_peers(self, primary: Role, factory: BoardFactory) -> dict[str, RoleBoard]:
        assignment = self._request.assignment
        if assignment and not assignment.combination.peers:
            return {}
        peers = {}
        for role in primary.peers():
            try:
                peers[str(role.peer)] = factory.make(role, assignment, self._work_folder)
            except MissingBoard as reason:
                self._unresolved_peers.append(str(reason))
        return peers

    @contextlib.contextmanager
    def open(self) -> Iterator[None]:
        with keeping(self._work_folder, self._builds.builder):
            try:
                yield
            finally:
                self.release()

    @property
    def boards(self) -> list[RoleBoard]:
        return [self.primary, *self.peers.values()]

    @property
    def primary_tags(self) -> frozenset[str] | None:
        listed = self.primary.location.listed
        return listed.tags if listed else self._options.board_tags

    @property
    def boards_in_use(self) -> list[RoleBoard]:
        return [self.primary, *self._peers_in_use]

    @property
    def _peers_in_use(self) -> list[RoleBoard]:
        if not self._request.wants_peers or self._missing_peers():
            return []
        return list(self.peers.values())

    def _missing_peers(self) -> list[str]:
        messages = list(self._unresolved_peers)
        for peer in self.peers.values():
            if not peer.location.is_pooled and not peer.location.find_port():
                messages.append(peer.location.missing_port_message)
        return messages

    def _require_peers(self) -> None:
        if missing := self._missing_peers():
            raise MissingBoard("; ".join(missing))

    def check_ports(self) -> None:
        pool = self._access.pool
        if self._candidates and pool and (lack := self._candidates.lack or pool.absence(self._candidates.sets)):
            raise NoListedBoard(lack)
        self._require_primary_port()
        if assignment := self._request.assignment:
            self._require_peers()
            self._require_different_devices(assignment)
        self.primary.check_ports()
        self._require_simulator()
        for board in self._peers_in_use:
            try:
                board.check_ports()
            except TasksError as error:
                self._peer_failure = error  # The tests that need no peer still run.

    def _require_primary_port(self) -> None:
        location = self.primary.location
        if location.is_pooled or location.find_port() or location.flash_port:
            return
        hw = self._options.request
        if not self._request.assignment or hw.profiles:  # `hw` must run every profile that it was named.
            raise TasksError(location.missing_port_message)
        if hw.root:
            raise NoListedBoard(location.missing_port_message)
        raise MissingBoard(location.missing_port_message)

    def _require_simulator(self) -> None:
        """`hw` goes on without the sketches that no simulator fits, unless their profile was asked for."""
        location = self.primary.location
        port = location.find_port()
        if not port or not ports.is_any_board(port):
            return
        try:
            # Not through the board itself, whose port stays open to a conftest's changes.
            _ = Device(FixedLocation(port, location.role), self._access.resources, self.primary.app).transport
        except NoSimulatorError as error:
            hw = self._options.request
            if hw.root and not hw.profiles:
                raise NoListedBoard(str(error)) from None
            raise

    def _require_different_devices(self, assignment: Assignment) -> None:
        taken: set[str] = set()
        for board in self.boards:
            devices = {*lock_keys(board.location.find_port()), *lock_keys(board.location.flash_port)}
            if devices & taken:
                raise MissingBoard(f"{assignment.combination.id} needs one device in two roles.")
            taken |= devices

    def check_targets(self) -> None:
        """Refuse boards that their uploader cannot tell apart."""
        by_port = {}
        for board in self.boards:
            port = board.location.find_port()
            if board.location.is_pooled and self._access.pool:
                if board in self.boards_in_use:
                    targets.check_list(board.app, self._access.pool.inventory)
            elif port and lock_keys(port) and not kind_of(port).may_be_host_core:
                by_port[port] = board
        fqbns = {port: board.app.cell.profile.fqbn for port, board in by_port.items()}
        for port, board in by_port.items():
            targets.check_among(board.app, port, fqbns)

    def build(self) -> None:
        """A conftest may have changed a profile, or made a header, since the rig was made."""
        self._builds.builder.forget_failures()
        for board in self.boards:
            board.app.read_profile_again()
        if self._options.runs_tests and self.primary.location.port:
            _ = self.primary.device.transport  # It knows more of what a port may be than `check_ports` could.
        self._builds.build_ahead()
        for board in self.boards:
            if not board.app.given:
                board.app.compile()

    def lock(self) -> None:
        boards = [self.primary]
        if not self._peer_failure:
            boards += self._peers_in_use
        for board in boards:
            if board.app.is_built or board.app.given or not self._options.compiles:
                board.app.settle_firmware()
        self.check_targets()  # A conftest may have changed a profile since the run began.
        self._locked = set()
        if self._candidates and self._access.pool:
            self._take_from_pool(boards, self._candidates, self._access.pool)
        else:
            self._held.take([board.location for board in boards], self._access.lock_policy)
            self._locked.update(boards)

    def _take_from_pool(self, boards: list[RoleBoard], candidates: BoardCandidates, pool: Pool) -> None:
        pooled = [board for board in self.boards if board.location.is_pooled]
        locations = [board.location for board in pooled]
        others = [board.location for board in boards if board not in pooled]
        sets = self._best_sets(candidates, pool)
        taken = self._held.take_from_pool(pool, sets, locations, others, self._access.lock_policy)
        for location, (listed, port) in zip(locations, taken, strict=True):
            location.assign(listed, port)
        self._locked = {*pooled, *boards}

    def _best_sets(self, candidates: BoardCandidates, pool: Pool) -> Sequence[Names]:
        """Those whose primary board can run the most, since a menu's cases have needs of their own."""
        if not self.primary.location.is_pooled:
            return candidates.sets
        preferred = set(self._request.preferred_tags)
        if self.primary.app.is_settled:
            for case in self.primary.described_cases():
                preferred.update(case.needs)
        scores = {}
        for names in pool.usable(candidates.sets):
            primary = pool.inventory.boards[names[0]]
            scores[names] = len(preferred & primary.tags)
        best = max(scores.values(), default=0)
        return [names for names, score in scores.items() if score == best] or candidates.sets

    def ready_peers(self) -> dict[str, RoleBoard]:
        """The peers, flashed. The first test that asks pays for that."""
        self._require_peers()
        if self._peer_failure:
            raise self._peer_failure
        try:
            self._lock_late_peers()
            for board in self.peers.values():
                if not board.is_uploaded:
                    board.upload()
        except TasksError as error:
            self._peer_failure = error
            raise
        return self.peers

    def _lock_late_peers(self) -> None:
        """These were asked for through `getfixturevalue`. To wait now, with a board in hand, could deadlock."""
        if self._locked is None:
            return
        late = [peer for peer in self.peers.values() if peer not in self._locked]
        self._held.take([peer.location for peer in late], self._access.lock_policy, wait=False)
        self._locked.update(late)

    def release(self) -> None:
        """Close every connection, and only then let the boards go."""
        with contextlib.closing(self._held), contextlib.ExitStack() as closing:
            for board in self.boards:
                closing.callback(board.close)
