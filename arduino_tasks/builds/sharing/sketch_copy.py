"""Copies a sketch into the build folder exactly as arduino-cli will, so that it can be scanned beforehand.

arduino-cli leaves a copy alone if it has the right content. It would replace any other, and scan that for itself.
"""

from __future__ import annotations

import codecs
import os
import re
from pathlib import Path

from arduino_tasks.project import sources
from arduino_tasks.project.discovery import MAIN_SUFFIXES, entries

_INCLUDES_ARDUINO_H = re.compile(rb'^\s*#\s*include\s*[<"]Arduino\.h[>"]', re.MULTILINE)


def write(main_file: Path, target: Path) -> str:
    """Returns the file into which the .ino files were merged."""
    folder = main_file.parent
    target.mkdir(exist_ok=True)
    tabs = [folder / name for name in entries(folder) if name.endswith(MAIN_SUFFIXES) and not name.startswith(".")]
    tabs = [main_file, *(tab for tab in tabs if tab != main_file and tab.is_file())]
    texts = list(map(_with_line_directive, tabs))
    opening = b"" if _INCLUDES_ARDUINO_H.search(texts[0]) else b"#include <Arduino.h>\n"
    merged = target / f"{main_file.name}.cpp.merged"
    merged.write_bytes(opening + b"".join(text + b"\n" for text in texts))
    for name, path in sources.copied_files(folder):
        (target / name).parent.mkdir(parents=True, exist_ok=True)
        (target / name).write_bytes(_with_line_directive(Path(path)))
    return str(merged)


def _with_line_directive(path: Path) -> bytes:
    quoted = os.fsencode(path).replace(b"\\", b"\\\\").replace(b'"', b'\\"')
    return b'#line 1 "%s"\n%s' % (quoted, path.read_bytes().removeprefix(codecs.BOM_UTF8))
