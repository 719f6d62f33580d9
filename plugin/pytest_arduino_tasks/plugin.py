"""The entry point: declares the flags and registers the parts."""

from __future__ import annotations

import contextlib
import importlib.metadata
import os
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import Any

import pytest

from arduino_tasks.errors import TasksError, describe, did_you_mean
from arduino_tasks.files import relative_name
from arduino_tasks.project.discovery import find_sketches
from arduino_tasks.state.hw_request import Request
from pytest_arduino_tasks import embedded, fixtures, hooks, listings, options
from pytest_arduino_tasks.board_list import workers_for
from pytest_arduino_tasks.choosing import requirements, sketch_tests
from pytest_arduino_tasks.choosing.collection import Collection
from pytest_arduino_tasks.folders import Folders
from pytest_arduino_tasks.helpers import fixtures as helper_fixtures
from pytest_arduino_tasks.helpers.monitor import Monitoring
from pytest_arduino_tasks.pool import ci_needs
from pytest_arduino_tasks.pool.dispatch import Dispatch
from pytest_arduino_tasks.reporting.recorder import Recorder
from pytest_arduino_tasks.reporting.verdicts import Verdicts
from pytest_arduino_tasks.run import RUN, Run, find_project
from pytest_arduino_tasks.stability import Stability

REPLACED_MODULE = "pytest_embedded_arduino_cli"
MARKERS = (
    "arduino_skip_if(predicate, reason): skip if predicate(item, combination) is true",
    "needs(*tags): what the test's board must have",
    "retry(n): run the test up to n times more if it fails, and call it flaky if it then passes",
)


@contextlib.contextmanager
def _usage_errors() -> Iterator[None]:
    try:
        yield
    except (TasksError, OSError) as error:
        raise pytest.UsageError(describe(error)) from None


def pytest_addhooks(pluginmanager: pytest.PytestPluginManager) -> None:
    pluginmanager.add_hookspecs(hooks)


def pytest_addoption(parser: pytest.Parser, pluginmanager: pytest.PytestPluginManager) -> None:
    for plugin in importlib.metadata.entry_points(group="pytest11"):
        if plugin.module.partition(".")[0] == REPLACED_MODULE and not pluginmanager.is_blocked(plugin.name):
            raise pytest.UsageError(
                "arduino-tasks replaces pytest-embedded-arduino-cli. Run: pip uninstall pytest-embedded-arduino-cli"
            )
    options.declare(parser)


@pytest.hookimpl(wrapper=True)
def pytest_load_initial_conftests(
    early_config: pytest.Config, parser: pytest.Parser, args: list[str]
) -> Generator[None]:
    request = Request.read(early_config.known_args_namespace.arduino_request)
    _before_conftests(early_config, request, args)
    yield
    known = [*request.known_flags, *options.FLAGS, "--port", "--flash-port", "--baud", "--junitxml"]
    for word in parser.parse_known_and_unknown_args(args)[1] if request.root else ():
        if (flag := word.partition("=")[0]).startswith("--") and (hint := did_you_mean(flag, known)).endswith("?"):
            raise pytest.UsageError(f"Unknown flag {flag}.{hint}")


def _before_conftests(early_config: pytest.Config, request: Request, args: list[str]) -> None:
    """They may read the environment as they are imported."""
    known, rootdir = early_config.known_args_namespace, early_config.rootpath
    with _usage_errors():
        places = [it / name for it in (rootdir, *rootdir.parents) for name in (".", "tests", "test")]
        if request.root or (any(os.path.isfile(it / ".env") for it in places) and any(find_sketches(rootdir))):
            dotenv = find_project(request.root, rootdir).dotenv_files(rootdir.resolve())
            for name, value in dotenv.environment_for(Path(request.test_root or rootdir).resolve()).items():
                os.environ.setdefault(name, value)
        if request.root and not any(os.path.exists(it.partition("::")[0]) for it in known.file_or_dir):
            # `hw` stays in the user's folder, for the sake of paths in flags. pytest would collect from there.
            test_root = Path(str(request.test_root))
            listed = [it for pattern in early_config.getini("testpaths") for it in sorted(rootdir.glob(pattern))]
            # Relative, since pytest refuses a path with `[`, which the checkout's own may have.
            paths = [relative_name(it, ".") for it in (listed if listed and test_root == rootdir else [test_root])]
            args += paths
            known.file_or_dir += paths


@pytest.hookimpl(wrapper=True)
def pytest_cmdline_main(config: pytest.Config) -> Generator[None, object, object]:
    if hasattr(config.option, "numprocesses") and not hasattr(config, "workerinput"):
        if listings.wanted(config):
            config.option.numprocesses = 0  # There is nothing to hand to workers.
        elif config.option.numprocesses is None:
            with _usage_errors():
                config.option.numprocesses = workers_for(config)
    return (yield)


@pytest.hookimpl(tryfirst=True)
def pytest_configure(config: pytest.Config) -> None:
    for marker in MARKERS:
        config.addinivalue_line("markers", marker)
    if not hasattr(config.option, "embedded_services"):  # pytest-embedded is switched off, and we with it.
        return
    with _usage_errors():
        run = config.stash[RUN] = Run(config)
        collection = Collection(run)
        parts: dict[str, Any] = {
            "collection": collection,
            "folders": Folders(run),
            "verdicts": Verdicts(run),
            "requirements": requirements,
            "sketch-tests": sketch_tests,
            "stability": Stability(run),
            "monitoring": Monitoring(run),
            "fixtures": fixtures,
            "helper-fixtures": helper_fixtures,
            "embedded": embedded,
        }
    if run.pool:
        parts["dispatch"] = Dispatch(run, run.pool.health)
    if run.options.request.needs_file:
        parts["ci-needs"] = ci_needs
    if listings.wanted(config):
        parts["listings"] = listings.Listings(run)
    if hasattr(config, "workerinput"):
        config.option.xmlpath = None  # Only the controller writes it, yet pytest-embedded would open it here too.
    else:
        parts["recorder"] = Recorder(run, collection.choices)
    # Registered now, their fixtures outrank pytest-embedded's, whichever of the two plugins was loaded first.
    for name, part in parts.items():
        config.pluginmanager.register(part, f"arduino-tasks-{name}")
    config.add_cleanup(run.close)
