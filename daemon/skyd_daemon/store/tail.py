"""The newest events of a search that has followers, so that those who keep up need not each read the disk."""

import asyncio
from collections.abc import Sequence

from skyd_protocol.events import Event

_KEPT_EVENTS = 128
_QUIET_SECONDS = 0.025


class Tail:
    """A search's newest events, and a signal for when there are more.

    Waking every follower at every commit would slow a busy search by a fifth. So after each announcement there is a
    quiet period, and the commits that fall within it are announced together at its end.
    """

    def __init__(self) -> None:
        self.news = asyncio.Event()
        """Set at the next announcement, and then replaced."""
        self.ended = False
        """Whether the search has been removed."""
        self._events: list[Event] = []
        self._quiet_until = 0.0
        self._timer: asyncio.TimerHandle | None = None

    def after(self, seq: int) -> list[Event] | None:
        """Return the events after `seq`, or None if the tail does not reach back so far."""
        if not self._events:
            return None
        start = seq + 1 - self._events[0].seq
        return self._events[start:] if start >= 0 else None

    def extend(self, events: Sequence[Event], last: bool) -> None:
        """Add committed events. A search's `last` ones are announced at once, since the daemon may be about to end."""
        self._events = [*self._events, *events][-_KEPT_EVENTS:]
        loop = asyncio.get_running_loop()
        if last or loop.time() >= self._quiet_until:
            self._announce()
        elif not self._timer:
            self._timer = loop.call_at(self._quiet_until, self._announce)

    def end(self) -> None:
        self.ended = True
        self._announce()

    def _announce(self) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer = None
        self._quiet_until = asyncio.get_running_loop().time() + _QUIET_SECONDS
        self.news.set()
        self.news = asyncio.Event()
