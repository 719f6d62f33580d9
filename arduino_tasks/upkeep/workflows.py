"""The CI files that `init --workflow` writes."""

from __future__ import annotations

from pathlib import Path

_TEMPLATES = Path(__file__).parents[1] / "templates/workflows"
_FILES = {
    "github": {".github/workflows/arduino.yml": "github.yml"},
    "gitlab": {".gitlab-ci.yml": "gitlab.yml", ".gitlab-setup.yml": "gitlab-setup.yml"},
}


def files(root: Path, kind: str) -> dict[Path, str]:
    """The text of each file, by its path."""
    return {root / name: (_TEMPLATES / template).read_text(encoding="utf-8") for name, template in _FILES[kind].items()}


def advice(root: Path, kind: str) -> list[str]:
    """What the user must still do before the workflow can run."""
    return ["The workflow installs requirements.txt. Put arduino-tasks into it, as you installed it here."]
