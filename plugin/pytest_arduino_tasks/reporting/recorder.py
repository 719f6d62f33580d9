"""Where pytest was started: gathers the reports, and writes what the run leaves behind."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import pytest

from arduino_tasks import system
from arduino_tasks.errors import TasksError, describe
from arduino_tasks.project.discovery import find_sketches
from arduino_tasks.reports import timeline
from arduino_tasks.text import counted, printable
from pytest_arduino_tasks import durations
from pytest_arduino_tasks.choosing import suite_options
from pytest_arduino_tasks.choosing.combinations import Choices
from pytest_arduino_tasks.facts import facts_of
from pytest_arduino_tasks.output.cases import Case
from pytest_arduino_tasks.protocols.menu_listing import unknown_selector
from pytest_arduino_tasks.reporting import junit_cases, result_files, state, terminal
from pytest_arduino_tasks.reporting.records import Record
from pytest_arduino_tasks.run import Run


class Recorder:
    def __init__(self, run: Run, choices: Choices) -> None:
        self._run = run
        self._config = run.config
        self._choices = choices
        self._records: dict[str, Record] = {}
        self._timeline: timeline.Rows = defaultdict(list)
        self._closing_lines: list[str] = []
        self._planned: Sequence[str] = ()
        self._session: pytest.Session | None = None

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        node.workerinput["arduino"] = self._run.shared

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_node_collection_finished(self, ids: Sequence[str]) -> None:
        self._planned = ids

    @pytest.hookimpl(optionalhook=True)
    def pytest_metadata(self, metadata: dict[str, object]) -> None:
        if self._expects_sketches():
            metadata["Profile"] = self._profile_label()

    def pytest_report_header(self) -> list[str]:
        if not self._expects_sketches():
            return []
        return [f"arduino-cli run-mode: {self._run.mode}", f"arduino-cli profile: {self._profile_label()}"]

    def _expects_sketches(self) -> bool:
        """Collection is yet to come."""
        paths = (self._config.invocation_params.dir / it.partition("::")[0] for it in self._config.args)
        return any(any(find_sketches(it if it.is_dir() else it.parent)) for it in paths if os.path.exists(it))

    def _profile_label(self) -> str:
        option = self._config.option
        return (
            ", ".join(option.combos or self._run.options.request.profiles)
            or option.profiles
            or option.profile
            or ("all" if self._choices.make_plans and not self._choices.enabled else "default")
        )

    def pytest_sessionstart(self, session: pytest.Session) -> None:
        self._session = session

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        self._planned = [item.nodeid for item in session.items]

    @pytest.hookimpl(tryfirst=True)  # A test's cases are shown before the test itself.
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        for name, rows in getattr(report, "arduino_monitor", {}).items():
            self._timeline[name] += rows
        if not hasattr(report, "arduino") or getattr(report, "context", None):  # The latter is a subtest's.
            return
        self._records.setdefault(report.nodeid, Record(report.nodeid)).add(report)
        facts, reporter = facts_of(report), self._config.pluginmanager.get_plugin("terminalreporter")
        if "menu" in facts and reporter and self._session:
            terminal.show_cases(reporter, self._session, report, [Case(**it) for it in facts["cases"]])
        if self._choices.enabled and report.when == "teardown" and report.failed and self._session:
            # A board that was not let go of properly would spoil the next combination.
            self._session.shouldfail = f"the teardown of {report.nodeid} failed"

    @pytest.hookimpl(trylast=True)  # pytest has written its JUnit file by then.
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        option, run, records = self._config.option, self._run, list(self._records.values())
        self._check_selectors(session)
        if records and all(record.facts["unfit"] for record in records) and not session.exitstatus:
            self._closing_lines.append(f"ERROR: no test could run. {records[0].message}")
            session.exitstatus = pytest.ExitCode.TESTS_FAILED
        try:
            if self._timeline:
                given = option.monitor_output and self._config.invocation_params.dir / option.monitor_output
                page = timeline.write(given or run.log_folder / "monitor.json", self._timeline)
                self._closing_lines.append(f"the time line is in {page}")
            if not records:
                return
            if run.pool:
                bodies = {it.nodeid: it.phases.get("call", {}).get("duration", 0.0) for it in records}
                durations.remember(self._config.rootpath, bodies)
            if run.options.request.results:
                result_files.write_for_page(Path(run.options.request.results), records)
            if option.xmlpath:
                path = self._config.invocation_params.dir / Path(os.path.expandvars(option.xmlpath)).expanduser()
                junit_cases.enrich(path, records, replace=option.unity_test_report_mode == "replace")
            if option.save_state and state.merge(run.options.state_file, records):
                run.note_result(run.options.state_file)
            if run.log_folder.is_dir() and not option.arduino_cli_no_log_summary:
                result_files.write(run.log_folder, records, self._about(session))
        except (TasksError, OSError) as error:
            run.console.say(f"Cannot write the results: {describe(error)}")
            session.exitstatus = session.exitstatus or pytest.ExitCode.TESTS_FAILED

    def _check_selectors(self, session: pytest.Session) -> None:
        """Only now has every board said which cases it has."""
        menus = [record.facts["menu"] for record in self._records.values() if record.facts.get("menu")]
        for selector in self._config.option.cases if menus and not (session.shouldfail or session.shouldstop) else ():
            if not any(selector in menu["matched"] for menu in menus):
                known = (word for menu in menus for word in menu["vocabulary"])
                self._closing_lines.append(f"ERROR: --cases: {unknown_selector(selector, known)}")
                session.exitstatus = pytest.ExitCode.USAGE_ERROR

    def _about(self, session: pytest.Session) -> dict[str, Any]:
        option = self._config.option
        about = {
            "generated": datetime.now(UTC).isoformat(timespec="seconds"),
            "exit_status": int(session.exitstatus),
            "profile": None if self._choices.enabled else option.profile,
            "run_mode": self._run.mode,
            "rootdir": str(self._config.rootpath),
            "command": system.shell_line(["pytest", *suite_options.masked(self._config.invocation_params.args)]),
        }
        if self._run.pool:
            about["set_aside"] = self._run.pool.health.aside
        if self._choices.enabled:
            about |= {"profiles": option.profiles, "peer_profiles": option.peer_profiles, "combos": option.combos}
            about |= {"planned": list(self._planned), "unfinished": list(self._unfinished())}
        return about

    def _unfinished(self) -> Iterator[str]:
        return (it for it in self._planned if it not in self._records or not self._records[it].is_finished)

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        if lines := list(terminal.stability_lines(list(self._records.values()))):
            terminalreporter.write_sep("=", "stability")
            terminalreporter.write_line(printable("\n".join(lines)))
        aside = self._run.pool.health.aside if self._run.pool else None
        if aside is not None and (lines := list(terminal.board_lines(list(self._records.values()), aside))):
            terminalreporter.write_sep("=", "boards")
            terminalreporter.write_line(printable("\n".join(lines)))
        for line in self._closing_lines:
            terminalreporter.write_line(f"arduino-cli: {printable(line)}")
        if not self._records:
            return
        if self._run.mode == "build":
            built = {cell for record in self._records.values() for cell in record.facts.get("built") or ()}
            terminalreporter.write_line(f"arduino-cli: {counted(len(built), 'build')} succeeded")
        if self._choices.enabled:
            planned, unfinished = len(self._planned), len(list(self._unfinished()))
            terminalreporter.write_line(
                f"arduino-cli: {planned} planned, {planned - unfinished} finished, {unfinished} unfinished"
            )
        if any(record.failure for record in self._records.values()) and self._run.log_folder.is_dir():
            terminalreporter.write_line(f"arduino-cli: the logs are in {self._run.log_folder}")
