"""The end of `hw --no-hardware`, which is the one run that may pass although no test ran."""

from __future__ import annotations

import re
from collections import defaultdict

from arduino_tasks.errors import abridged
from arduino_tasks.reports import console, github, markdown
from arduino_tasks.reports.ledger import Ledger
from arduino_tasks.sessions._invocation import Invocation

# pytest's flags that are known to select no tests. A word with no dash is the value of the flag before it.
_HARMLESS = re.compile(
    r"-[vqsxl]+|-[nr]\w*|[^-].*|--(?:arduino-)?(?:verbose|quiet|strict-boards|junit-?xml|tb|color|root-logdir)(?:=.*)?"
)


def may_select_tests(call: Invocation) -> bool:
    """To find no test is then a mistake in the arguments, and not a project that has none."""
    return bool(call.flags.paths) or not all(map(_HARMLESS.fullmatch, call.pytest_flags))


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
