"""The order in which tests run."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import pytest

from pytest_arduino_tasks.selection.items import assignment_of, by_upload, upload_of

UNKNOWN_SECONDS = 30.0


def longest_first(tests: Sequence[pytest.Item], seconds: Mapping[str, float]) -> list[pytest.Item]:
    """Tests that share an upload stay together and in order. `seconds` is how long each test took last time."""

    def total(group: list[pytest.Item]) -> float:
        return sum(seconds.get(test.nodeid, UNKNOWN_SECONDS) for test in group)

    ordered = []
    for group in sorted(by_upload(tests).values(), key=total, reverse=True):
        ordered += group
    return ordered


def grouped_by_upload(tests: Sequence[pytest.Item]) -> list[pytest.Item]:
    """Keep a module's tests with one combination together, so that each combination is uploaded once."""
    first_of_upload: dict[object, int] = {}
    places = {}
    for index, test in enumerate(tests):
        first = first_of_upload.setdefault(upload_of(test), index)
        places[test] = first if assignment_of(test) else index
    return sorted(tests, key=places.__getitem__)
