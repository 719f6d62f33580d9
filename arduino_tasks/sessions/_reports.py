"""The files and notices that a build, or a merge of builds, ends with."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from arduino_tasks.files import write_json
from arduino_tasks.reports import github
from arduino_tasks.sessions._invocation import Invocation

if TYPE_CHECKING:
    from xml.etree.ElementTree import Element


def discard_old(call: Invocation) -> None:
    """If this run dies, the last one's report must not pass for its."""
    for path in filter(None, map(call.path, (call.flags.report, call.flags.junit))):
        path.unlink(missing_ok=True)


def write(call: Invocation, document: dict[str, Any], *test_suites: Element) -> None:
    if path := call.path(call.flags.report):
        write_json(path, document, indent=2)
    if path := call.path(call.flags.junit):
        from arduino_tasks.reports import junit

        junit.write(path, junit.suites(junit.build_suite(document), *test_suites))
    if github.is_running():
        from arduino_tasks.reports import markdown

        github.summarise(markdown.build(document))
