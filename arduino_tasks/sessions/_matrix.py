"""`nox -s matrix`"""

from __future__ import annotations

import json

from arduino_tasks.project.selection import select
from arduino_tasks.reports import documents, terminal
from arduino_tasks.sessions._invocation import Invocation


def run(call: Invocation) -> bool:
    matrix = select(call.project, call.selection, call.start)
    if call.flags.json:
        print(json.dumps(documents.matrix_document(matrix), indent=2))
    else:
        terminal.show_matrix(matrix)
    return not matrix.problems
