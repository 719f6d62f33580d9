"""`nox -s init`"""

from __future__ import annotations

from arduino_tasks.reports.console import say
from arduino_tasks.sessions._invocation import Invocation
from arduino_tasks.upkeep import starter


def run(call: Invocation) -> bool:
    flags = call.flags
    for line in starter.set_up(call.project.root, flags.board, flags.index_url, flags.workflow, call.catalogue()):
        say(line)
    return True
