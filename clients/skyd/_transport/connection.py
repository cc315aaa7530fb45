"""One connection to the daemon, safe to share between threads. Its own thread reads replies and completes futures."""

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
from skyd_protocol.errors import InvalidParams, MethodNotFound, SkydError
from skyd_protocol.events import TYPES, Event
from skyd_protocol.fixes import advice
from skyd_protocol.methods import Method, P, R
from skyd_protocol.peers import process_of

Message = dict[str, Any]
Reply = Callable[[Message], None]
"""Sends the answer to one of the daemon's requests."""

_CHUNK_BYTES = 1 << 18
_NO_SIGNAL = getattr(socket, "MSG_NOSIGNAL", 0)  # a client of a forwarded port need not be on Linux
_QUOTED_CHARACTERS = 80


class Disconnected(SkydError, ConnectionError):
    """The connection ended while this client was using it."""


class DaemonConnection:
    """Sends requests over a connected socket, and receives replies and events.

    `on_request` is called on the reading thread with each of the daemon's own requests and notices.
    """

    def __init__(self, channel: socket.socket, on_request: Callable[[Message, Reply], None] | None = None) -> None:
        self.ended = threading.Event()
        self._socket = channel
        self._on_request = on_request
        self._owner_pid = os.getpid()
        self._daemon_pid = None if channel.family == socket.AF_INET else process_of(channel)
        self._failure: SkydError | None = None
        """Why this client gave up on the daemon, if it did."""
        self._request_ids = itertools.count(1)
        self._send_lock = threading.RLock()
        self._state_lock = threading.RLock()
        self._pending: dict[int, tuple[Future[Any], Method[Any, Any]]] = {}
        self._unread_events: deque[Message] = deque()
        self._event_waiters: deque[Future[Event]] = deque()
        threading.Thread(target=self._read_until_closed, name="skyd connection", daemon=True).start()

    @property
    def usable(self) -> bool:
        """Whether the connection is open in this process. A forked child has the socket, but no thread reads it."""
        return self._owner_pid == os.getpid() and not self.ended.is_set()

    def close(self) -> None:
        if self.usable:
            with contextlib.suppress(OSError):
                self._socket.shutdown(socket.SHUT_RDWR)

    def request(self, method: Method[P, R], params: P) -> Future[R]:
        """Send a request, and return the future of its result. Cancelling the future withdraws the request."""
        request_id = next(self._request_ids)
        frame = _encode({"id": request_id, "method": method.name, "params": params})
        future = Future[R]()
        with self._state_lock:
            if self.ended.is_set():
                raise self._why_ended()
            self._pending[request_id] = future, method
        future.add_done_callback(partial(self._withdraw_if_cancelled, request_id))
        self._send(frame)
        return future

    def call(self, method: Method[P, R], params: P) -> R:
        return self.request(method, params).result()

    def next_event(self) -> Future[Event]:
        future = Future[Event]()
        with self._state_lock:
            self._event_waiters.append(future)
            self._deliver_events()
        return future

    def _withdraw_if_cancelled(self, request_id: int, future: Future[Any]) -> None:
        if future.cancelled():
            self._send(_encode({"method": "$/cancelRequest", "params": {"id": request_id}}))

    def _send(self, frame: bytes) -> None:
        """Send a frame. If that fails, close the connection, so that every pending future fails too."""
        try:
            with self._send_lock:
                self._socket.sendall(frame, _NO_SIGNAL)
        except OSError:
            self.close()
        except BaseException:
            self.close()  # half a frame may have been sent
            raise

    def _read_until_closed(self) -> None:
        reader = framing.FrameReader()
        try:
            with contextlib.suppress(OSError, errors.ParseError):
                while self._wait_for_data():
                    data = self._socket.recv(_CHUNK_BYTES)
                    if not data:
                        break
                    for frame in reader.feed(data):
                        self._receive(frame.decode())
        finally:
            with self._state_lock:
                self.ended.set()
                self._deliver_events()
            self._socket.close()
            for future, _ in self._pending.values():
                _fail(future, self._why_ended())

    def _wait_for_data(self) -> bool:
        """Wait until the socket can be read. Return False instead if a local daemon proves to be frozen.

        A call may rightly take hours, so silence alone proves nothing. A daemon that is silent is sent a ping.
        """
        if not self._daemon_pid:
            return True
        poll = select.poll()
        poll.register(self._socket, select.POLLIN)
        silent_ticks = 0
        while not poll.poll(1000 * liveness.TICK_SECONDS):
            is_waiting = self._pending or self._event_waiters
            silent_ticks = silent_ticks + 1 if is_waiting else 0
            if silent_ticks == liveness.PING_AFTER_TICKS:
                ping = _encode({"id": next(self._request_ids), "method": methods.INITIALIZE.name})
                threading.Thread(target=self._send, args=[ping], daemon=True).start()  # sending may block too
            if failure := liveness.error_if_frozen(self._daemon_pid, silent_ticks):
                self._failure = failure
                self.close()
                return False
        return True

    def _receive(self, message: Message) -> None:
        if "method" not in message:
            self._receive_reply(message)
        elif message["method"] == methods.EVENT_NOTIFICATION:
            self._receive_event(message["params"])
        elif self._on_request:
            self._on_request(message, lambda reply: self._send(_encode({"id": message["id"], **reply})))

    def _receive_reply(self, reply: Message) -> None:
        # An error with no id is about a request that the daemon would not even read, and that may be any of them.
        request_ids = list(self._pending) if reply["id"] is None else [reply["id"]]
        for request_id in request_ids:
            if request_id not in self._pending:
                continue  # the reply to a ping
            future, method = self._pending.pop(request_id)
            if "result" in reply:
                _complete(future, reply["result"], method.result)
            else:
                _fail(future, _decode_error(reply["error"], method))

    def _receive_event(self, event: Message) -> None:
        if event["type"] not in TYPES:  # it comes from a newer daemon
            event = event | {"type": "unknown"}
        with self._state_lock:
            self._unread_events.append(event)
            self._deliver_events()

    def _deliver_events(self) -> None:
        """Give each waiter an event. Once the connection has ended, those that are left over get an error."""
        while self._event_waiters and self._unread_events:
            _complete(self._event_waiters.popleft(), self._unread_events.popleft(), Event)
        while self._event_waiters and self.ended.is_set():
            _fail(self._event_waiters.popleft(), self._why_ended())

    def _why_ended(self) -> SkydError:
        return self._failure or Disconnected(
            "The daemon has gone. What it recorded is safe: see `skyd list`, and `skyd daemon logs` for why."
        )


