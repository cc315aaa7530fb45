"""One connection to the daemon, safe to share between threads. A thread of its own reads it and settles futures."""

import contextlib
import itertools
import os
import select
import socket
import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, InvalidStateError
from functools import partial
from typing import Any

import msgspec

from skyd._transport import liveness
from skyd_protocol import errors, framing, methods
from skyd_protocol.errors import InvalidParams, SkydError
from skyd_protocol.events import TYPES, Event
from skyd_protocol.methods import Method, P, R
from skyd_protocol.peers import process_of

Message = dict[str, Any]

_CHUNK_BYTES = 1 << 18
_NO_SIGNAL = getattr(socket, "MSG_NOSIGNAL", 0)  # a client of a forwarded port need not be on Linux


class Disconnected(SkydError, ConnectionError):
    """The connection ended while this client was using it."""


class DaemonConnection:
    """`asked` hears the daemon's requests and notices, on the reading thread, with the function that replies."""

    def __init__(
        self, channel: socket.socket, asked: Callable[[Message, Callable[[Message], None]], None] | None = None
    ) -> None:
        self.ended = threading.Event()
        self._socket = channel
        self._asked = asked
        self._process = os.getpid()
        self._daemon = process_of(channel) if channel.family != socket.AF_INET else 0
        self._failure: SkydError | None = None
        self._ids = itertools.count(1)
        self._sending = threading.RLock()
        self._lock = threading.RLock()
        self._pending: dict[int, tuple[Future[Any], Any]] = {}
        self._events: deque[Any] = deque()
        self._listeners: deque[Future[Event]] = deque()
        threading.Thread(target=self._read, name="skyd connection", daemon=True).start()

    @property
    def usable(self) -> bool:
        """A forked child inherits the socket, but not the thread that reads it."""
        return self._process == os.getpid() and not self.ended.is_set()

    def close(self) -> None:
        if self.usable:
            with contextlib.suppress(OSError):
                self._socket.shutdown(socket.SHUT_RDWR)

    def request(self, method: Method[P, R], params: P) -> Future[R]:
        """Cancelling the future withdraws the request."""
        number, future = next(self._ids), Future[R]()
        frame = _encoded({"id": number, "method": method.name, "params": params})
        with self._lock:
            if self.ended.is_set():
                raise self._failure or _gone()
            self._pending[number] = future, method.result
        future.add_done_callback(partial(self._withdraw, number))
        self._send(frame)
        return future

    def call(self, method: Method[P, R], params: P) -> R:
        return self.request(method, params).result()

    def next_event(self) -> Future[Event]:
        future = Future[Event]()
        with self._lock:
            self._listeners.append(future)
            self._hand_out()
        return future

    def _withdraw(self, number: int, future: Future[Any]) -> None:
        if future.cancelled():
            self._send(_encoded({"method": "$/cancelRequest", "params": {"id": number}}))

    def _send(self, frame: bytes) -> None:
        """A failure here ends the connection, which is how those who wait on it learn."""
        try:
            with self._sending:
                self._socket.sendall(frame, _NO_SIGNAL)
        except OSError:
            self.close()
        except BaseException:
            self.close()  # half a frame may have gone
            raise

    def _read(self) -> None:
        frames = framing.FrameReader()
        try:
            with contextlib.suppress(OSError, errors.ParseError):
                while self._await_data() and (data := self._socket.recv(_CHUNK_BYTES)):
                    for frame in frames.feed(data):
                        self._receive(frame.decode())
        finally:
            with self._lock:
                self.ended.set()
                self._hand_out()
            self._socket.close()
            for future, _ in self._pending.values():
                self._abandon(future)

    def _await_data(self) -> bool:
        """False once a local daemon has proved to be frozen. A call may take hours, so a silent daemon is pinged."""
        if not self._daemon:
            return True
        poll, silent_ticks = select.poll(), 0
        poll.register(self._socket, select.POLLIN)
        while not poll.poll(1000 * liveness.TICK_SECONDS):
            silent_ticks = silent_ticks + 1 if self._pending or self._listeners else 0
            if silent_ticks == liveness.PING_AFTER_TICKS:
                ping = _encoded({"id": next(self._ids), "method": methods.INITIALIZE.name})
                threading.Thread(target=self._send, args=[ping], daemon=True).start()  # sending may block too
            if failure := liveness.verdict(self._daemon, silent_ticks):
                self._failure = failure
                self.close()
                return False
        return True

    def _abandon(self, future: Future[Any]) -> None:
        with contextlib.suppress(InvalidStateError):  # it was cancelled
            future.set_exception(self._failure or _gone())

    def _receive(self, message: Message) -> None:
        if "method" not in message:
            # An error with no id is about a request that the daemon would not even read, and that may be any of them.
            for number in list(self._pending) if message["id"] is None else [message["id"]]:
                if pending := self._pending.pop(number, None):
                    _settle(pending[0], message, pending[1])
        elif message["method"] == methods.EVENT_NOTIFICATION:
            event = message["params"]
            with self._lock:
                self._events.append(event if event["type"] in TYPES else event | {"type": "unknown"})
                self._hand_out()
        elif self._asked:
            self._asked(message, lambda reply: self._send(_encoded({"id": message["id"], **reply})))

    def _hand_out(self) -> None:
        while self._listeners and (self._events or self.ended.is_set()):
            if self._events:
                _settle(self._listeners.popleft(), {"result": self._events.popleft()}, Event)
            else:
                self._abandon(self._listeners.popleft())


def _encoded(message: Message) -> bytes:
    try:
        frame = framing.encode({"jsonrpc": "2.0", **message}, framing.Encoding.MSGPACK)
    except UnicodeEncodeError as error:
        around = error.object[max(0, error.start - 80) : error.end + 80]
        raise InvalidParams(f"{around!a} is not valid Unicode, so it cannot be sent. Rename or retype it.") from error
    except (TypeError, OverflowError) as error:
        raise InvalidParams(f"A value cannot be sent: {error}. Give plain numbers and text.") from error
    if len(frame) > framing.MAX_BODY_BYTES:
        raise InvalidParams(f"A request of {len(frame):,} bytes is over the limit of {framing.MAX_BODY_BYTES:,}.")
    return frame


def _settle(future: Future[Any], reply: Message, kind: Any) -> None:
    with contextlib.suppress(InvalidStateError):  # it was cancelled
        if "result" not in reply:
            future.set_exception(errors.from_wire(reply["error"]))
            return
        try:
            future.set_result(msgspec.convert(reply["result"], kind))
        except msgspec.ValidationError as error:
            future.set_exception(SkydError(f"The daemon said something new to this client ({error}). Upgrade skyd."))


def _gone() -> Disconnected:
    return Disconnected(
        "The daemon has gone. What it recorded is safe: see `skyd list`, and `skyd daemon logs` for why."
    )
