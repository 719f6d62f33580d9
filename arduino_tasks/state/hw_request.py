"""What `hw` tells the plugin, through a file, beyond the flags that pytest knows."""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path


@dataclass(frozen=True, kw_only=True)
class Request:
    root: str | None = None
    test_root: str | None = None
    name: str | None = None  # The test root's, if it is one of several. It then goes into the names of result files.
    profiles: list[str] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)  # Cells whose tests are deselected.
    plain_tests: bool = True  # Whether tests with no sketch run.
    every_profile: bool = False  # As a plan for CI counts them.
    within: list[str] = field(default_factory=list)  # The paths to collect, if pytest could not be given them.
    only: list[str] | None = None  # The node ids of one job of such a plan.
    needs_file: str | None = None  # Run nothing, and write what each test needs to this file.
    platforms: list[str] = field(default_factory=list)
    libraries: list[str] = field(default_factory=list)
    jobs: int | None = None
    warnings: str | None = None
    offline: bool = False
    verbose: bool = False
    results: str | None = None  # A file for what the HTML report shows of the tests.
    known_flags: list[str] = field(default_factory=list)  # The sessions', to suggest for a mistyped one.
    clean_since: float = 0.0

    @classmethod
    def read(cls, path: str | None) -> Request:
        return cls(**json.loads(Path(path).read_bytes())) if path else cls()

    def write(self, path: Path) -> None:
        path.write_text(json.dumps(asdict(self)), encoding="ascii")
