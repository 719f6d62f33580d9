"""Adds to pytest's JUnit file what happened on the boards: each case, and the serial output."""

from __future__ import annotations

import copy
from collections.abc import Iterable, Mapping
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from arduino_tasks.reports import junit, stamp
from arduino_tasks.reports.stamp import Stamp
from pytest_arduino_tasks.output.cases import Case
from pytest_arduino_tasks.report_data import RoundsData
from pytest_arduino_tasks.reporting.records import Record


def enrich(path: Path, records: Iterable[Record], problems: Iterable[str], job: Stamp | None, *, replace: bool) -> None:
    """With `replace`, a test gives way to its cases, unless it has a failure of its own."""
    by_log_name = {record.data["dir"]: record for record in records}
    root = ElementTree.parse(path).getroot()
    for suite in root.iter("testsuite"):
        children = []
        for test in suite:
            record = by_log_name.pop(_log_name(test), None)
            children += _expanded(test, record, replace) if record else [test]
        suite[:] = [*children, *map(junit.problem_case, problems)]
        if job:
            stamp.put(suite, job)
        junit.recount(suite)
    junit.write(path, root)


def _log_name(test: Element) -> str:
    found = test.find("properties/property[@name='arduino.logs']")
    return "" if found is None else found.get("value", "")


def _expanded(test: Element, record: Record, replace: bool) -> list[Element]:
    test.set("app_path", record.data["app_path"] or "")
    if record.rounds:
        _add_rounds(test, record.rounds)
    if record.data["serial"]:
        _add_serial_output(test, record.data["serial"])
    cases = [_case_element(Case(**case), test) for case in record.cases]
    if not cases:
        return [test]
    test.set("is_unity_case", "0")
    only_cases_failed = record.statuses == {"FAILED"} and record.data.get("only_cases_failed")
    if replace and (record.statuses == {"PASSED"} or only_cases_failed):
        return cases
    return [test, *cases]


def _add_rounds(test: Element, rounds: RoundsData) -> None:
    properties = test.findall("properties")[0]
    properties.append(junit.element("property", name="arduino.rounds", value=rounds["rounds"]))
    properties.append(junit.element("property", name="arduino.passed", value=rounds["passed"]))
    properties.append(junit.element("property", name="arduino.flaky", value=rounds["flaky"]))


def _add_serial_output(test: Element, serial: Mapping[str, str]) -> None:
    output = test.find("system-out")
    if output is None:
        output = junit.element("system-out")
        test.append(output)
    parts = [output.text] if output.text else []
    for label, text in serial.items():
        parts.append(f"--- {label} ---\n{text}")
    output.text = "\n".join(parts)


def _case_element(case: Case, test: Element) -> Element:
    attributes: dict[str, object] = {
        "classname": f"{test.get('classname')}.{test.get('name')}",
        "name": case.name,
        "time": f"{case.seconds:.3f}",
        "is_unity_case": 1,
        "app_path": test.get("app_path"),
    }
    if case.file:
        attributes.update(file=case.file, line=case.line)
    element = junit.element("testcase", "", **attributes)
    element.extend(copy.deepcopy(test.findall("properties")))
    if case.result != "PASS":
        tag = "failure" if case.result == "FAIL" else "skipped"
        element.append(junit.outcome_element(tag, case.message or case.result))
    element.append(junit.element("system-out", case.output))
    return element
