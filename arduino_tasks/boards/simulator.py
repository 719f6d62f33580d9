"""A simulated Uno behind a pseudo-terminal: simavr running the real bootloader, for the real uploader to flash."""

from __future__ import annotations

import contextlib
import hashlib
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path

from arduino_tasks import system
from arduino_tasks.errors import TasksError
from arduino_tasks.files import replacing
from arduino_tasks.processes import ProcessGroup
from arduino_tasks.toolchain.properties import Properties

SCHEME = "sim"
BOOTLOADER = "bootloaders/optiboot/optiboot_atmega328.hex"

_SOURCE = Path(__file__).with_name("uno.c")
_INSTALL = "On Debian or Ubuntu: sudo apt install gcc pkg-config libsimavr-dev libelf-dev"
_BUILD_SECONDS = 120
_UNO = {"build.mcu": "atmega328p", "build.f_cpu": "16000000L", "upload.protocol": "arduino"}


def check_port(port: str) -> None:
    """Fail early if this port cannot be simulated here."""
    if port.removeprefix(f"{SCHEME}://").partition("/")[0] != "uno":
        raise TasksError(f"{port} is not a simulated board. There is only {SCHEME}://uno.")
    program()


def bootloader_for(properties: Properties, fqbn: str) -> Path:
    """The uploader would write any board's firmware to an Uno and report success, so check that this one fits."""
    if any(properties.get(key) != value for key, value in _UNO.items()):
        raise TasksError(f"{SCHEME}://uno cannot run {fqbn}. Choose an Uno's or a Nano's profile with --profile.")
    for key in ("runtime.platform.path", "build.core.platform.path"):
        if (path := Path(properties.get(key), BOOTLOADER)).is_file():
            return path
    raise TasksError(f"{SCHEME}://uno needs {BOOTLOADER}, which the platform of {fqbn} lacks.")


def program() -> Path:
    """The simulator, compiled on first use."""
    if not system.CAN_SIMULATE:
        raise TasksError(f"{SCHEME}://uno runs only on Linux.")
    target = system.cache_folder() / "builds" / "simulator" / _digest(_SOURCE)
    if target.is_file() and (target.parent / f"{_digest(target)}.whole").exists():
        return target
    for tool in ("cc", "pkg-config"):
        if not shutil.which(tool):
            raise TasksError(f"{SCHEME}://uno needs simavr, and `{tool}` to build against it. {_INSTALL}")
    flags = ProcessGroup().run(["pkg-config", "--cflags", "--libs", "simavr"], timeout=_BUILD_SECONDS)
    if flags.returncode:
        raise TasksError(f"{SCHEME}://uno needs simavr, which is not installed. {_INSTALL}")
    with replacing(target) as draft:
        command = ["cc", "-O2", "-o", str(draft), str(_SOURCE), *flags.stdout.split(), "-lelf", "-lutil"]
        if (done := ProcessGroup().run(command, timeout=_BUILD_SECONDS)).returncode:
            raise TasksError(f"Cannot build the simulator: {done.stderr.strip().splitlines()[0]}\n{_INSTALL}")
        (target.parent / f"{_digest(draft)}.whole").touch()
    return target


def _digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()[:12]


@contextlib.contextmanager
def running(bootloader: Path, events: Path | None = None) -> Iterator[str]:
    """Run a board and yield its port. `events` gets a line for each `open`, `close` and `collision`."""
    command = [str(program()), str(bootloader), *([str(events)] if events else [])]
    with ProcessGroup().start(
        command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    ) as board:
        try:
            assert board.stdout
            if not (port := board.stdout.readline().decode().strip()):
                raise TasksError(f"The simulated board did not start with {bootloader}.")
            yield port
        finally:
            board.kill()
