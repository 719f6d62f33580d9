"""The functions and variables that grew most between two builds."""

from __future__ import annotations

import re
import shutil
from collections import Counter
from pathlib import Path

from arduino_tasks.processes import ProcessGroup
from arduino_tasks.project.model import Cell
from arduino_tasks.toolchain.properties import Properties

MOST = 5


def grown(before: Cell, after: Cell, properties: Properties) -> list[tuple[str, int]]:
    """Each with its growth in bytes."""
    top = (_sizes(after) - _sizes(before)).most_common(MOST)
    names = _demangled([name for name, _ in top], properties)
    return list(zip(names, (growth for _, growth in top), strict=True))


def _sizes(cell: Cell) -> Counter[str]:
    from elftools.common.exceptions import ELFError
    from elftools.elf.elffile import ELFFile

    sizes = Counter[str]()
    programs = (cell.firmware_folder / f"{cell.sketch.main_file.name}{suffix}" for suffix in (".elf", ".out"))
    if not (program := next(filter(Path.is_file, programs), None)):
        return sizes
    with program.open("rb") as file:
        try:
            for section in ELFFile(file).iter_sections("SHT_SYMTAB"):
                for symbol in section.iter_symbols():  # type: ignore[attr-defined]
                    # The optimiser numbers its copies anew in each build, as in `loop.constprop.3`.
                    sizes[re.sub(r"(?<=\w)\..*", "", symbol.name)] += symbol["st_size"]
        except ELFError:  # A host core's program on macOS or Windows.
            return Counter()
    return sizes


def _demangled(names: list[str], properties: Properties) -> list[str]:
    own = properties.get("compiler.path") + re.sub(r"g?cc$", "c++filt", properties.get("compiler.c.cmd"))
    program = (own.endswith("c++filt") and shutil.which(own)) or shutil.which("c++filt")
    lines = ProcessGroup().run([program, "--", *names], timeout=30).stdout.splitlines() if program and names else []
    return lines if len(lines) == len(names) else names
