"""Phrases that the daemon and its clients both put into messages."""

from collections.abc import Sequence

DAEMON_STOPPED = "the daemon was stopped"
"""The wording of `StopReason.DAEMON_STOPPED`. A client supplies it if the daemon ended before it could say so."""


def some_of(items: Sequence[str], most: int) -> str:
    """Join the first `most` items and count the rest, as in `a; b; and 3 more`."""
    shown = list(items[:most])
    if len(items) > most:
        shown.append(f"and {len(items) - most} more")
    return "; ".join(shown)
