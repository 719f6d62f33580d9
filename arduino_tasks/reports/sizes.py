"""The results of `sizes`: one document, and its forms for a terminal, a pull request and Arduino's own action."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from arduino_tasks import text
from arduino_tasks.builds.results import CellResult
from arduino_tasks.project.model import Matrix
from arduino_tasks.project.settings import Budget
from arduino_tasks.reports import documents, markdown
from arduino_tasks.upkeep import sizes
from arduino_tasks.upkeep.sizes import Reference

Document = Mapping[str, Any]

_UNKNOWN = "N/A"
_SIZE_NAMES = {"flash": "flash", "ram": "RAM for global variables"}


def document(
    matrix: Matrix,
    results: Sequence[CellResult],
    level: str,
    references: Sequence[Reference],
    budgets: Sequence[Budget],
) -> dict[str, Any]:
    """A build's report, with more in each cell. Budgets on change count from the first reference."""
    made = documents.build_document(matrix, results)
    for result, cell in zip(results, made["cells"], strict=True):
        cell["against"] = {reference.name: _comparison(result, level, reference) for reference in references}
        own = (it for it in budgets if result.has_firmware and sizes.applies(it, result.cell))
        cell["breaches"] = [
            line for it in own for line in sizes.breaches(result, it, level, next(iter(references), None))
        ]
    return made | {"references": [reference.name for reference in references], "warning_level": level}


def _comparison(result: CellResult, level: str, reference: Reference) -> dict[str, Any]:
    if cause := reference.failures.get(result.cell.id):
        return {"status": "failed", "message": cause}
    if not (change := sizes.change(result, level, reference)):
        return {"status": "absent"}
    return {
        "flash": change.before.flash,
        "ram": change.before.ram,
        "warnings": len(change.before.warnings),
        "flash_change": change.flash,
        "ram_change": change.ram,
        "new_warnings": list(map(str, change.new_warnings or ())),
        "symbols": [{"name": name, "growth": it} for name, it in reference.symbols.get(result.cell.id, ())],
    }


def first_comparison(cell: Document) -> Document:
    return next(iter(cell.get("against", {}).values()), {})


def _warnings(cell: Document) -> int:
    return sum(it["severity"] == "warning" for it in cell["diagnostics"])


def _signed(change: int | None) -> str:
    return "" if change is None else f"{change:+}" if change else "0"


def _rows(report: Document) -> list[list[str]]:
    header = ["cell", "flash", "RAM", "warnings"]
    header += (f"{kind} since {name}" for name in report["references"] for kind in ("flash", "RAM"))
    rows = [header]
    for cell in (it for it in report["cells"] if it["status"] != "skipped"):
        own = [text.used(cell[kind], cell[f"{kind}_limit"]) for kind in _SIZE_NAMES]
        counted = "off" if report["warning_level"] == "none" else str(_warnings(cell))
        row = [cell["id"], *(["failed", "", ""] if cell["status"] == "failed" else [*own, counted])]
        for old in cell["against"].values():
            state = {"failed": "did not build", "absent": "" if cell["status"] == "failed" else "new"}.get(
                old.get("status")
            )
            row += [_signed(old["flash_change"]), _signed(old["ram_change"])] if state is None else [state, ""]
        rows.append(row)
    return rows


def _details(report: Document) -> Iterator[str]:
    for cell in report["cells"]:
        old = first_comparison(cell)
        if cause := old.get("message"):
            yield f"{cell['id']} did not build at {report['references'][0]}: {cause.splitlines()[0]}"
        if grown := ", ".join(f"{it['name']} {it['growth']:+}" for it in old.get("symbols", ())):
            yield f"{cell['id']} grew in: {grown}"
        yield from (f"{cell['id']} has a new warning: {it}" for it in old.get("new_warnings", ()))


def failures(report: Document) -> list[str]:
    lines = [f"FAILED {it['id']}\n{it['message']}" for it in report["cells"] if it["status"] == "failed"]
    lines += dict.fromkeys(f"PROBLEM {it['message']}" for it in report["problems"])
    return lines + [f"OVER BUDGET: {cell['id']} {line}" for cell in report["cells"] for line in cell["breaches"]]


def as_table(report: Document) -> str:
    rows = _rows(report)
    return "\n".join((*text.table(rows, right=range(1, len(rows[0]))), "", *_details(report))).strip()


def as_markdown(report: Document) -> str:
    rows, details = _rows(report), "\n".join(_details(report))
    parts = ["### Sizes", *map(markdown.code, failures(report)), markdown.table(rows, right=range(1, len(rows[0])))]
    return "\n\n".join([*parts, markdown.code(details)] if details else parts)


def as_sketches_report(report: Document, commit: str, commit_url: str) -> dict[str, Any]:
    """What Arduino's `report-size-deltas` action reads. It compares with the first reference."""
    boards, uses = defaultdict(list), Counter((cell["fqbn"], cell["sketch"]) for cell in report["cells"])
    for cell in (it for it in report["cells"] if it["status"] != "skipped"):
        # The action knows a row by its board and name, and two profiles may have one board.
        name = cell["id"] if uses[cell["fqbn"], cell["sketch"]] > 1 else cell["sketch"]
        boards[cell["fqbn"]].append({"name": name} | _sketch_entry(cell))
    entries = []
    for fqbn, sketches in boards.items():
        entry = {"board": fqbn, "sketches": sketches}
        if report["references"]:
            entry["sizes"] = [_board_size([it["sizes"][n] for it in sketches]) for n in range(len(_SIZE_NAMES))]
        entries.append(entry)
    return {"commit_hash": commit, "commit_url": commit_url} | ({"boards": entries} if entries else {})


def _sketch_entry(cell: Document) -> dict[str, Any]:
    old, listed = first_comparison(cell), []
    for kind, name in _SIZE_NAMES.items():
        limit = cell[f"{kind}_limit"]
        values = {"current": cell[kind]} | (
            {"previous": old.get(kind), "delta": old.get(f"{kind}_change")} if old else {}
        )
        listed.append(
            {"name": name, "maximum": limit or _UNKNOWN} | {key: _share(it, limit) for key, it in values.items()}
        )
    counts: dict[str, object] = {"current": _warnings(cell) if cell["status"] != "failed" else _UNKNOWN}
    if old:
        before = old.get("warnings")
        counts |= (
            {"previous": _UNKNOWN, "delta": _UNKNOWN}
            if before is None
            else {"previous": before, "delta": _warnings(cell) - before}
        )
    return {
        "compilation_success": cell["status"] != "failed",
        "sizes": listed,
        "warnings": {key: {"absolute": count} for key, count in counts.items()},
    }


def _share(count: int | None, limit: int | None) -> dict[str, object]:
    relative = round(100 * count / limit, 2) if count is not None and limit else _UNKNOWN
    return {"absolute": _UNKNOWN if count is None else count, "relative": relative}


def _board_size(of_sketches: Sequence[Document]) -> dict[str, Any]:
    delta = {}
    for key in ("absolute", "relative"):
        known = [it["delta"][key] for it in of_sketches if it["delta"][key] != _UNKNOWN]
        delta[key] = {"minimum": min(known, default=_UNKNOWN), "maximum": max(known, default=_UNKNOWN)}
    maximum = next((it["maximum"] for it in of_sketches if it["maximum"] != _UNKNOWN), _UNKNOWN)
    return {"name": of_sketches[0]["name"], "maximum": maximum, "delta": delta}
