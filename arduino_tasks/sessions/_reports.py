"""The files that sessions end with."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from arduino_tasks.files import write_json, write_text
from arduino_tasks.reports import github
from arduino_tasks.sessions._invocation import Invocation

if TYPE_CHECKING:
    from xml.etree.ElementTree import Element


_page: dict[str, Any] = {}  # What this run of nox has put into the HTML report, session by session.


def discard_old(call: Invocation, *files: str | None) -> None:
    """If this run dies, the last one's report must not pass for its."""
    for path in filter(None, map(call.path, (*files, None if _page else call.flags.html_report))):
        path.unlink(missing_ok=True)


def add_to_page(call: Invocation, *, build: dict[str, Any] | None = None, tests: Sequence[Any] = ()) -> None:
    if path := call.path(call.flags.html_report):
        from arduino_tasks.reports import page

        cells = _page.setdefault("cells", {})
        for cell in build["cells"] if build else ():  # `sizes` finds fresh what `build` has just built.
            earlier = cells.get(cell["id"], {})
            was_built = earlier.get("status") == "built" and cell["status"] == "fresh"
            cells[cell["id"]] = earlier | cell | ({"status": "built"} if was_built else {})
        _page.setdefault("problems", []).extend(it["message"] for it in (build["problems"] if build else ()))
        _page.setdefault("tests", []).extend(tests)
        write_text(path, page.render(call.project.root.name, list(cells.values()), _page["problems"], _page["tests"]))


def write(call: Invocation, document: dict[str, Any], *test_suites: Element) -> None:
    if path := call.path(call.flags.report):
        write_json(path, document, indent=2)
    if path := call.path(call.flags.junit):
        from arduino_tasks.reports import junit

        junit.write(path, junit.suites(junit.build_suite(document), *test_suites))
    if github.is_running():
        from arduino_tasks.reports import markdown

        github.summarise(markdown.build(document))
