"""The stamp in the JUnit file of a CI job: which plan and content it belongs to, and the job's ledger."""

from __future__ import annotations

import json
from xml.etree.ElementTree import Element

import msgspec

from arduino_tasks.reports import junit
from arduino_tasks.reports.ledger import Entry

_PROPERTY = "arduino.job"


class Stamp(msgspec.Struct, frozen=True, kw_only=True):
    job: str
    plan: str | None
    content: str
    test_root: str
    entries: list[Entry]
    was_interrupted: bool


def put(suite: Element, stamp: Stamp) -> None:
    properties = suite.find("properties")
    if properties is None:
        properties = junit.element("properties")
        suite.insert(0, properties)
    properties.append(junit.element("property", name=_PROPERTY, value=json.dumps(msgspec.to_builtins(stamp))))


def find(root: Element) -> Stamp | None:
    """Release 0.1.0 wrote none. Raises ValueError for one that is damaged."""
    found = root.find(f".//properties/property[@name='{_PROPERTY}']")
    if found is None:
        return None
    return msgspec.convert(json.loads(found.get("value", "")), Stamp)
