"""A connection's subscriptions. Each is a cursor into the journal, so a slow reader costs a search nothing."""

import asyncio

from skyd_daemon.rpc.connection import Connection
from skyd_daemon.store.journal import Journal
from skyd_protocol.framing import Encoding
from skyd_protocol.methods import EVENT_NOTIFICATION

_PAGE = 200


class Subscriptions:
    def __init__(self, connection: Connection, journal: Journal) -> None:
        self._connection = connection
        self._journal = journal
        self._cursors: dict[str, asyncio.Task[None]] = {}

    def add(self, ref: str, after: int) -> None:
        """Subscribing again to a search moves its cursor."""
        self.remove(ref)
        self._cursors[ref] = self._connection.spawn(self._follow(ref, after, self._connection.encoding))

    def remove(self, ref: str) -> None:
        if cursor := self._cursors.pop(ref, None):
            cursor.cancel()

    async def _follow(self, ref: str, after: int, encoding: Encoding) -> None:
        try:
            while True:
                events = await self._journal.next_events(ref, after, _PAGE)
                await self._connection.notify(EVENT_NOTIFICATION, events, encoding)
                after = events[-1].seq
        except Exception as error:
            self._connection.hang_up()  # or the reader would wait for ever
            if not isinstance(error, ConnectionError):
                raise
