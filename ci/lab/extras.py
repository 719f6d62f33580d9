"""What only the project's tests need: a shared lab's programs, a browser, QEMU, gdb, clangd and actionlint."""

from __future__ import annotations

import subprocess
import sys
import venv
from pathlib import Path

from ci.lab import HOME, debian
from ci.wine.python import find_micromamba

PACKAGES = {
    "ser2net": "/usr/sbin/ser2net",
    "chromium": "/usr/bin/chromium",
    "clangd": "/usr/bin/clangd",
    "gdb-avr": "/usr/bin/avr-gdb",
    "qemu-system-misc": "/usr/bin/qemu-system-avr",
}
LABGRID = HOME / "labgrid" / "bin"  # An environment of its own, since its fork of pyserial clashes with pyserial.
CONDA_PROGRAMS = ("actionlint", "shellcheck")  # actionlint hands a workflow's commands to shellcheck.
CONDA = HOME / "conda" / "bin"


def are_installed() -> bool:
    programs = [*map(Path, PACKAGES.values()), LABGRID / "labgrid-client", *(CONDA / name for name in CONDA_PROGRAMS)]
    return all(map(Path.exists, programs))


def install() -> None:
    print(f"For the tests, this installs {', '.join(PACKAGES)} as root, and the rest in {HOME}.", file=sys.stderr)
    debian.install_packages(PACKAGES)
    venv.create(LABGRID.parent, with_pip=True, symlinks=True, clear=True)
    subprocess.run([LABGRID / "pip", "install", "--quiet", "labgrid==26.0.1"], check=True)
    folders = (f"--root-prefix={HOME / 'mamba'}", f"--prefix={CONDA.parent}")
    source = ("--override-channels", "--channel=conda-forge")
    subprocess.run([find_micromamba(), "create", "--yes", "--quiet", *folders, *source, *CONDA_PROGRAMS], check=True)
