"""Controller-side hooks that gather the reports, and write what the run leaves behind."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Generator, Iterable, Iterator, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import cast

import pytest

from arduino_tasks import system
from arduino_tasks.boards.pool import Pool
from arduino_tasks.errors import TasksError, abridged, describe
from arduino_tasks.reports import hw_results, timeline
from arduino_tasks.reports.coverage import Measured
from arduino_tasks.reports.hw_results import HwResult, HwResults
from arduino_tasks.reports.ledger import Ledger
from arduino_tasks.reports.stamp import Stamp
from arduino_tasks.text import counted, printable
from pytest_arduino_tasks.console import Console
from pytest_arduino_tasks.detection import collected_sketches, has_sketch
from pytest_arduino_tasks.measuring import Measuring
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
        measuring: Measuring | None,
    ) -> None:
        self._config = config
        self._options = options
        self._has_combinations = choices.has_combinations
        self._pool = pool
        self._results = results
        self._console = console
        self._measuring = measuring
        self._measured = Measured()
        self._by_nodeid: dict[str, Record] = {}
        self._timeline: timeline.Rows = defaultdict(list)
        self._timeline_page: Path | None = None
        self._planned: Sequence[str] = ()
        self._skipped_modules: dict[str, HwResult] = {}
        self._runs_tests = False
        self._ledger = Ledger()

    @property
    def _records(self) -> list[Record]:
        """Those of a run with sketches. Other runs leave no files."""
        return [record for record in self._by_nodeid.values() if record.data]

    @property
    def _is_run_by_hw(self) -> bool:
        """Then `hw` reports what was measured, since it adds up the runs for all test roots."""
        return bool(self._options.request.results)

    @property
    def _session(self) -> pytest.Session:
        """We may be registered after the session has started."""
        return cast("pytest.Session", self._config.pluginmanager.get_plugin("session"))

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        """A module that skips itself on import has no tests to report. Whether a selection meant them is not known."""
        if not isinstance(report.longrepr, tuple) or not report.skipped or self._options.selects_tests:
            return
        _path, _line, reason = report.longrepr
        needs_board = has_sketch((self._options.rootdir / report.fspath).parent)
        result = HwResult(nodeid=report.nodeid, status="SKIPPED", needs_board=needs_board, message=reason)
        self._skipped_modules[report.nodeid] = result

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        self._planned = [item.nodeid for item in session.items]

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_node_collection_finished(self, ids: Sequence[str]) -> None:
        self._planned = ids

    @pytest.hookimpl(wrapper=True)
    def pytest_runtestloop(self) -> Generator[None, object, object]:
        other = self._options.other
        self._runs_tests = not (other.only_collects or other.only_sets_up or self._options.flags.listings)
        return (yield)

    @pytest.hookimpl(tryfirst=True)  # A test's cases are shown before the test itself.
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        for table, rows in getattr(report, "arduino_monitor", {}).items():
            self._timeline[table] += rows
        self._by_nodeid.setdefault(report.nodeid, Record(report.nodeid)).add(report)
        data = data_of(report)
        is_subtest = getattr(report, "context", None)
        if not data or is_subtest:
            return
        reporter = self._config.pluginmanager.get_plugin("terminalreporter")
        if "menu" in data and reporter:
            terminal.show_cases(reporter, self._session, report, [Case(**case) for case in data["cases"]])
        if self._has_combinations and report.when == "teardown" and report.failed:
            # A board that was not let go of properly would spoil the next combination.
            self._session.shouldfail = f"the teardown of {report.nodeid} failed"

    @pytest.hookimpl(trylast=True)  # pytest has written its JUnit file by then.
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        results = self._results_of_planned_tests()
        self._ledger.add_tests(results)
        if self._measuring:
            self._gather_measured(self._measuring)
        if self._records or collected_sketches(self._config) or self._options.request.root or self._ledger.problems:
            self._judge(session)
        try:
            if self._timeline:
                self._write_timeline()
            self._write_for_hw(results)
            if not self._is_run_by_hw:
                self._measured.write_lcov()
            self._write_junit(session)
            if self._records:
                self._write_results(session)
        except (TasksError, OSError) as error:
            self._console.say(f"Cannot write the results: {describe(error)}")
            session.exitstatus = session.exitstatus or pytest.ExitCode.TESTS_FAILED

    def _gather_measured(self, measuring: Measuring) -> None:
        measured = measuring.gather()
        if self._runs_tests:
            self._measured = measured
        if not self._is_run_by_hw:
            self._ledger.problems += self._measured.problems

    def _results_of_planned_tests(self) -> list[HwResult]:
        """A test that has sent no report is among them, as incomplete."""
        if not self._runs_tests:
            return []
        records = {nodeid: Record(nodeid) for nodeid in self._planned} | self._by_nodeid
        return [*self._skipped_modules.values(), *(record.as_result() for record in records.values())]

    def _judge(self, session: pytest.Session) -> None:
        """pytest is content when it has seen no failure. We also ask whether all that was planned is accounted for."""
        problems = self._ledger.problems
        incomplete = self._ledger.incomplete("test")
        if incomplete and not session.testsfailed:
            problems.append(f"{counted(len(incomplete), 'test')} did not finish: {abridged(incomplete)}")
        if not (session.shouldfail or session.shouldstop) and (unknown := list(self._unknown_selectors())):
            problems += unknown
            session.exitstatus = pytest.ExitCode.USAGE_ERROR
        records = self._records
        if records and all(record.data["unfit"] for record in records) and not session.exitstatus:
            problems.append(f"no test could run. {records[0].message}")
        if not self._ledger.is_green and not session.testsfailed:
            session.exitstatus = session.exitstatus or pytest.ExitCode.TESTS_FAILED

    def _unknown_selectors(self) -> Iterator[str]:
        """Only at the end has every board said which cases it has."""
        menus = [record.data["menu"] for record in self._records if "menu" in record.data]
        matched = set().union(*(menu["matched"] for menu in menus))
        vocabulary = set().union(*(menu["vocabulary"] for menu in menus))
        for selector in self._options.flags.cases:
            if menus and selector not in matched:
                yield f"--cases: {unknown_selector(selector, vocabulary)}"

    def _write_timeline(self) -> None:
        file = self._options.monitor_file or self._results.log_folder / "monitor.json"
        self._timeline_page = timeline.write(file, self._timeline)

    def _write_for_hw(self, results: list[HwResult]) -> None:
        if file := self._options.request.results:
            builds_only = not self._options.runs_tests
            hw_results.write(Path(file), HwResults(results, self._ledger.problems, builds_only, self._measured))

    def _write_junit(self, session: pytest.Session) -> None:
        file = self._options.other.junit_file
        request = self._options.request
        if not file or not (self._records or self._ledger.problems or request.job):
            return
        stamp = None
        if request.job:
            stamp = Stamp(
                job=request.job,
                plan=request.plan,
                content=request.content,
                test_root=request.root_name,
                entries=self._ledger.entries,
                was_interrupted=session.exitstatus == pytest.ExitCode.INTERRUPTED and not session.testsfailed,
            )
        replace = self._options.other.cases_replace_tests
        junit_cases.enrich(file, self._records, self._ledger.problems, stamp, replace=replace)

    def _write_results(self, session: pytest.Session) -> None:
        options = self._options
        records = self._records
        if self._pool:
            durations.remember(options.rootdir, {record.nodeid: record.body_seconds for record in records})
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
        finished = {record.nodeid for record in self._by_nodeid.values() if record.is_finished}
        return [nodeid for nodeid in self._planned if nodeid not in finished]

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        _write_section(terminalreporter, "stability", terminal.stability_lines(self._records))
        if self._pool:
            _write_section(terminalreporter, "boards", terminal.board_lines(self._records, self._pool.health.aside))
        if not self._is_run_by_hw:
            _write_section(terminalreporter, "firmware coverage", self._measured.terminal_lines())
        for line in self._closing_lines():
            terminalreporter.write_line(f"arduino-cli: {printable(line)}")

    @pytest.hookimpl(wrapper=True, tryfirst=True, specname="pytest_sessionfinish")
    def pytest_sessionfinish_last_line(self, session: pytest.Session) -> Generator[None]:
        """Suites count on the status 0 of a run that only skipped, so plain pytest keeps it and warns."""
        yield
        reporter = self._config.pluginmanager.get_plugin("terminalreporter")
        if session.exitstatus or self._options.request.root or not self._options.runs_tests or not reporter:
            return
        if problem := self._ledger.why_no_board_test_ran():
            consequence = "pytest exits with 0 all the same, and `nox -s hw` would fail."
            reporter.write_line(f"arduino-cli: {printable(problem)} {consequence}", yellow=True)

    def _closing_lines(self) -> Iterator[str]:
        for problem in self._ledger.problems:
            yield f"ERROR: {problem}"
        if self._timeline_page:
            yield f"the time line is in {self._timeline_page}"
        if self._ledger.counts("case"):
            yield f"{self._ledger.describe('test')} with {self._ledger.describe('case')}"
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
