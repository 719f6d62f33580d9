"""Whose fault a failure is: the build's, the upload's, the board's, the setup's or the test's."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from arduino_tasks.boards.faults import BoardError, BuildError, FirmwareError, UploadError
from arduino_tasks.boards.misses import Disconnected, Silent
from arduino_tasks.errors import TasksError


class MissingBoard(Exception):  # noqa: N818 - it is a skip, unless --strict-boards makes it an error.
    """A test cannot run, because no profile or port was given for one of its boards."""


class NoListedBoard(MissingBoard):
    """None of the boards that the run was given can run a test. A run of only such tests has not passed."""


class NotForThisSketch(Exception):  # noqa: N818 - it is a skip.
    """The sketch lacks the chosen profile, or the project leaves that cell out."""


class CasesFailed(AssertionError):  # noqa: N818 - named as an assertion is.
    """The test's own code passed, and cases on the board did not."""


class ChecksFailed(AssertionError):  # noqa: N818
    """Checks that did not stop the test have failed."""


def root_of(error: BaseException) -> BaseException:
    """The board's fault behind failed checks or cases, if there was one."""
    if isinstance(error, CasesFailed | ChecksFailed) and error.__cause__:
        return error.__cause__
    return error


def blame(error: BaseException) -> str:
    error = root_of(error)
    if isinstance(error, BuildError | FirmwareError):
        return "build"
    if isinstance(error, UploadError):
        return "upload"
    if isinstance(error, BoardError | Disconnected | Silent):
        return "board"
    return "setup" if isinstance(error, TasksError) else "test"


@contextlib.contextmanager
def blaming(label: str) -> Iterator[None]:
    """Note on a board's or an upload's error which of the test's boards it came from."""
    __tracebackhide__ = True
    try:
        yield
    except Exception as error:
        if blame(error) in ("board", "upload"):
            vars(error).setdefault("board_label", label)
        raise
