"""`--list-tests`, `--list-suites`, `--list-markers` and `--list-cases`. None runs a test or a fixture."""

from __future__ import annotations

import contextlib
from collections import Counter
from collections.abc import Iterator

import pexpect
import pytest
from pytest_embedded.app import App as EmbeddedApp

from arduino_tasks.boards.serial_log import SerialLog
from arduino_tasks.errors import TasksError
from arduino_tasks.text import counted, printable
from pytest_arduino_tasks.boards.rig import Rig
from pytest_arduino_tasks.choosing.collection import plan_of
from pytest_arduino_tasks.choosing.suite_options import Suite
from pytest_arduino_tasks.dut import Dut
from pytest_arduino_tasks.faults import MissingBoard, NotForThisSketch
from pytest_arduino_tasks.protocols import menu_listing
from pytest_arduino_tasks.protocols.menu_client import MenuClient
from pytest_arduino_tasks.protocols.menu_listing import MenuCase, MenuError
from pytest_arduino_tasks.run import Run

KINDS = ("tests", "suites", "markers", "cases")


def wanted(config: pytest.Config) -> list[str]:
    return [kind for kind in KINDS if getattr(config.option, f"list_{kind}")]


class Listings:
    def __init__(self, run: Run) -> None:
        self._run = run

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool | None:
        if session.testsfailed:
            return None  # pytest reports the errors of collection.
        writer = session.config.get_terminal_writer()
        try:
            for kind in wanted(session.config):
                for line in getattr(self, f"_{kind}")(session):
                    writer.line(printable(line))
        except (TasksError, MissingBoard, MenuError, pexpect.ExceptionPexpect) as error:
            for line in str(error).splitlines():  # pytest does not show the message of `Failed`.
                writer.line(printable(line), red=True)
            raise session.Failed from None
        return True

    def _tests(self, session: pytest.Session) -> Iterator[str]:
        return (item.nodeid for item in session.items)

    def _suites(self, session: pytest.Session) -> Iterator[str]:
        for suite, count in Counter(map(Suite.of, session.items)).items():
            yield f"{suite.nodeid}  ({counted(count, 'test')})"
            yield from (f"    {line}" for line in suite.describe())

    def _markers(self, session: pytest.Session) -> Iterator[str]:
        lines = (line.partition(":") for line in session.config.getini("markers"))
        meanings = {name.partition("(")[0].strip(): text.strip() for name, _, text in lines}
        # We put a `timeout` marker with no time on every sketch's test.
        own = (
            {it.name for it in item.iter_markers() if it.kwargs != {"func_only": True} or it.args}
            for item in session.items
        )
        for name, count in sorted(Counter(name for names in own for name in names).items()):
            yield f"{name}  ({counted(count, 'test')})  {meanings.get(name, '').partition('. ')[0]}".rstrip()

    def _cases(self, session: pytest.Session) -> Iterator[str]:
        selectors, every = self._run.config.option.cases, []
        for folder, plan in dict.fromkeys((item.path.parent, plan_of(item)) for item in session.items):
            with contextlib.suppress(NotForThisSketch):
                rig = Rig(self._run, folder, plan, wants_peers=False)
                with rig.open():
                    cases = [it.with_rules(dict(self._run.project.settings.tags)) for it in self._cases_of(rig)]
                every += cases
                yield rig.primary.app.cell.id
                for case in menu_listing.choose(selectors, cases):
                    yield f"    {case}"
                    yield from (f"        ({number}) {part}" for number, part in enumerate(case.parts, 1))
        for selector in selectors:
            if not menu_listing.matching(selector, every):
                raise TasksError(menu_listing.unknown_selector(selector, menu_listing.vocabulary(every)))

    def _cases_of(self, rig: Rig) -> list[MenuCase]:
        """From the firmware if it uses our library, and otherwise from the board."""
        board = rig.primary
        if not board.app.given and self._run.mode != "test":
            board.app.compile()
        if described := board.described_cases():
            return described
        rig.check_ports()
        rig.lock()
        board.upload()
        with contextlib.closing(SerialLog(board.app.flash_copy.with_name("menu.log"))) as serial_log:
            dut = Dut(
                board.connect(serial_log, board.baud()), "dut", EmbeddedApp(str(board.app.sketch_dir)), board.reset
            )
            return MenuClient(dut, None).listing(60) or []
