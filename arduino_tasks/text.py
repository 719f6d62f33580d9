"""Text for people: tables, sizes, and other programs' output made harmless."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence

# All that a terminal would obey or XML would refuse, which leaves tab and newline.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


def printable(text: str | bytes) -> str:
    if isinstance(text, bytes):
        text = text.decode(errors="backslashreplace")
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text.replace("\r\n", "\n"))


def table(rows: Sequence[Sequence[str]], right: Collection[int] = ()) -> list[str]:
    """The lines of a table. The columns in `right` are aligned to the right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [
        "  ".join(text.rjust(widths[n]) if n in right else text.ljust(widths[n]) for n, text in enumerate(row)).rstrip()
        for row in rows
    ]


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 'es' if noun.endswith(('ch', 'x')) else 's'}"


def size(count: float) -> str:
    for unit in ("B", "kB", "MB"):
        if count < 1000:
            return f"{count:.{0 if unit == 'B' else 1}f} {unit}"
        count /= 1000
    return f"{count:.1f} GB"


def used(count: int | None, limit: int | None) -> str:
    if count is None:
        return ""
    return f"{count} {f'({100 * count // limit}%)':>5}" if limit else str(count)
