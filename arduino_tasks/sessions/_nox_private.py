"""The private names of nox that we use. They are known to work in nox 2026.10."""

from __future__ import annotations

import nox


def selected_sessions(session: nox.Session) -> list[str] | None:
    """The names of all sessions in this run of nox, or None if they are not known. nox has no public way to ask."""
    try:
        runner = session._runner
        if getattr(runner.global_config, "parallel_worker", False):
            return None  # Under -j each session has a process, which knows nothing of the others.
        return [selected.name for selected in (*runner.manifest._consumed, *runner.manifest._queue)]
    except AttributeError:
        return None


def registered_session(name: str) -> object | None:
    """The session that has this name so far, or None if there is none or nox cannot tell us."""
    try:
        from nox import registry

        return registry.get().get(name)
    except (ImportError, AttributeError):
        return None