def _encode(message: Message) -> bytes:
    try:
        frame = framing.encode({"jsonrpc": "2.0", **message}, framing.Encoding.MSGPACK)
    except UnicodeEncodeError as error:
        excerpt = error.object[max(0, error.start - _QUOTED_CHARACTERS) : error.end + _QUOTED_CHARACTERS]
        raise InvalidParams(f"{excerpt!a} is not valid Unicode, so it cannot be sent. Rename or retype it.") from error
    except (TypeError, OverflowError) as error:
        raise InvalidParams(f"A value cannot be sent: {error}. Give plain numbers and text.") from error
    if len(frame) > framing.MAX_BODY_BYTES:
        raise InvalidParams(f"A request of {len(frame):,} bytes is over the limit of {framing.MAX_BODY_BYTES:,}.")
    return frame


def _decode_error(wire_error: Message, method: Method[Any, Any]) -> SkydError:
    """Return the error in a reply. A daemon that lacks one of this client's methods must be an older one."""
    error = errors.from_wire(wire_error)
    if not isinstance(error, MethodNotFound):
        return error
    fix = advice("Run `skyd daemon stop`; its searches can then be resumed.", refers_to_cause=True)
    return MethodNotFound(f"The running daemon is too old for this client: it has no method {method.name!r}.", fix)


def _complete(future: Future[Any], result: Any, result_type: Any) -> None:
    try:
        value = msgspec.convert(result, result_type)
    except msgspec.ValidationError as error:
        _fail(future, SkydError(f"The daemon said something new to this client ({error}). Upgrade skyd."))
        return
    with contextlib.suppress(InvalidStateError):  # it was cancelled
        future.set_result(value)


def _fail(future: Future[Any], error: SkydError) -> None:
    with contextlib.suppress(InvalidStateError):  # it was cancelled
        future.set_exception(error)
