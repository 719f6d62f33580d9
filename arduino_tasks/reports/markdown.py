"""Markdown for a job summary or a pull request. Names and messages are escaped, so they are shown as plain text."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Sequence

from arduino_tasks.builds.results import cause_of
from arduino_tasks.reports.documents import BuildReport
from arduino_tasks.reports.ledger import Ledger
from arduino_tasks.text import printable, used

MAX_ROWS = 2000  # GitHub drops a summary of more than 1 MiB.
MAX_FAILURES = 50
NO_TEST_RAN = "No test could run here, so the result rests on the build alone."

_SPECIAL = re.compile(r"[\\`*_\[\]<>|&~$@#!\n]|(?<=:)/|(?<=www)\.")


def escaped(text: str) -> str:
    """Escape with entities, since a backslash stops neither a mention nor a link."""
    return _SPECIAL.sub(lambda match: f"&#{ord(match[0])};", printable(text))


def code(content: str) -> str:
    longest_run = max(map(len, re.findall("`+", content)), default=0)
    fence = "`" * max(3, longest_run + 1)
    return f"{fence}\n{printable(content)}\n{fence}"


def table(rows: Sequence[Sequence[str]], right: Collection[int] = ()) -> str:
    """The first row is the header. The columns in `right` are aligned to the right."""
    header, *body = rows
    alignments = ["--:" if column in right else "---" for column in range(len(header))]
    lines = [_row(header), _row(alignments)]
    lines += map(_row, body[:MAX_ROWS])
    if len(body) > MAX_ROWS:
        lines += ["", f"... and {len(body) - MAX_ROWS} more rows."]
    return "\n".join(lines)


def _row(texts: Sequence[str]) -> str:
    return f"| {' | '.join(map(escaped, texts))} |"


def build(report: BuildReport) -> str:
    cells = sorted(report.cells, key=lambda cell: not cell.failed)
    counts = Counter(cell.status for cell in cells)
    tally = ", ".join(f"{count} {status}" for status, count in counts.items())

    failures = list(report.missing or ())
    failures += [problem.message for problem in report.problems]
    failures += [cause_of(cell.message) for cell in cells if cell.failed]
    distinct_failures = list(dict.fromkeys(failures))

    rows = [("Cell", "Status", "Flash", "RAM")]
    for cell in cells:
        rows.append((cell.id, cell.status, used(cell.flash, cell.flash_limit), used(cell.ram, cell.ram_limit)))

    blocks = [f"### Build: {tally or 'no cell'}"]
    blocks += map(code, distinct_failures[:MAX_FAILURES])
    blocks.append(table(rows, right=(2, 3)))
    if report.no_board:
        blocks.append(table([("Not built or tested, for the lack of a sketch.yaml",), *zip(report.no_board)]))
    return "\n\n".join(blocks) + "\n"


def tests(ledger: Ledger) -> str:
    """The tally, what has failed, and every test that was not run."""
    entries = [entry for entry in ledger.entries if entry.kind != "cell"]
    failed = [entry for entry in entries if not entry.is_good]
    not_run = [entry for entry in entries if entry.status == "skipped"]

    blocks = [f"### {ledger.describe('test')}"]
    if ledger.counts("case"):
        blocks[0] += f" with {ledger.describe('case')}"
    if ledger.is_green and ledger.counts("test").keys() <= {"skipped"}:
        blocks.append(NO_TEST_RAN)
    blocks += map(code, ledger.problems[:MAX_FAILURES])
    if failed:
        rows = [(entry.id, entry.message or entry.status) for entry in failed]
        blocks.append(table([("Failed", "Why"), *rows]))
    if not_run:
        rows = [(entry.id, entry.skip_reason or entry.message or entry.status) for entry in not_run]
        blocks.append(table([("Not run", "Why"), *rows]))
    return "\n\n".join(blocks) + "\n"
