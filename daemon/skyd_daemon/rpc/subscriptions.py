"""A connection's subscriptions. Each is a cursor into the journal, so a slow reader costs a search nothing."""

import asyncio

from skyd_daemon.rpc import limits
from skyd_daemon.rpc.connection import Connection
from skyd_daemon.search.registry import Registry
from skyd_daemon.search.search import Search
from skyd_protocol.errors import OverLimit
from skyd_protocol.events import Removed
from skyd_protocol.framing import Encoding
from skyd_protocol.methods import EVENT_NOTIFICATION

_EVENTS_PER_PAGE = 200


class Subscriptions:
    def __init__(self, connection: Connection, registry: Registry) -> None:
        self._connection = connection
        self._registry = registry
        self._cursors: dict[str, asyncio.Task[None]] = {}

    def add(self, search: Search, after: int) -> None:
        """Send a search's events from just after seq `after`. Subscribing again to a search moves its cursor."""
        self.remove(search.ref)
        self._cursors = {ref: cursor for ref, cursor in self._cursors.items() if not cursor.done()}
        if len(self._cursors) >= limits.SUBSCRIPTIONS:
            raise OverLimit(f"This connection has {limits.SUBSCRIPTIONS} subscriptions. Unsubscribe from some.")
        self._cursors[search.ref] = self._connection.spawn(self._follow(search, after, self._connection.encoding))

    def remove(self, ref: str) -> None:
        if cursor := self._cursors.pop(ref, None):
            cursor.cancel()

    async def _follow(self, search: Search, after: int, encoding: Encoding) -> None:
        try:
            if not search.event_log.removed:
                with self._registry.viewing(search):
                    async for events in self._registry.journal.follow(search.ref, after, _EVENTS_PER_PAGE):
                        await self._connection.notify(EVENT_NOTIFICATION, events, encoding)
                        after = events[-1].seq
            await self._connection.notify(EVENT_NOTIFICATION, [Removed(ref=search.ref, seq=after + 1)], encoding)
        except Exception as error:
            self._connection.hang_up()  # or the reader would wait for ever
            if not isinstance(error, ConnectionError):
                raise
