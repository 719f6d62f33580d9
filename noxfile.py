"""This repository's tasks. Run them through `ci/nox`."""

import sys

import nox

from arduino_tasks.sessions import *  # noqa: F403


def _run(session: nox.Session, module: str, *arguments: str) -> None:
    session.run(sys.executable, "-m", module, *arguments)


@nox.session(python=False, default=False)
def tests(session: nox.Session) -> None:
    """Run the project's tests, always with the offline toolchain. Arguments go to pytest."""
    _run(session, "ci.lab", "setup")
    # Many tests wait for a simulated board, so there are more workers than cores.
    _run(session, "pytest", *(session.posargs or ["--numprocesses=4", "--dist=worksteal"]))


@nox.session(python=False, default=False)
def lint(session: nox.Session) -> None:
    """Check style, types on all three systems, and the direction of imports."""
    _run(session, "ruff", "check", ".", "ci/nox")
    _run(session, "ruff", "format", "--check", ".", "ci/nox")
    _run(session, "mypy")
    for platform in ("darwin", "win32"):
        _run(session, "mypy", "--platform", platform, "arduino_tasks", "plugin/pytest_arduino_tasks")
    session.run(sys.executable, "-c", "from importlinter.cli import lint_imports_command as main; main()")


@nox.session(python=False, default=False)
def bench(session: nox.Session) -> None:
    """Measure against what people use today, side by side."""
    _run(session, "ci.bench", *session.posargs)
