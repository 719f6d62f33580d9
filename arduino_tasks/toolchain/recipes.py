"""Turns a board's recipes into the very commands that arduino-cli makes of them."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping, Sequence

from arduino_tasks.toolchain.properties import Properties

# These stay in a command until it is run for one file.
SOURCE = "{source_file}"
OBJECT = "{object_file}"

SOURCE_SUFFIXES = (".c", ".cpp", ".cxx", ".cc", ".S")
# Beyond this length arduino-cli runs a command in the build folder, with relative paths.
LONG_COMMAND = 30_000

_UNEXPANDED = re.compile(r"\{(?!source_file\}).+?\}")


def split(command: str) -> list[str]:
    """A quote opens only at the start of a word and closes only at the end of one. Nothing can be escaped."""
    words = []
    quote = ""
    quoted: list[str] = []
    for piece in command.split(" "):
        if not quote and piece[:1] in ("'", '"'):
            quote = piece[0]
            quoted = []
            piece = piece[1:]
        if not quote:
            words.append(piece)
        elif piece.endswith(quote):
            words.append(" ".join([*quoted, piece[:-1]]))
            quote = ""
        else:
            quoted.append(piece)
    return [word for word in words if word.strip()]


def compile_command(
    properties: Properties, values: Mapping[str, str], suffix: str, folders: Sequence[str]
) -> list[str]:
    """The command that compiles a file with this suffix. `values` are the properties that this one build sets."""
    key = f"recipe{suffix}.o.pattern"
    if key not in properties.values and suffix in (".cxx", ".cc"):
        key = "recipe.cpp.o.pattern"
    return split(properties.expand(properties.values.get(key, ""), {**values, "includes": _includes(folders)}))


def scan_command(properties: Properties, values: Mapping[str, str], folders: Sequence[str]) -> list[str]:
    """The command with which library discovery looks for a missing header, less the options for its list of files."""
    values = {
        "preproc.macros.flags": properties.values.get("preproc.macros.flags", "-w -x c++ -E -CC"),
        **values,
        "build.library_discovery_phase": "1",
        "preprocessed_file_path": os.devnull,
        "includes": _includes(folders),
    }
    words = split(_UNEXPANDED.sub("", properties.expand(scan_pattern(properties), values)))
    return [word for word in words if word != "-MMD"]


def scan_pattern(properties: Properties) -> str:
    """The platform's recipe for the preprocessor, or else the one that arduino-cli makes of its recipe for C++."""
    if pattern := properties.values.get("recipe.preproc.macros"):
        return pattern
    pattern = properties.values.get("recipe.cpp.o.pattern", "")
    pattern = pattern.replace("{compiler.cpp.flags}", "{compiler.cpp.flags} {preproc.macros.flags}", 1)
    return pattern.replace(OBJECT, "{preprocessed_file_path}", 1)


def for_file(command: Sequence[str], source: str, target: str) -> list[str]:
    return [word.replace(SOURCE, source).replace(OBJECT, target) if "{" in word else word for word in command]


def _includes(folders: Sequence[str]) -> str:
    return " ".join(f'"-I{folder}"' for folder in folders)
