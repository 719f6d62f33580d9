"""The files that sessions end with."""

from __future__ import annotations

import json
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from arduino_tasks.files import is_special, write_output
from arduino_tasks.reports import github
from arduino_tasks.sessions._invocation import Invocation

if TYPE_CHECKING:
    from xml.etree.ElementTree import Element

    from arduino_tasks.reports.page import Page


_pages: dict[Path, Page] = {}  # The sessions of one run of nox write a page together.


def discard_old(call: Invocation, *files: str | None) -> None:
    """If this run dies, the last one's report must not pass for its."""
    for path in filter(None, map(call.path, (*files, call.flags.html_report))):
        if path not in _pages and not is_special(path):
            path.unlink(missing_ok=True)


def add_to_page(
    call: Invocation, *, build: dict[str, Any] | None = None, tests: Sequence[Any] = (), problem: str | None = None
) -> None:
    if path := call.path(call.flags.html_report):
        from arduino_tasks.reports.page import Page

        page = _pages.setdefault(path, Page(call.project.root.name))
        if build:
            page.add_build(build)
        if problem:
            page.problems.append(problem)
        page.tests += tests
        write_output(path, page.render())


def write(call: Invocation, document: dict[str, Any], *test_suites: Element) -> None:
    if path := call.path(call.flags.report):
        write_output(path, json.dumps(document, indent=2) + "\n")
    if path := call.path(call.flags.junit):
        from arduino_tasks.reports import junit

        junit.write(path, junit.suites(junit.build_suite(document), *test_suites))
    if github.is_running():
        from arduino_tasks.reports import markdown

        github.summarise(markdown.build(document))
