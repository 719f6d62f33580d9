"""The HTML report: one file that loads nothing. It is built as a tree, so whatever goes in stays text."""

from __future__ import annotations

import base64
import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, tostring

from arduino_tasks.builds.results import Diagnostic, cause_of, own_first
from arduino_tasks.errors import abridged
from arduino_tasks.reports.sizes import first_comparison
from arduino_tasks.text import counted, printable

Row = Mapping[str, Any]

_TONES = {"built": "good", "fresh": "good", "passed": "good", "pass": "good", "xpassed": "warn"}
_TONES |= dict.fromkeys(("failed", "fail", "error", "incomplete"), "bad")
_NEARLY_FULL = 90


def _node(tag: str, *children: Element | str, **attributes: object) -> Element:
    named = {key.strip("_").replace("_", "-"): printable(str(it)) for key, it in attributes.items() if it is not None}
    made = Element(tag, named)
    for child in children:
        if not isinstance(child, str):
            made.append(child)
        elif len(made):
            made[-1].tail = (made[-1].tail or "") + printable(child)
        else:
            made.text = (made.text or "") + printable(child)
    return made


def _filtered(tag: str, name: str, is_bad: object, *children: Element | str, **attributes: object) -> Element:
    return _node(tag, *children, data_name=name, data_bad="" if is_bad else None, **attributes)


def _tone(status: str) -> str:
    return _TONES.get(status.lower(), "idle")


def _status(status: str, text: str = "") -> Element:
    return _node("span", text or status.lower(), class_=_tone(status))


def _table(header: Sequence[str], rows: Sequence[Element]) -> list[Element]:
    head = _node("tr", *(_node("th", name) for name in header))
    return [_node("div", _node("table", head, *rows), class_="wide")] if rows else []


@dataclass
class Page:
    """What the sessions of one run have found so far."""

    title: str
    cells: dict[str, Row] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)
    tests: list[Row] = field(default_factory=list)

    def add_build(self, document: Row) -> None:
        for cell in document["cells"]:
            earlier = self.cells.get(cell["id"], {})
            was_built = (earlier.get("status"), cell["status"]) == ("built", "fresh")  # `sizes` ran after `build`.
            self.cells[cell["id"]] = {**earlier, **cell, "status": "built" if was_built else cell["status"]}
        self.problems += (it["message"] for it in document["problems"])

    def render(self) -> str:
        return _render(self.title, list(self.cells.values()), self.problems, self.tests)


def _render(title: str, cells: Sequence[Row], problems: Sequence[str], tests: Sequence[Row]) -> str:
    style, script = (Path(__file__).with_suffix(it).read_text(encoding="utf-8") for it in (".css", ".js"))
    allowed = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    policy = f"default-src 'none'; style-src 'unsafe-inline'; script-src 'sha256-{allowed}'"
    head = _node(
        "head",
        _node("meta", charset="utf-8"),
        _node("meta", name="viewport", content="width=device-width"),
        _node("meta", http_equiv="Content-Security-Policy", content=policy),
        _node("title", title),
        _node("style", style),
    )
    sections = {
        "Problems": [_node("pre", message, class_="bad") for message in dict.fromkeys(problems)],
        "Sketches and profiles": _grid(cells, tests),
        "Sizes": _sizes(cells),
        "Diagnostics": list(_diagnostics(cells)),
        "Tests": list(map(_test, tests)),
        "Boards": _boards(tests),
    }
    shown = (_node("section", _node("h2", name), *parts) for name, parts in sections.items() if parts)
    body = _node("body", _header(title, cells, tests), *shown, _node("script", script))
    return "<!doctype html>\n" + tostring(_node("html", head, body, lang="en"), "unicode", method="html") + "\n"


def _header(title: str, cells: Sequence[Row], tests: Sequence[Row]) -> Element:
    tallies = [
        _node(
            "span",
            f"{noun}:",
            *(_status(it, f" {n} {it.lower()}") for it, n in Counter(r["status"] for r in rows).items()),
        )
        for noun, rows in (("Cells", cells), ("Tests", tests))
        if rows
    ]
    search = _node("input", type="search", id="words", placeholder="Filter", aria_label="Filter")
    switch = _node("label", _node("input", type="checkbox", id="only-bad"), " only failures")
    return _node("header", _node("h1", title), *tallies, search, switch)


def _grid(cells: Sequence[Row], tests: Sequence[Row]) -> list[Element]:
    marks: dict[str, dict[str, list[Element]]] = defaultdict(lambda: defaultdict(list))
    for cell in cells:
        mark = _status("failed", "over budget") if cell.get("breaches") else _status(cell["status"])
        marks[cell["sketch"]][cell["id"].removeprefix(f"{cell['sketch']}:")].append(mark)
    tallies = Counter((it["sketch"], it["profile"] or "default", it["status"]) for it in tests if it["sketch"])
    for (sketch, profile, status), count in tallies.items():
        marks[sketch][profile].append(_status(status, f" {count} {status.lower()}"))
    columns, rows = sorted({name for row in marks.values() for name in row}), []
    for sketch, row in sorted(marks.items()):
        is_bad = any(mark.get("class") == "bad" for listed in row.values() for mark in listed)
        name, own = " ".join(f"{sketch}:{it}" for it in row), (_node("td", *row.get(it, ())) for it in columns)
        rows.append(_filtered("tr", name, is_bad, _node("th", sketch, scope="row"), *own))
    return _table(["", *columns], rows)


