"""JUnit XML: a build as a suite, and the pieces that the plugin adds to pytest's own file."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from arduino_tasks.builds.results import Diagnostic
from arduino_tasks.files import write_output
from arduino_tasks.text import printable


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
    write_output(
        path, '<?xml version="1.0" encoding="utf-8"?>\n' + ElementTree.tostring(root, encoding="unicode") + "\n"
    )


def build_suite(document: Mapping[str, Any]) -> Element:
    """A build's report, with a case for each cell."""
    suite = element("testsuite", name="build", time=f"{sum(cell['seconds'] for cell in document['cells']):.3f}")
    for cell in document["cells"]:
        suite.append(case := element("testcase", classname=cell["sketch"], name=cell["id"], time=cell["seconds"]))
        if cell["status"] in ("failed", "skipped"):
            case.append(verdict("failure" if cell["status"] == "failed" else "skipped", cell["message"]))
        if warnings := [str(Diagnostic(**it)) for it in cell["diagnostics"] if it["severity"] == "warning"]:
            case.append(element("system-out", "\n".join(warnings)))
    notes = [(it["sketch"], f"{it['sketch']}:*", "error", it["message"]) for it in document["problems"]]
    notes += [(it, it, "skipped", "No board: the sketch has no sketch.yaml.") for it in document["no_board"]]
    notes += [("merge", gap, "error", gap) for gap in document.get("missing", ())]
    for sketch, name, tag, message in notes:
        suite.append(case := element("testcase", classname=sketch, name=name, time="0"))
        case.append(verdict(tag, message))
    recount(suite)
    return suite


def suites(*parts: Element) -> Element:
    root = element("testsuites")
    root.extend(parts)
    return root
