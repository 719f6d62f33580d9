"""Adds the boards that are plugged in to `boards.toml`. It only appends, so all that the user wrote stays."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator
from pathlib import Path

import tomli_w

from arduino_tasks.boards import inventory, ports
from arduino_tasks.errors import TasksError
from arduino_tasks.files import replacing
from arduino_tasks.processes import ProcessGroup
from arduino_tasks.toolchain.cli import Cli, reply


def add_attached(file: Path, cli: Cli) -> Iterator[str]:
    """Yields a line for each port that the list did not have."""
    listed = inventory.read(file).boards if file.exists() else {}
    before = file.read_bytes() if file.exists() else b""
    known = {key for board in listed.values() for key in board.keys}
    names, tables, news = set(listed), [], []
    for device, fqbns in _detected(cli):
        identities = ports.identities(device)
        if not known.isdisjoint(identities):
            continue
        serial = next((it.partition("://")[2] for it in identities if ports.scheme(it) == ports.USB), None)
        address = {"usb-serial": serial} if serial else {"port": device}
        stem = re.sub(r"[^\w-]", "-", fqbns[0].split(":")[2]) if len(fqbns) == 1 else "board"
        name = next(it for n in itertools.count(1) if (it := f"{stem}-{n}") not in names)
        names.add(name)
        table = tomli_w.dumps({"boards": {name: {"fqbn": fqbns[0] if len(fqbns) == 1 else "", **address}}})
        if len(fqbns) == 1:
            tables.append(table)
            news.append(f"Added {name}: {fqbns[0]} on {device}")
            continue
        # A plain USB adapter does not say what is behind it, and a guess would get the wrong firmware flashed.
        if tomli_w.dumps(address).strip().encode() not in before:
            tables.append("".join(f"# {line}\n" for line in table.splitlines()))
        news.append(f"Cannot tell which board is on {device}. Fill in its `fqbn` in {file.name}, and remove the #s.")
    if tables:
        added = "".join(f"\n{table}" for table in tables).removeprefix("" if before else "\n")
        added = added if before.endswith(b"\n") or not before else f"\n{added}"
        with replacing(file.resolve()) as draft:
            draft.write_bytes(before + added.replace("\n", "\r\n" if b"\r\n" in before else "\n").encode())
            try:
                inventory.read(draft)
            except TasksError:  # Such as with `boards = { ... }`, which TOML lets nothing extend.
                raise TasksError(f"Cannot add to {file.name} as it is laid out. Add these by hand:{added}") from None
    yield from news


def _detected(cli: Cli) -> Iterator[tuple[str, list[str]]]:
    """Each USB serial port, with the boards that it may be."""
    answer = reply(cli.run(["board", "list", "--json"], ProcessGroup(), cli.answer_limit))
    if not answer.ok:
        raise TasksError(f"`arduino-cli board list` failed: {answer.cause}")
    for found in answer.fields.get("detected_ports") or ():
        port = found["port"]
        if port.get("protocol") == "serial" and (port.get("properties") or {}).get("vid"):
            boards = (it for it in found.get("matching_boards") or () if it.get("fqbn") and not it.get("is_hidden"))
            yield port["address"], [it["fqbn"] for it in boards]
