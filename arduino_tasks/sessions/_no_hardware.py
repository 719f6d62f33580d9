"""The end of `hw --no-hardware`, which is the one run that may pass although no test ran."""

from __future__ import annotations

from collections import defaultdict

from arduino_tasks.errors import abridged
from arduino_tasks.reports import console, github, markdown
from arduino_tasks.reports.ledger import Ledger
from arduino_tasks.sessions._invocation import Invocation

_SELECTING = ("-k", "-m", "--tests", "--cases", "--arduino-tests", "--arduino-cases")


def names_tests(call: Invocation) -> bool:
    """To find no test is then a mistake in the arguments, and not a project that has none."""
    return bool(call.flags.paths) or any(flag.startswith(_SELECTING) for flag in call.pytest_flags)


def conclude(ledger: Ledger) -> bool:
    tests = [entry for entry in ledger.entries if entry.kind == "test"]
    skipped = defaultdict(list)
    for test in tests:
        if test.status == "skipped":
            skipped[test.skip_reason].append(test.id)
    for reason, names in skipped.items():
        with github.commands_ignored():
            console.say(f"Not run: {abridged(names, 1)}. {reason}", style=console.YELLOW)
    if ledger.is_green and all(test.status == "skipped" for test in tests):
        console.say(markdown.NO_TEST_RAN, style=console.YELLOW)
        github.warn(markdown.NO_TEST_RAN)
    github.add_to_summary(markdown.tests(ledger))
    return ledger.is_green
