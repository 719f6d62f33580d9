#!python -IS
"""Stands in for MinGW's g++. An object is its source's text with the headers put in.

Like the real one, it joins paths with a forward slash, and prints them in the ANSI code page with CRLF.
"""

import argparse
import os
import re
import sys
from pathlib import Path


class CompileError(Exception):
    pass


def parse_arguments():
    parser = argparse.ArgumentParser(allow_abbrev=False)
    parser.add_argument("source")
    parser.add_argument("-I", action="append", default=[])
    parser.add_argument("-D", action="append", default=[])
    for option in ("-o", "-x", "-MF"):
        parser.add_argument(option)
    for switch in ("-c", "-w", "-v", "-E", "-CC", "-H", "-MD", "-MMD"):
        parser.add_argument(switch, action="store_true")
    return parser.parse_args()


def find_header(name, folders):
    candidates = [name] if os.path.isabs(name) else [f"{folder}/{name}" for folder in folders]
    return next(filter(os.path.isfile, candidates), None)


def preprocess(path, options, read):
    """Yield the lines of a file and of its headers, and add each file to `read`."""
    read.append(path)
    shown = path
    number = 0
    for line in Path(path).read_text(encoding="utf-8").splitlines():
        number += 1
        if directive := re.fullmatch(r'#line 1 "(.*)"', line):
            shown = directive[1].replace("\\\\", "\\")
            number = 0
        elif directive := re.match(r'\s*#\s*include\s*[<"](.*)[>"]', line):
            header = find_header(directive[1], [os.path.dirname(path), *options.I])
            if not header:
                raise CompileError(f"{shown}:{number}:1: fatal error: {directive[1]}: No such file or directory")
            if options.H:
                print(f". {header}", file=sys.stderr)
            yield from preprocess(header, options, read)
        else:
            yield line


def main():
    options = parse_arguments()
    if options.v:  # It has no include path of its own to show.
        return
    if not options.E and options.o != os.devnull:
        with open(Path(os.environ["LAB_DIR"], "compiler.log"), "a", encoding="ascii", errors="backslashreplace") as log:
            print("compile", options.source, "-o", options.o, file=log)
    read = []
    try:
        lines = [*options.D, *preprocess(options.source, options, read)]
    except CompileError as error:
        sys.exit(str(error))
    Path(options.o).write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
    if options.MF:
        escaped = (path.replace(" ", "\\ ") for path in read)
        Path(options.MF).write_text(" \\\n ".join(["object:", *escaped]) + "\n", encoding="locale")


if __name__ == "__main__":
    main()
