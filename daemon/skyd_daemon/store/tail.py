"""The newest events of a search that has followers, so that those who keep up need not each read the disk."""

import asyncio
from collections.abc import Sequence

from skyd_protocol.events import Event

_KEPT = 128
_GATHERING_SECONDS = 0.025


class Tail:
    """`news` is set, and replaced, for new events: at once after a lull, and in a busy search for several together.

    Waking every follower at every commit would slow that search by a fifth.
    """

    def __init__(self) -> None:
        self.news = asyncio.Event()
        self.ended = False
        self._events: list[Event] = []
        self._quiet_until = 0.0
        self._due: asyncio.TimerHandle | None = None

    def after(self, seq: int) -> list[Event] | None:
        """None if it does not reach back so far."""
        if not self._events or seq + 1 < self._events[0].seq:
            return None
        return self._events[seq + 1 - self._events[0].seq :]

    def extend(self, events: Sequence[Event], last: bool) -> None:
        """The `last` events of a search never wait, since the daemon may be about to end."""
        self._events = [*self._events, *events][-_KEPT:]
        loop = asyncio.get_running_loop()
        if last or loop.time() >= self._quiet_until:
            self._announce()
        elif not self._due:
            self._due = loop.call_at(self._quiet_until, self._announce)

    def end(self) -> None:
        self.ended = True
        self._announce()

    def _announce(self) -> None:
        if self._due:
            self._due.cancel()
        self._due, self._quiet_until = None, asyncio.get_running_loop().time() + _GATHERING_SECONDS
        self.news.set()
        self.news = asyncio.Event()
