"""Where the board of one role is: its port comes from the flags, the variables or the list of boards."""

from __future__ import annotations

from arduino_tasks.boards import kinds
from arduino_tasks.boards.app import App
from arduino_tasks.boards.inventory import ListedBoard
from arduino_tasks.boards.location import Location
from pytest_arduino_tasks.options import Options
from pytest_arduino_tasks.selection import ports
from pytest_arduino_tasks.selection.combinations import Assignment
from pytest_arduino_tasks.selection.sketches import Role


class RoleLocation(Location):
    def __init__(self, role: Role, app: App, assignment: Assignment | None, options: Options) -> None:
        super().__init__(str(role), app.profile, str(app.sketch_dir))
        candidates = assignment.candidates if assignment else None
        # A board from the list gets its port with its lock.
        self.is_pooled = candidates is not None and self.role in candidates.roles
        self._one_of_several = assignment is not None and self.role in assignment.varied
        self._role = role
        self._app = app
        self._options = options
        self._port: str | None = None
        self._is_settled = self.is_pooled

    def find_port(self) -> str | None:
        """The port as things stand, without settling it."""
        if self.is_pooled:
            return self._port
        peer = self._role.peer
        from_flag = self._options.peer_ports.get(peer) if peer else self._options.other.port
        own = from_flag or ports.resolve(
            self._role,
            self._app.cell.profile,
            one_of_several=self._one_of_several,
            no_hardware=self._options.request.no_hardware,
        )
        return own or ports.for_every_board(self._options.other.port)

    @property
    def port(self) -> str | None:
        """Settled on first use, which is after a conftest has had its say."""
        if not self._is_settled:
            self._port = self.find_port()
            self._is_settled = True
        return self._port

    def assign(self, listed: ListedBoard, port: str) -> None:
        self.listed = listed
        self._port = port

    @property
    def name(self) -> str | None:
        return self.listed.name if self.listed else kinds.address_of(self._port)

    @property
    def flash_port(self) -> str | None:
        return None if self._role.peer else self._options.other.flash_port

    @property
    def lock_key(self) -> str | None:
        return None if self._role.peer else self._options.flags.device_lock_key

    @property
    def missing_port_message(self) -> str:
        return ports.how_to_give(self._role, self._app.cell.profile, one_of_several=self._one_of_several)
