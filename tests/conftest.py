import contextlib
import os
import shutil
import signal
import sys
from pathlib import Path

import pytest

from arduino_tasks.files import remove
from ci.lab import session
from tests.fork_server import ForkServer
from tests.harness import Repo, profiles, wait_until

# The tests in these folders start with an empty cache, unless they ask for `warm`. The others do only if marked `cold`.
COLD = ("builds", "faults", "portable", "project")


def without_our_runs_variables(env):
    unwanted = ("TEST_SERIAL_PORT", "PYTEST_", "NOX", "PYTHONDONTWRITEBYTECODE", "PYTHONPATH", "GITHUB_", "CI")
    return {name: value for name, value in env.items() if not name.startswith(unwanted)}


@pytest.fixture(scope="session")
def lab(tmp_path_factory):
    """The offline toolchain. Its installs are shared by the tests that do not ask for `own_data`."""
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job would pass on that it ignores Ctrl-C.
    with session.environment(tmp_path_factory.mktemp("lab"), padded=False) as env:
        yield without_our_runs_variables(env) | {"COLUMNS": "200"}


@pytest.fixture(scope="session")
def fork_server(tmp_path_factory):
    """Makes `Repo.run` quick. With NO_FORKS set, and on systems where a fork is not safe, each command starts anew."""
    with contextlib.ExitStack() as stack:
        if sys.platform == "linux" and not os.environ.get("NO_FORKS"):
            Repo.fork_server = ForkServer(without_our_runs_variables(os.environ), tmp_path_factory.mktemp("empty"))
            stack.callback(Repo.fork_server.close)
        yield


@contextlib.contextmanager
def new_repo(lab, folder):
    names = {"LAB_DIR": "lab", "XDG_CACHE_HOME": "cache", "XDG_RUNTIME_DIR": "run", "TMPDIR": "tmp"}
    for name in names.values():
        (folder / name).mkdir()
    made = Repo(folder / "project", lab | {variable: str(folder / name) for variable, name in names.items()})
    yield made
    made.close()
    if sketchbook := lab.get("ARDUINO_DIRECTORIES_USER"):  # The portable tests have none.
        remove(Path(sketchbook))
    wait_until(lambda: not made.processes(), 15)


@pytest.fixture(scope="session")
def used_cache(lab, fork_server, tmp_path_factory):
    """The cache of a machine that has built some other sketch for the usual boards, and simulated one."""
    with new_repo(lab, tmp_path_factory.mktemp("used")) as other:
        other.sketch("Other", yaml=profiles("host", "monitored", "esp", "uno"))
        other.build()
        other.run(sys.executable, "-c", "from arduino_tasks.boards import simulator; simulator.program()")
    return other.cache / "builds"


@pytest.fixture
def warm():
    """Gives `repo` the used cache, in a folder whose tests start cold. The marker `cold` and `own_data` outrank it."""


def starts_cold(request):
    if request.node.get_closest_marker("cold") or "own_data" in request.fixturenames:
        return True
    return request.path.parent.name in COLD and "warm" not in request.fixturenames


@pytest.fixture
def repo(request, lab, fork_server, tmp_path):
    """An empty project with caches, locks and logs of its own. No process may outlive the commands run on it."""
    start = None if starts_cold(request) else request.getfixturevalue("used_cache")
    with new_repo(lab, tmp_path) as made:
        if start:
            shutil.copytree(start, made.cache / "builds", symlinks=True)
        yield made


@pytest.fixture
def own_data(repo, tmp_path):
    """Gives `repo` a data folder with nothing installed, which the test may damage."""
    repo.env["ARDUINO_DIRECTORIES_DATA"] = os.fspath(session.first_run_data(tmp_path / "data", padded=False))


@pytest.fixture
def uno(lab, tmp_path):
    """The port of a simulated Uno that is there before and after each command, as a real one is."""
    with session.board(tmp_path / "uno") as port:
        yield port
