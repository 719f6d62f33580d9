"""What ArduTest's cases report."""

from __future__ import annotations

import contextlib
from dataclasses import dataclass, field


@dataclass(frozen=True)
class ArduTestCase:
    name: str
    requirements: tuple[str, ...] = ()
    required_configs: tuple[str, ...] = ()


@dataclass(frozen=True)
class ArduTestEvent:
    kind: str
    test_name: str | None
    message: str
    content_type: str | None = None
    path: str | None = None


@dataclass(frozen=True)
class ArduTestArtifact:
    test_name: str | None
    filename: str
    content_type: str
    binary: bool
    path: str | None = None


@dataclass
class ArduTestResult:
    name: str
    status: str  # "passed", "failed", "error" or "skipped".
    events: list[ArduTestEvent] = field(default_factory=list)
    skip_reason: str | None = None
    duration: float | None = None
    logs: list[str] = field(default_factory=list)
    metrics: dict[str, list[int | float | str]] = field(default_factory=dict)
    artifacts: dict[str, str] = field(default_factory=dict)
    artifact_files: list[ArduTestArtifact] = field(default_factory=list)


def metric_value(text: str) -> int | float | str:
    for kind in (int, float):
        with contextlib.suppress(ValueError):
            return kind(text)
    return text