def _sizes(cells: Sequence[Row]) -> list[Element]:
    rows = []
    for cell in (it for it in cells if it["flash"] is not None):
        old, columns = first_comparison(cell), []
        for kind in ("flash", "ram"):
            count, limit, change = cell[kind], cell[f"{kind}_limit"], old.get(f"{kind}_change")
            percent = 100 * (count or 0) / limit if limit else 0
            filled = _node("i", style=f"width:{min(percent, 100):.1f}%")
            bar = _node(
                "span", filled, class_="bar full" if percent >= _NEARLY_FULL else "bar", title=f"{percent:.0f}%"
            )
            columns += [
                _node(
                    "td",
                    "" if count is None else f"{count:,}",
                    _node("small", f" / {limit:,}" if limit else ""),
                    class_="number",
                ),
                _node("td", bar if limit else ""),
                _node(
                    "td", f"{change:+,}" if change else "", class_=f"number {'warn' if (change or 0) > 0 else 'good'}"
                ),
            ]
        grown = ", ".join(f"{it['name']} {it['growth']:+}" for it in old.get("symbols", ()))
        notes = _node(
            "td",
            _status("failed", "; ".join(cell["breaches"])) if cell.get("breaches") else "",
            " ",
            _node("small", grown),
        )
        rows.append(
            _filtered("tr", cell["id"], cell.get("breaches"), _node("th", cell["id"], scope="row"), *columns, notes)
        )
    since = next((f"since {name}" for cell in cells for name in cell.get("against", ())), "")
    return _table(["", "Flash", "", since, "RAM", "", since, ""], rows)


def _diagnostics(cells: Sequence[Row]) -> Iterator[Element]:
    """Each once, with the cells that gave it."""
    failures, warnings = defaultdict(list), defaultdict(list)
    for cell in cells:
        if cell["status"] == "failed":
            failures[cause_of(cell["message"])].append(cell["id"])
        for fields in (it for it in cell["diagnostics"] if it["severity"] == "warning"):
            warnings[Diagnostic(**fields)].append(cell["id"])
    for message, ids in failures.items():
        summary = _node("summary", _status("failed"), f" {abridged(ids)}")
        yield _filtered("details", " ".join((*ids, message)), True, summary, _node("pre", message), open="")
    for warning in own_first(warnings):
        ids = warnings[warning]
        summary = _node(
            "summary", _node("span", str(warning), class_="warn"), _node("small", f" {counted(len(ids), 'cell')}")
        )
        yield _filtered(
            "details",
            " ".join((*ids, str(warning))),
            False,
            summary,
            _node("pre", f"{warning.excerpt}\n\n{', '.join(ids)}"),
        )


def _test(test: Row) -> Element:
    boards, is_bad = ", ".join(test["boards"].values()), _tone(test["status"]) == "bad"
    about = _node("small", f" {test['duration']:.1f} s {boards}")
    parts = [_node("summary", _status(test["status"]), f" {test['nodeid']}", about)]
    parts += (_node("div", _status(it["result"]), f" {it['name']} {it['message']}") for it in test["cases"])
    if words := test["failure"] or test["message"]:
        parts.append(_node("pre", words))
    for label, text in test["serial"].items():
        parts += [_node("small", f"The end of {label}'s output"), _node("pre", text)]
    name = f"{test['nodeid']} {test['sketch']}:{test['profile']} {boards} {test['status']}"
    return _filtered("details", name, is_bad, *parts, open="" if is_bad else None)


def _boards(tests: Sequence[Row]) -> list[Element]:
    """A lane for each board, on which each test's body is a block."""
    ran = [(test, call) for test in tests if test["boards"] and (call := test["phases"].get("call"))]
    start = min((call["start"] for _, call in ran), default=0)
    length = max((call["start"] + call["duration"] - start for _, call in ran), default=0) or 1
    lanes = defaultdict(list)
    for test, call in ran:
        place = f"left:{100 * (call['start'] - start) / length:.2f}%;width:{100 * call['duration'] / length:.2f}%"
        words = f"{test['nodeid']}: {test['status'].lower()}, at {call['start'] - start:.1f} s"
        for board in test["boards"].values():
            lanes[board].append(_node("span", class_=_tone(test["status"]), style=place, title=words))
    rows = [
        _node("tr", _node("th", board, scope="row"), _node("td", _node("div", *blocks, class_="lane")))
        for board, blocks in sorted(lanes.items())
    ]
    return _table(["", f"Over {length:.1f} s. Point at a block for its test."], rows)
