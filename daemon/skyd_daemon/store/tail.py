"""The newest events of a search that has followers, so that those who keep up need not each read the disk."""

import asyncio
from collections.abc import Sequence

from skyd_protocol.events import Event

_KEPT = 64


class Tail:
    """`news` is set, and replaced, at each change."""

    def __init__(self) -> None:
        self.news = asyncio.Event()
        self.ended = False
        self._events: list[Event] = []

    def after(self, seq: int) -> list[Event] | None:
        """None if it does not reach back so far."""
        if not self._events or seq + 1 < self._events[0].seq:
            return None
        return self._events[seq + 1 - self._events[0].seq :]

    def extend(self, events: Sequence[Event]) -> None:
        self._events = [*self._events, *events][-_KEPT:]
        self.news.set()
        self.news = asyncio.Event()

    def end(self) -> None:
        self.ended = True
        self.news.set()
