"""`nox -s init`"""

from __future__ import annotations

from arduino_tasks.reports.console import say
from arduino_tasks.sessions._invocation import Invocation
from arduino_tasks.upkeep.starter.setup import Request, set_up


def run(call: Invocation) -> bool:
    flags = call.flags
    request = Request(
        boards=flags.board,
        ci_files=[call.start / name for name in flags.ci_files],
        index_urls=flags.index_url,
        workflow=flags.workflow,
    )
    for line in set_up(call.project, request, call.catalogue()):
        say(line)
    return True
