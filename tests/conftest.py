import os
import signal

import pytest

from ci.lab import session
from tests.harness import Repo, wait_until


@pytest.fixture(scope="session")
def lab(tmp_path_factory):
    """The offline toolchain. Its installs are shared by the tests that do not ask for `own_data`."""
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job would pass on that it ignores Ctrl-C.
    with session.environment(tmp_path_factory.mktemp("lab"), padded=False) as env:
        unwanted = ("TEST_SERIAL_PORT", "PYTEST_", "NOX", "PYTHONDONTWRITEBYTECODE", "PYTHONPATH", "GITHUB_", "CI")
        yield {name: value for name, value in env.items() if not name.startswith(unwanted)} | {"COLUMNS": "200"}


@pytest.fixture
def repo(lab, tmp_path):
    """An empty project with caches, locks and logs of its own. No process may outlive the commands run on it."""
    folders = {"LAB_DIR": "lab", "XDG_CACHE_HOME": "cache", "XDG_RUNTIME_DIR": "run", "TMPDIR": "tmp"}
    for name in folders.values():
        (tmp_path / name).mkdir()
    made = Repo(tmp_path / "project", lab | {variable: str(tmp_path / name) for variable, name in folders.items()})
    made.env["ARDUINO_DIRECTORIES_USER"] = str(tmp_path / "sketchbook")
    yield made
    made.close()
    wait_until(lambda: not made.processes(), 15)


@pytest.fixture
def own_data(repo, tmp_path):
    """Gives `repo` a data folder with nothing installed, which the test may damage."""
    repo.env["ARDUINO_DIRECTORIES_DATA"] = os.fspath(session.first_run_data(tmp_path / "data", padded=False))


@pytest.fixture
def uno(lab, tmp_path):
    """The port of a simulated Uno that is there before and after each command, as a real one is."""
    with session.board(tmp_path / "uno") as port:
        yield port
