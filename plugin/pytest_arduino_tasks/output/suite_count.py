"""How many suites of Unity's a sketch runs, as far as its source shows."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass

COMMENT = re.compile(rb"//[^\n]*|/\*.*?\*/", re.DOTALL)

_BEGIN = re.compile(rb"\bUNITY_BEGIN\s*\(\s*\)\s*;")
_BRANCH = re.compile(rb"[{}#]|\b(?:if|else|case|default|return|break|continue|goto|while|for)\b")
_OTHER_BUILD = re.compile(rb"#\s*el(?:se|if)")


@dataclass(frozen=True)
class SuiteCount:
    count: int = 0
    is_certain: bool = False  # Nothing but a hang or a restart can keep a later suite from following the first.


def count_suites(sources: Iterable[bytes]) -> SuiteCount:
    count = 0
    files = 0
    has_branches = False
    for source in sources:
        parts = _BEGIN.split(COMMENT.sub(b"", source))
        if len(parts) == 1:
            continue
        between = parts[1:-1]
        count += 1 + sum(not _OTHER_BUILD.search(code) for code in between)
        files += 1
        has_branches |= any(map(_BRANCH.search, between))
    return SuiteCount(count, is_certain=files == 1 and not has_branches)
