"""Markdown for a job's summary or a pull request. Whatever the user named stays text."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from arduino_tasks.builds.results import cause_of
from arduino_tasks.text import printable, used

MOST_ROWS = 2000  # GitHub drops a summary of more than 1 MiB.
MOST_FAILURES = 50


def text(value: object) -> str:
    """Entities, since a backslash stops neither a mention nor a link."""
    return re.sub(r"[\\`*_\[\]<>|&~$@#!\n]|(?<=:)/|(?<=www)\.", lambda it: f"&#{ord(it[0])};", printable(str(value)))


def code(content: str) -> str:
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", content)), default=0))
    return f"{fence}\n{printable(content)}\n{fence}"


def table(rows: Sequence[Sequence[object]], right: Collection[int] = ()) -> str:
    header, *body = (f"| {' | '.join(map(text, row))} |" for row in rows)
    rule = f"| {' | '.join('--:' if n in right else '---' for n in range(len(rows[0])))} |"
    rest = ["", f"... and {len(body) - MOST_ROWS} more rows."] if len(body) > MOST_ROWS else []
    return "\n".join((header, rule, *body[:MOST_ROWS], *rest))


def build(document: Mapping[str, Any]) -> str:
    cells = sorted(document["cells"], key=lambda cell: cell["status"] != "failed")
    tally = ", ".join(f"{count} {status}" for status, count in Counter(cell["status"] for cell in cells).items())
    rows = [
        (it["id"], it["status"], used(it["flash"], it["flash_limit"]), used(it["ram"], it["ram_limit"])) for it in cells
    ]
    failures = [problem["message"] for problem in document["problems"]]
    failures += (cause_of(cell["message"]) for cell in cells if cell["status"] == "failed")
    notes = list(dict.fromkeys([*document.get("missing", ()), *failures]))[:MOST_FAILURES]
    parts = [f"### Build: {tally or 'no cell'}", *map(code, notes)]
    return "\n\n".join([*parts, table([("Cell", "Status", "Flash", "RAM"), *rows], right=(2, 3))]) + "\n"
