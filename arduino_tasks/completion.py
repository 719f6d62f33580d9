"""Shell completion of test, sketch and profile names. pytest's own would import conftests, and nox's stops at `--`."""

from __future__ import annotations

import contextlib
import re
import shlex
from pathlib import Path

from arduino_tasks.errors import TasksError
from arduino_tasks.files import relative_name
from arduino_tasks.project.repository import Project
from arduino_tasks.state import test_names

_SCRIPT = """\
[ -z "${ZSH_VERSION-}" ] || { autoload -U +X bashcompinit && bashcompinit; }
_arduino_tasks_complete() {
  local IFS=$'\\n'
  COMPREPLY=($(PYTHON -P -m arduino_tasks completion --line="${COMP_LINE:0:$COMP_POINT}" 2>/dev/null))
  if [ ${#COMPREPLY[@]} = 0 ] && type _python_argcomplete >/dev/null 2>&1 && [ "$1" = nox ]; then
    _python_argcomplete "$@"
  fi
}
complete -o default -F _arduino_tasks_complete nox pytest"""


def script(python: str) -> str:
    return _SCRIPT.replace("PYTHON", shlex.quote(python))


def candidates(line: str, folder: Path) -> list[str]:
    """What may replace the end of a command line. The shell takes `=` and `:` for the end of a word."""
    *before, word = re.split(r"(?<!\\)\s+", line.lstrip())
    if not before or (Path(before[0]).name == "nox" and "--" not in before):
        return []
    flag, typed = word.split("=", 1) if word.startswith("--") and "=" in word else (before[-1], word)
    listed = typed[: typed.rfind(",") + 1] if flag in ("--tests", "--profiles") else ""
    start = typed.removeprefix(listed).replace("\\", "")
    with contextlib.suppress(TasksError, OSError):
        names = _names(Project.around(folder), flag, folder)
        whole = sorted(listed + re.sub(r"[^\w@%+=:,./-]", r"\\\g<0>", it) for it in names if it.startswith(start))
        return [name[typed.rfind(":") + 1 :] for name in whole if "\n" not in name]
    return []


def _names(project: Project, flag: str, folder: Path) -> set[str]:
    if flag == "--tests":
        return test_names.known(project)
    if flag in ("--profile", "--profiles"):
        return {cell.profile.name for cell in project.matrix().cells}
    return {relative_name(project.root / sketch.id, folder) for sketch in project.sketches()}
