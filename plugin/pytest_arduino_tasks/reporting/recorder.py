"""Controller-side hooks that gather the reports, and write what the run leaves behind."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import cast

import pytest

from arduino_tasks import system
from arduino_tasks.boards.pool import Pool
from arduino_tasks.errors import TasksError, describe
from arduino_tasks.reports import timeline
from arduino_tasks.text import counted, printable
from pytest_arduino_tasks.console import Console
from pytest_arduino_tasks.options import Options
from pytest_arduino_tasks.output.cases import Case
from pytest_arduino_tasks.pool import durations
from pytest_arduino_tasks.protocols.menu_listing import unknown_selector
from pytest_arduino_tasks.report_data import data_of
from pytest_arduino_tasks.reporting import junit_cases, result_files, state, terminal
from pytest_arduino_tasks.reporting.records import Record
from pytest_arduino_tasks.reporting.result_files import RunInfo
from pytest_arduino_tasks.results import Results
from pytest_arduino_tasks.selection import suite_options
from pytest_arduino_tasks.selection.combinations import Choices


class Recorder:
    def __init__(
        self,
        config: pytest.Config,
        options: Options,
        choices: Choices,
        pool: Pool | None,
        results: Results,
        console: Console,
    ) -> None:
        self._config = config
        self._options = options
        self._has_combinations = choices.has_combinations
        self._pool = pool
        self._results = results
        self._console = console
        self._by_nodeid: dict[str, Record] = {}
        self._timeline: timeline.Rows = defaultdict(list)
        self._closing_lines: list[str] = []
        self._planned: Sequence[str] = ()

    @property
    def _records(self) -> list[Record]:
        return list(self._by_nodeid.values())

    @property
    def _session(self) -> pytest.Session:
        """We may be registered after the session has started."""
        return cast("pytest.Session", self._config.pluginmanager.get_plugin("session"))

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        self._planned = [item.nodeid for item in session.items]

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_node_collection_finished(self, ids: Sequence[str]) -> None:
        self._planned = ids

    @pytest.hookimpl(tryfirst=True)  # A test's cases are shown before the test itself.
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        for table, rows in getattr(report, "arduino_monitor", {}).items():
            self._timeline[table] += rows
        data = data_of(report)
        is_subtest = getattr(report, "context", None)
        if not data or is_subtest:
            return
        self._by_nodeid.setdefault(report.nodeid, Record(report.nodeid)).add(report)
        reporter = self._config.pluginmanager.get_plugin("terminalreporter")
        if "menu" in data and reporter:
            terminal.show_cases(reporter, self._session, report, [Case(**case) for case in data["cases"]])
        if self._has_combinations and report.when == "teardown" and report.failed:
            # A board that was not let go of properly would spoil the next combination.
            self._session.shouldfail = f"the teardown of {report.nodeid} failed"

    @pytest.hookimpl(trylast=True)  # pytest has written its JUnit file by then.
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        self._check_selectors(session)
        self._check_that_a_test_could_run(session)
        try:
            if self._timeline:
                self._write_timeline()
            if self._by_nodeid:
                self._write_results(session)
        except (TasksError, OSError) as error:
            self._console.say(f"Cannot write the results: {describe(error)}")
            session.exitstatus = session.exitstatus or pytest.ExitCode.TESTS_FAILED

    def _check_selectors(self, session: pytest.Session) -> None:
        """Only now has every board said which cases it has."""
        menus = [record.data["menu"] for record in self._records if "menu" in record.data]
        if not menus or session.shouldfail or session.shouldstop:
            return
        matched = set().union(*(menu["matched"] for menu in menus))
        vocabulary = set().union(*(menu["vocabulary"] for menu in menus))
        for selector in self._options.flags.cases:
            if selector not in matched:
                self._closing_lines.append(f"ERROR: --cases: {unknown_selector(selector, vocabulary)}")
                session.exitstatus = pytest.ExitCode.USAGE_ERROR

    def _check_that_a_test_could_run(self, session: pytest.Session) -> None:
        records = self._records
        if records and all(record.data["unfit"] for record in records) and not session.exitstatus:
            self._closing_lines.append(f"ERROR: no test could run. {records[0].message}")
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def _write_timeline(self) -> None:
        file = self._options.monitor_file or self._results.log_folder / "monitor.json"
        page = timeline.write(file, self._timeline)
        self._closing_lines.append(f"the time line is in {page}")

    def _write_results(self, session: pytest.Session) -> None:
        options = self._options
        records = self._records
        if self._pool:
            durations.remember(options.rootdir, {record.nodeid: record.body_seconds for record in records})
        if options.request.results:
            result_files.write_for_page(Path(options.request.results), records)
        if junit_file := options.other.junit_file:
            junit_cases.enrich(junit_file, records, replace=options.other.cases_replace_tests)
        if options.flags.save_state and state.merge(options.state_file, records):
            self._results.note(options.state_file)
        if self._results.log_folder.is_dir() and not options.flags.arduino_cli_no_log_summary:
            result_files.write(self._results.log_folder, records, self._run_info(session))

    def _run_info(self, session: pytest.Session) -> RunInfo:
        flags = self._options.flags
        arguments = suite_options.masked(self._config.invocation_params.args)
        info: RunInfo = {
            "generated": datetime.now(UTC).isoformat(timespec="seconds"),
            "exit_status": int(session.exitstatus),
            "profile": None if self._has_combinations else flags.profile,
            "run_mode": flags.run_mode,
            "rootdir": str(self._options.rootdir),
            "command": system.shell_line(["pytest", *arguments]),
        }
        if self._pool:
            info["set_aside"] = self._pool.health.aside
        if self._has_combinations:
            info["profiles"] = flags.profiles
            info["peer_profiles"] = list(flags.peer_profiles)
            info["combos"] = list(flags.combos)
            info["planned"] = list(self._planned)
            info["unfinished"] = self._unfinished()
        return info

    def _unfinished(self) -> list[str]:
        finished = {record.nodeid for record in self._records if record.is_finished}
        return [nodeid for nodeid in self._planned if nodeid not in finished]

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        _write_section(terminalreporter, "stability", terminal.stability_lines(self._records))
        if self._pool:
            _write_section(terminalreporter, "boards", terminal.board_lines(self._records, self._pool.health.aside))
        for line in (*self._closing_lines, *self._totals()):
            terminalreporter.write_line(f"arduino-cli: {printable(line)}")

    def _totals(self) -> Iterator[str]:
        records = self._records
        if not records:
            return
        if not self._options.runs_tests:
            built = set().union(*(record.data.get("built", ()) for record in records))
            yield f"{counted(len(built), 'build')} succeeded"
        if self._has_combinations:
            planned = len(self._planned)
            unfinished = len(self._unfinished())
            yield f"{planned} planned, {planned - unfinished} finished, {unfinished} unfinished"
        if any(record.failure for record in records) and self._results.log_folder.is_dir():
            yield f"the logs are in {self._results.log_folder}"


def _write_section(reporter: pytest.TerminalReporter, title: str, lines: Iterable[str]) -> None:
    if text := "\n".join(lines):
        reporter.write_sep("=", title)
        reporter.write_line(printable(text))
