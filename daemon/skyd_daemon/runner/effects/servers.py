"""Watches what one call does with servers, while it is made in place in a running test.

    traffic.py     notices that anything at all has passed, whoever sent it
    sent_bytes.py  sees what Python's sockets send
    postgres/      sees what PostgreSQL's drivers ask, and what becomes of the tables

The last two account for the connections that they can see into. Any other traffic makes the call opaque.
"""

from dataclasses import dataclass, field

from . import sent_bytes, traffic
from .changes import Change
from .postgres import drivers
from .postgres.watch import PostgresWatch
from .traffic import Mark, has_talked_since, mark

__all__ = ["Mark", "ServerEffects", "ServerWatch", "has_talked_since", "install", "mark"]


@dataclass(frozen=True)
class ServerEffects:
    """What a call did with servers."""

    has_talked: bool = False
    tables: list[Change] = field(default_factory=list)
    """What changed in PostgreSQL. Both versions must change the same."""
    queries: int = 0
    """How many statements PostgreSQL was given, not counting those that begin and end transactions."""
    requests: str | None = None
    """A digest of what any other server was sent. A rewrite that sends something else may or may not do the same."""
    opaque: str | None = None
    """Why the rest does not tell all that the call did, as words that follow the function's name."""


def install() -> None:
    """Start to follow this process's connections. What passes on one that was opened before may be opaque."""
    if traffic.install():
        sent_bytes.install()
        drivers.install()


class ServerWatch:
    """Make one just before a call, and `take` it just after, however the call ends.

    Both steps read the tables of the databases that are connected. That takes milliseconds and is traffic itself, so
    any timing and any `mark` belong between the two. A process watches one call at a time.
    """

    _current: "ServerWatch | None" = None

    def __init__(self) -> None:
        if ServerWatch._current:
            ServerWatch._current._abandon()
        ServerWatch._current = self
        self._postgres = PostgresWatch()
        self._sent = sent_bytes.Recording()
        self._mark = mark()

    def take(self) -> ServerEffects:
        if ServerWatch._current is not self:
            return ServerEffects(has_talked=True, opaque="is called again while a call of it may be using a server")
        ServerWatch._current = None
        passed = traffic.since(self._mark)
        self._sent.stop()
        postgres = self._postgres.take()
        seen_sockets = self._sent.sockets_seen(self._mark, passed) | postgres.sockets
        unseen = passed.unexplained((passed.sockets.keys() | self._sent.sockets) - seen_sockets)
        return ServerEffects(
            has_talked=passed.is_any,
            tables=postgres.changes,
            queries=postgres.queries,
            requests=self._sent.digest,
            opaque=postgres.opaque or self._sent.refusal or unseen,
        )

    def _abandon(self) -> None:
        self._sent.stop()
        self._postgres.stop()
