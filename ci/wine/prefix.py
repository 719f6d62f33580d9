"""Makes Wine's prefix, and runs Windows programs in it."""

from __future__ import annotations

import contextlib
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from ci.lab.debian import install_packages
from ci.wine import HOME, PREFIX

# Without the preloader, about one start in 2,500 fails: the heap is put where Windows has its shared data.
_PACKAGES = ("wine", "wine64", "wine64-preloader")
_DEBIANS_LOADER = Path("/usr/lib/wine/wine64")
# Wine has no `subst`. But of two letters for one disk it resolves the later to the earlier, as after `subst S: D:\`.
_SECOND_DISK = PREFIX / "drive_d"
_SECOND_DISK_LETTERS = ("d:", "s:")
_PASSED_ON = ("PATH", "HOME", "USER", "TERM", "SEEDS")
_TURNED_OFF = (
    "mscoree",  # It offers to download .NET.
    "mshtml",  # It offers to download a browser.
    "winemenubuilder.exe",  # It writes to the desktop's menus.
    "winedbg.exe",  # It waits for a person after a crash.
    "mountmgr.sys",  # It adds this machine's disks and serial ports, and triples the time of each `stat`.
)
_VARIABLES = {
    "WINEPREFIX": str(PREFIX),
    "WINEDEBUG": "-all",
    "WINEDLLOVERRIDES": f"{','.join(_TURNED_OFF)}=",
    "LC_ALL": "C.UTF-8",  # Any name can be stored, and the ANSI code page is 1252.
}


def install_wine() -> None:
    lacks_preloader = _DEBIANS_LOADER.exists() and not Path(f"{_DEBIANS_LOADER}-preloader").exists()
    if shutil.which("wine") and not lacks_preloader:
        return
    if not Path("/etc/debian_version").exists():
        sys.exit("wine is not on PATH. Install it, or run this on Debian, where it is installed for you.")
    print(f"As root, this installs the packages {', '.join(_PACKAGES)}. All else goes to {HOME}.", file=sys.stderr)
    install_packages(_PACKAGES)


def create() -> None:
    """The first program that runs in a prefix fills it."""
    PREFIX.mkdir(parents=True)
    if run("winecfg", "-v", "win10"):
        sys.exit(f"Wine could not set up {PREFIX}.")
    _SECOND_DISK.mkdir()
    for letter in _SECOND_DISK_LETTERS:
        (PREFIX / "dosdevices" / letter).symlink_to(_SECOND_DISK)


def run(*command: str | Path, cwd: Path | None = None) -> int:
    """Run a Windows program, and return its exit status. Python refuses a Unix file as a stream, so all are pipes."""
    pipe = subprocess.PIPE
    with subprocess.Popen(
        ["wine", *command], cwd=cwd, env=_environment(), stdin=pipe, stdout=pipe, stderr=subprocess.STDOUT
    ) as process:
        assert process.stdout
        while output := os.read(process.stdout.fileno(), 4096):
            sys.stdout.buffer.write(output)
            sys.stdout.buffer.flush()
    return process.returncode


@contextlib.contextmanager
def ending_programs() -> Iterator[None]:
    """Afterwards, end all that still runs in our prefix. Other prefixes have servers of their own."""
    try:
        yield
    finally:
        subprocess.run(["wineserver", "--kill"], env=_environment(), check=False)


def _environment() -> dict[str, str]:
    """Windows programs inherit all of it, and would misread this machine's paths."""
    return {name: os.environ[name] for name in _PASSED_ON if name in os.environ} | _VARIABLES
