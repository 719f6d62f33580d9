"""Writes a run's time line: as JSON or SQLite, and as a page of plots that needs no script."""

from __future__ import annotations

import contextlib
import html
import sqlite3
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from arduino_tasks.files import replacing, write_json, write_text
from arduino_tasks.text import printable

SCHEMA_VERSION = 1
TABLES = {
    "tests": ("test", "start", "end", "outcome"),
    "events": ("time", "test", "name"),
    "samples": ("time", "test", "source", "name", "value"),
}

Rows = dict[str, list[dict[str, Any]]]

_LEFT, _WIDTH, _HEIGHT = 80, 900, 120
_STYLE = """body{font:14px system-ui,sans-serif;margin:2em auto;max-width:1040px;color:#222}
h2{font-size:1em;margin:1.2em 0 0}
svg{width:100%;font-size:11px}.passed{fill:#2e9d57}.failed{fill:#d33}.skipped{fill:#aaa}.band{opacity:.12}
.event{stroke:#c80;stroke-dasharray:3}.frame{fill:none;stroke:#ccc}polyline{fill:none;stroke:#1565c0}circle{fill:#1565c0}"""


def write(path: Path, rows: Rows) -> Path:
    """Returns the page, which lies beside `path`."""
    rows = {name: sorted(rows[name], key=lambda row: row.get("time") or row["start"]) for name in TABLES}
    if path.suffix == ".db":
        with replacing(path) as draft, contextlib.closing(sqlite3.connect(draft)) as database, database:
            database.execute(f"PRAGMA user_version = {SCHEMA_VERSION}")
            for name, columns in TABLES.items():
                database.execute(f"CREATE TABLE {name} ({', '.join(f'[{it}]' for it in columns)})")
                database.executemany(f"INSERT INTO {name} VALUES (:{', :'.join(columns)})", rows[name])
    else:
        write_json(path, {"schema_version": SCHEMA_VERSION, **rows})
    write_text(
        page := path.with_name(f"{path.stem}{'.page' if path.suffix == '.html' else ''}.html"), _Page(rows).render()
    )
    return page


def _text(value: object) -> str:
    return html.escape(printable(str(value)))


class _Page:
    def __init__(self, rows: Rows) -> None:
        self._rows = rows
        times = [row[key] for table in rows.values() for row in table for key in ("time", "start", "end") if key in row]
        self._start = min(times, default=0.0)
        self._length = max(max(times, default=0.0) - self._start, 0.001)

    def render(self) -> str:
        series = defaultdict(list)
        for sample in self._rows["samples"]:
            series[sample["source"] == "host", sample["source"], sample["name"]].append(
                (sample["time"], sample["value"])
            )
        parts = ["<h2>Tests and events</h2>", self._frame(24, self._spans(24, ""))]
        for (_, source, name), points in sorted(series.items()):
            parts += [f"<h2>{_text(source)}: {_text(name)}</h2>", self._frame(_HEIGHT, self._plot(points))]
        head = f'<!doctype html><html lang="en"><meta charset="utf-8"><title>Time line</title><style>{_STYLE}</style>'
        return "\n".join(
            (head, "<h1>Time line</h1><p>Point at a test or an event for its name.</p>", *parts, "</html>")
        )

    def _x(self, when: float) -> float:
        return round(_LEFT + (when - self._start) / self._length * _WIDTH, 1)

    def _spans(self, height: int, style: str) -> str:
        return "".join(
            f'<rect class="{_text(it["outcome"])} {style}" x="{self._x(it["start"])}" height="{height}" '
            f'width="{max(1, self._x(it["end"]) - self._x(it["start"])):.1f}">'
            f"<title>{_text(it['test'])}: {_text(it['outcome'])}</title></rect>"
            for it in self._rows["tests"]
        )

    def _frame(self, height: int, content: str) -> str:
        events = "".join(
            f'<path class="event" stroke-width="2" d="M{self._x(it["time"])} 0v{height}">'
            f"<title>{_text(it['name'])}</title></path>"
            for it in self._rows["events"]
        )
        ticks = "".join(
            f'<text x="{_LEFT + n * _WIDTH // 5}" y="{height + 14}" text-anchor="middle">'
            f"{n * self._length / 5:.1f} s</text>"
            for n in range(6)
        )
        frame = f'<rect class="frame" x="{_LEFT}" width="{_WIDTH}" height="{height}"/>'
        return f'<svg viewBox="0 -6 {_LEFT + _WIDTH + 40} {height + 26}">{content}{events}{frame}{ticks}</svg>'

    def _plot(self, points: Sequence[tuple[float, float]]) -> str:
        low, high = min(value for _, value in points), max(value for _, value in points)
        # The lowest and the highest in each column of pixels, so that no spike is lost however long the run.
        columns = defaultdict(list)
        for when, value in points:
            share = (value - low) / (high - low) if high > low else 0.5
            columns[round(self._x(when))].append(round(_HEIGHT - 4 - share * (_HEIGHT - 8), 1))
        drawn = [(x, y) for x, ys in columns.items() for y in dict.fromkeys((min(ys), max(ys)))]
        dots = "".join(f'<circle cx="{x}" cy="{y}" r="2"/>' for x, y in drawn) if len(drawn) < 200 else ""
        labels = "".join(
            f'<text x="{_LEFT - 6}" y="{y}" text-anchor="end">{value:g}</text>'
            for y, value in ((8, high), (_HEIGHT, low))
        )
        line = " ".join(f"{x},{y}" for x, y in drawn)
        return f'{self._spans(_HEIGHT, "band")}<polyline points="{line}"/>{dots}{labels}'
