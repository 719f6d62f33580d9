"""What only the project's tests need: a shared lab's programs, and a browser."""

from __future__ import annotations

import os
import subprocess
import sys
import venv

from ci.lab import HOME, debian

PACKAGES = {"ser2net": "/usr/sbin/ser2net", "chromium": "/usr/bin/chromium"}
LABGRID = HOME / "labgrid" / "bin"  # An environment of its own, since its fork of pyserial clashes with pyserial.


def are_installed() -> bool:
    return all(map(os.path.exists, PACKAGES.values())) and (LABGRID / "labgrid-client").exists()


def install() -> None:
    print(f"For the tests, this installs {' and '.join(PACKAGES)} as root, and labgrid in {HOME}.", file=sys.stderr)
    debian.install_packages(PACKAGES)
    venv.create(LABGRID.parent, with_pip=True, symlinks=True, clear=True)
    subprocess.run([LABGRID / "pip", "install", "--quiet", "labgrid==26.0.1"], check=True)
