"""Adds to pytest's JUnit file what happened on the boards: each case, and the serial output."""

from __future__ import annotations

import copy
from collections.abc import Iterable
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from arduino_tasks.reports import junit
from pytest_arduino_tasks.output.cases import Case
from pytest_arduino_tasks.reporting.records import Record


def enrich(path: Path, records: Iterable[Record], *, replace: bool) -> None:
    """With `replace`, a test gives way to its cases, unless it has a failure of its own to tell."""
    waiting = {record.facts["dir"]: record for record in records}
    root = ElementTree.parse(path).getroot()
    for suite in root.iter("testsuite"):
        children = []
        for test in suite:
            marker = test.find("properties/property[@name='arduino.logs']")
            record = waiting.pop(marker.get("value", ""), None) if marker is not None else None
            children += _expanded(test, record, replace) if record else [test]
        suite[:] = children
        junit.recount(suite)
    junit.write(path, root)


def _expanded(test: Element, record: Record, replace: bool) -> list[Element]:
    test.set("app_path", record.facts["app_path"] or "")
    for key in ("rounds", "passed", "flaky") if record.rounds else ():
        told = junit.element("property", name=f"arduino.{key}", value=(record.rounds or {})[key])
        test.findall("properties")[0].append(told)
    if serial := record.facts["serial"]:
        output = test.find("system-out")
        if output is None:
            test.append(output := junit.element("system-out"))
        output.text = "\n".join(
            (*filter(None, [output.text]), *(f"--- {name} ---\n{it}" for name, it in serial.items()))
        )
    cases = [_case(Case(**facts), test) for facts in record.facts.get("cases") or ()]
    if not cases:
        return [test]
    test.set("is_unity_case", "0")
    says_no_more = record.statuses == {"PASSED"} or (
        record.statuses == {"FAILED"} and record.facts.get("only_cases_failed")
    )
    return cases if replace and says_no_more else [test, *cases]


def _case(case: Case, test: Element) -> Element:
    place = {"file": case.file, "line": case.line} if case.file else {}
    classname = f"{test.get('classname')}.{test.get('name')}"
    made = junit.element("testcase", classname=classname, name=case.name, time=f"{case.seconds:.3f}", is_unity_case=1)
    made.attrib |= junit.element("testcase", "", app_path=test.get("app_path"), **place).attrib
    made.extend(copy.deepcopy(it) for it in test.findall("properties"))
    if case.result != "PASS":
        made.append(junit.verdict("failure" if case.result == "FAIL" else "skipped", case.message or case.result))
    made.append(junit.element("system-out", case.output))
    return made
