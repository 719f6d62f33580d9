"""JUnit XML: a build as a suite, and the pieces that the plugin adds to pytest's own file."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from arduino_tasks.builds.results import CellResult
from arduino_tasks.files import write_text
from arduino_tasks.project.model import Matrix
from arduino_tasks.reports.text import printable


def element(tag: str, text: str = "", **attributes: object) -> Element:
    made = Element(tag, {name: printable(str(value)) for name, value in attributes.items()})
    made.text = printable(text) or None
    return made


def verdict(tag: str, message: str) -> Element:
    """A `failure`, `error` or `skipped`."""
    return element(tag, message, message=message.partition("\n")[0])


def recount(suite: Element) -> None:
    suite.set("tests", str(len(suite.findall("testcase"))))
    for attribute, tag in (("failures", "failure"), ("errors", "error"), ("skipped", "skipped")):
        suite.set(attribute, str(len(suite.findall(f"testcase/{tag}"))))


def write(path: Path, root: Element) -> None:
    write_text(path, '<?xml version="1.0" encoding="utf-8"?>\n' + ElementTree.tostring(root, encoding="unicode") + "\n")


def build_suites(matrix: Matrix, results: Sequence[CellResult], seconds: float) -> Element:
    suite = element("testsuite", name="build", time=f"{seconds:.3f}")
    for result in results:
        case = element("testcase", classname=result.cell.sketch.id, name=result.cell.id, time=f"{result.seconds:.3f}")
        if not result.has_firmware:
            case.append(verdict("failure" if result.status == "failed" else "skipped", result.message))
        if result.warnings:
            case.append(element("system-out", "\n".join(map(str, result.warnings))))
        suite.append(case)
    notes = [(it.sketch, f"{it.sketch}:{it.profile or '*'}", "error", it.message) for it in matrix.problems]
    notes += [(it.id, it.id, "skipped", "No board: the sketch has no sketch.yaml.") for it in matrix.boardless]
    for sketch, name, tag, message in notes:
        suite.append(case := element("testcase", classname=sketch, name=name, time="0"))
        case.append(verdict(tag, message))
    recount(suite)
    root = element("testsuites")
    root.append(suite)
    return root
