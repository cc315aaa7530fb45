"""Phrases that the daemon and its clients both put into messages."""

from collections.abc import Sequence


def some_of(items: Sequence[str], most: int) -> str:
    return "; ".join([*items[:most], *[f"and {len(items) - most} more"] * (len(items) > most)])
