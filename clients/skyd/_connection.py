"""A blocking connection to the daemon, with typed calls and the events that it has subscribed to."""

import itertools
import socket
from collections import deque
from collections.abc import Iterator
from typing import Any, Self

import msgspec

from skyd import _home, _launch
from skyd_protocol import errors, framing, methods
from skyd_protocol.errors import InvalidParams, SkydError
from skyd_protocol.events import Event
from skyd_protocol.methods import Method, P, R
from skyd_protocol.records import Candidate

_CHUNK_BYTES = 1 << 18


class Disconnected(SkydError):
    """The daemon ended while this client was talking to it."""


class Connection:
    def __init__(self, channel: socket.socket) -> None:
        self._socket = channel
        self._frames = framing.FrameReader()
        self._ids = itertools.count(1)
        self._unread: deque[dict[str, Any]] = deque()
        self._events: deque[Event] = deque()

    @classmethod
    def open(cls) -> Self:
        return cls(_launch.dial_or_start(_home.folder()))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._socket.close()

    def call(self, method: Method[P, R], params: P) -> R:
        number = next(self._ids)
        try:
            request = {"jsonrpc": "2.0", "id": number, "method": method.name, "params": params}
            self._socket.sendall(framing.encode(request, framing.Encoding.MSGPACK))
        except UnicodeEncodeError as error:
            raise InvalidParams(
                f"{error.object[:200]!a} is not valid Unicode, so it cannot be sent. Rename or retype it."
            ) from error
        except ConnectionError as error:
            raise _gone() from error
        while (reply := self._receive()).get("id") != number:
            pass
        if "error" in reply:
            raise errors.from_wire(reply["error"])
        result: R = msgspec.convert(reply["result"], method.result)
        return result

    def events(self) -> Iterator[Event]:
        while True:
            while not self._events:
                self._receive()
            yield self._events.popleft()

    def candidates(self, ref: str) -> list[Candidate]:
        found: list[Candidate] = []
        while page := self.call(methods.CANDIDATES, methods.CandidatesParams(ref=ref, offset=len(found))):
            found += page
        return found

    def _receive(self) -> dict[str, Any]:
        while not self._unread:
            try:
                data = self._socket.recv(_CHUNK_BYTES)
            except ConnectionError as error:
                raise _gone() from error
            if not data:
                raise _gone()
            self._unread.extend(frame.decode() for frame in self._frames.feed(data))
        message = self._unread.popleft()
        if message.get("method") == methods.EVENT_NOTIFICATION:
            self._events.append(msgspec.convert(message["params"], Event))
        return message


def _gone() -> Disconnected:
    return Disconnected(
        "The daemon has gone. What it recorded is safe: see `skyd list`, and `skyd daemon logs` for why."
    )
