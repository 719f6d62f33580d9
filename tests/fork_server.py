"""Runs `python -m nox` or `python -m pytest` in a fork of a process that has done the imports.

Imports are most of what a short command costs. A fork skips them, and still has an environment, a working folder,
standard streams, module state and an exit status of its own.

Run as a script, this file is the server.
"""

import atexit
import contextlib
import gc
import importlib
import io
import os
import pkgutil
import runpy
import signal
import subprocess
import sys
import tempfile
import time
import uuid
from dataclasses import dataclass
from multiprocessing.connection import Connection, Pipe

MODULES = ("nox", "pytest", "arduino_tasks")
OUR_PACKAGES = ("arduino_tasks", "pytest_arduino_tasks")
# What the commands import only when they need it.
LATE_IMPORTS = (
    "dbm.dumb",
    "dotenv.parser",
    "elftools.elf.elffile",
    "encodings.idna",
    "filelock:ReadWriteLock",
    "multiprocessing.synchronize",
    "nox:main",
    "nox.virtualenv:HAS_UV",
    "psutil",
    "serial.tools.list_ports",
    "tomli_w",
)

_MARK = "LAB_FORK_SERVER"


def _start_up_variables(env):
    """Python reads these as it starts, so a fork cannot have other values than its server."""
    return {name: value for name, value in env.items() if name.startswith(("PYTHON", "LANG", "LC_"))}


class ForkServer:
    """Runs one command at a time."""

    def __init__(self, env, folder):
        self._env = env | {_MARK: uuid.uuid4().hex}
        self._connection, theirs = Pipe()
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", __file__, str(theirs.fileno())],
                cwd=folder,
                env=self._env,
                stdin=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                start_new_session=True,
            )

    def can_run(self, command, env):
        is_known = command[:2] == (sys.executable, "-m") and command[2] in MODULES
        return is_known and _start_up_variables(env) == _start_up_variables(self._env)

    def start(self, command, cwd, env, stdout, stderr):
        self._connection.send((command[2:], cwd, env, stdout, stderr))
        return Fork(command, self._connection.recv(), self._connection)

    def has_forked(self, process):
        """The system shows the server's environment for a fork, and for each fork of that."""
        return process.pid != self._process.pid and process.environ().get(_MARK) == self._env[_MARK]

    def close(self):
        self._connection.close()
        self._process.wait()


@dataclass
class Fork:
    """As much of `subprocess.Popen` as the harness uses."""

    args: list[str]
    pid: int
    connection: Connection
    returncode: int | None = None

    def wait(self, timeout=None):
        if self.returncode is None:
            if not self.connection.poll(timeout):
                raise subprocess.TimeoutExpired(self.args, timeout)
            self.returncode = self.connection.recv()
        return self.returncode

    def kill(self):
        if self.returncode is None and not self.connection.poll():
            os.kill(self.pid, signal.SIGKILL)


def _preload():
    import pytest

    class Importer:
        """pytest warns of a plugin that was not imported through its own import hook."""

        def pytest_configure(self):
            for package in OUR_PACKAGES:
                for module in pkgutil.walk_packages(importlib.import_module(package).__path__, f"{package}."):
                    if not module.name.endswith(".__main__"):
                        importlib.import_module(module.name)

    with contextlib.redirect_stdout(io.StringIO()):
        status = pytest.main(["--collect-only", "--capture=no", "-p", "no:cacheprovider"], plugins=[Importer()])
    assert status == pytest.ExitCode.NO_TESTS_COLLECTED
    for name in LATE_IMPORTS:
        pkgutil.resolve_name(name)
    gc.collect()
    gc.freeze()  # Otherwise each collection in a fork would visit, and so copy, all that was imported.


def _serve(connection):
    """Returns a request in each fork, and None in the server when there are no more."""
    with connection, contextlib.suppress(EOFError, ConnectionError):
        while True:
            request = connection.recv()
            pid = os.fork()
            if pid == 0:
                return request
            connection.send(pid)
            _, status = os.waitpid(pid, 0)
            connection.send(os.waitstatus_to_exitcode(status))
    return None


def _renew_import_time_state():
    """These are all the values that differ between two imports of the same modules."""
    from arduino_tasks import processes

    tempfile.tempdir = None
    assert processes._MARK.startswith(processes._MARK_PREFIX)
    processes._MARK = f"{processes._MARK_PREFIX}{uuid.uuid4().hex.upper()}"
    for name, module in sys.modules.items():
        if name.startswith(OUR_PACKAGES) and "LOADED_AT" in vars(module):
            module.LOADED_AT = time.time()


def _run(arguments, cwd, env, stdout, stderr):
    """Do what `python -m` does, and return the exit status."""
    os.setsid()
    for stream, path in ((sys.stdout, stdout), (sys.stderr, stderr)):
        with open(path, "wb") as file:
            os.dup2(file.fileno(), stream.fileno())
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    sys.path.insert(0, os.getcwd())
    sys.argv = arguments
    _renew_import_time_state()
    try:
        runpy.run_module(arguments[0], run_name="__main__", alter_sys=True)
    except SystemExit as error:
        if isinstance(error.code, str):
            print(error.code, file=sys.stderr)
            return 1
        return error.code or 0
    return 0


def main():
    status = 1

    @atexit.register  # The first to be registered is the last to run.
    def leave_without_unloading_modules():
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(status)

    _preload()
    if request := _serve(Connection(int(sys.argv[1]))):
        status = _run(*request)


if __name__ == "__main__":
    main()
