"""One client's connection: reads its frames, runs a handler for each request, and writes the replies.

A python-lsp-jsonrpc `Endpoint` dispatches the requests and handles `$/cancelRequest`. This module adds what it lacks:
asyncio, batches, msgpack, and an error reply for every malformed message.
"""

import asyncio
import concurrent.futures
import contextlib
import itertools
import logging
from collections.abc import Awaitable, Callable, Coroutine, Mapping, Sequence
from functools import partial
from typing import Any

import msgspec
from pylsp_jsonrpc.endpoint import CANCEL_METHOD, Endpoint

from skyd_daemon.rpc import limits
from skyd_protocol import framing
from skyd_protocol.base import unknown_fields
from skyd_protocol.errors import (
    InvalidParams,
    InvalidRequest,
    MethodNotFound,
    OverLimit,
    ParseError,
    Refused,
    RequestCancelled,
    SkydError,
)
from skyd_protocol.framing import Encoding, Frame
from skyd_protocol.methods import Method, P, R

Message = dict[str, Any]
Handler = Callable[[Any], Awaitable[Any]]
Handlers = Mapping[Method[Any, Any], Handler]

log = logging.getLogger(__name__)
# That library logs whole messages, which may hold keys.
logging.getLogger("pylsp_jsonrpc").setLevel(logging.CRITICAL)

_CHUNK_BYTES = 1 << 18
_BACKLOG_BYTES = 4 << 20
_FLUSH_SECONDS = 5
_FIRST_REQUEST_SECONDS = 0.5


class _ClientError(msgspec.Struct):
    """The `error` of a client's reply."""

    message: str


class _TaskAsFuture(concurrent.futures.Future[Message]):
    """A handler's task, as the kind of future that `Endpoint` expects.

    `Endpoint` sends no reply for a cancelled future. So `cancel` cancels only the task, and the result is an error.
    """

    def __init__(self, task: asyncio.Task[Message]) -> None:
        super().__init__()
        self._task = task
        task.add_done_callback(self._finish)

    def cancel(self) -> bool:
        self._task.cancel()
        return False

    def _finish(self, task: asyncio.Task[Message]) -> None:
        if task.cancelled():
            self.set_result({"error": RequestCancelled("The request was cancelled.").to_wire()})
        else:
            self.set_result(task.result())


class Connection:
    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self.encoding = Encoding.JSON
        """The encoding of the latest frame. A subscription is sent in the encoding of the frame that made it."""
        self.frames = framing.FrameReader()
        self._reader = reader
        self._writer = writer
        self._tasks: set[asyncio.Task[Any]] = set()

        # The client's requests.
        self._methods: dict[str, Callable[[Any], _TaskAsFuture]] = {}
        self._endpoint = Endpoint(self._methods, self._on_endpoint_reply)
        self._replies_owed: dict[Any, asyncio.Future[Message]] = {}
        self._long_polls: set[asyncio.Task[Message]] = set()

        # The daemon's requests to the client.
        self._own_ids = (f"daemon-{number}" for number in itertools.count(1))
        self._replies_awaited: dict[str, asyncio.Future[Message]] = {}

    @property
    def working_requests(self) -> int:
        """How many requests are in progress, apart from those that only wait for news."""
        return len(self._replies_owed) - len(self._long_polls)

    async def serve(self, handlers: Handlers) -> None:
        """Answer requests until the client hangs up, which cancels those that are still in progress."""
        for method, handler in handlers.items():
            self._methods[method.name] = partial(self._start_handler, method, handler)
        try:
            with contextlib.suppress(ConnectionError):
                while data := await self._reader.read(_CHUNK_BYTES):
                    for frame in self.frames.feed(data):
                        self.encoding = frame.encoding
                        self.spawn(self._serve_frame(frame))
                        await self._give_way()
        except ParseError as error:
            self._write(_error_reply(None, error), self.encoding)
        finally:
            for task in self._tasks:
                task.cancel()
            self.hang_up()
            self._endpoint.shutdown()
            for reply in self._replies_awaited.values():
                if not reply.done():
                    reply.set_exception(ConnectionError())

    def spawn(self, work: Coroutine[Any, Any, Any]) -> asyncio.Task[Any]:
        """Start a task that is cancelled when the connection ends."""
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    async def notify(self, method: str, batch: Sequence[Any], encoding: Encoding) -> None:
        """Send a notification for each item of the batch, and wait while the client is behind with its reading."""
        if not self._writer.is_closing():
            messages = [{"jsonrpc": "2.0", "method": method, "params": params} for params in batch]
            self._writer.write(b"".join(framing.encode(message, encoding) for message in messages))
        await self._writer.drain()

    async def ask(self, method: Method[P, R], params: P) -> R:
        """Call the client. Raises `ConnectionError` if it has gone, and `Refused` if it gives no proper result."""
        if self._writer.is_closing():
            raise ConnectionError
        request_id = next(self._own_ids)
        self._replies_awaited[request_id] = asyncio.get_running_loop().create_future()
        self._write({"jsonrpc": "2.0", "id": request_id, "method": method.name, "params": params}, self.encoding)
        try:
            reply = await self._replies_awaited[request_id]
        finally:
            del self._replies_awaited[request_id]
        try:
            if "error" in reply:
                raise Refused(msgspec.convert(reply["error"], _ClientError).message)
            result: R = msgspec.convert(reply["result"], method.result)
        except msgspec.ValidationError as error:
            raise Refused(f"its answer to {method.name} is malformed: {error}") from error
        return result

    def hang_up(self) -> None:
        """Close the connection. What is still unsent is dropped, unless the client soon reads it."""
        self._writer.close()
        if self._writer.transport.get_write_buffer_size():
            asyncio.get_running_loop().call_later(_FLUSH_SECONDS, self._writer.transport.abort)

    async def turn_away(self, refusal: SkydError) -> None:
        """Hang up with an error. It answers the first request, if one comes at once, so that the client can show it."""
        request_id = None
        with contextlib.suppress(TimeoutError, ConnectionError, ParseError):
            data = await asyncio.wait_for(self._reader.read(_CHUNK_BYTES), _FIRST_REQUEST_SECONDS)
            if frame := next(self.frames.feed(data), None):
                self.encoding = frame.encoding
                request_id = _int_or_text_id(frame.decode())
        self._write(_error_reply(request_id, refusal), self.encoding)
        self.hang_up()

    async def _give_way(self) -> None:
        """Give other clients a turn between frames, and stop reading from a client that does not read its replies."""
        await asyncio.sleep(0)
        if self._writer.transport.get_write_buffer_size() > _BACKLOG_BYTES:
            await self._writer.drain()

    def _write(self, message: Any, encoding: Encoding) -> None:
        if not self._writer.is_closing():
            self._writer.write(framing.encode(message, encoding))
        if self._writer.transport.get_write_buffer_size() > limits.UNREAD_BYTES:
            self._writer.transport.abort()

    # From a frame to its reply.

    async def _serve_frame(self, frame: Frame) -> None:
        if reply := await self._answer_frame(frame):
            self._write(reply, frame.encoding)

    async def _answer_frame(self, frame: Frame) -> Message | list[Message] | None:
        try:
            body = limits.decode(frame)
        except (ParseError, OverLimit) as error:
            return _error_reply(None, error)
        is_batch = isinstance(body, list) and len(body) > 0
        if not is_batch:
            return await self._answer_message(body)
        if len(body) > limits.BATCH:
            return _error_reply(None, OverLimit(f"A batch holds more than {limits.BATCH:,} messages."))
        replies = await asyncio.gather(*(self._answer_message(message) for message in body))
        return [reply for reply in replies if reply]

    async def _answer_message(self, message: Any) -> Message | None:
        """Return the reply to a message, if it needs one.

        `Endpoint` ignores some bad messages and raises on others, so it is given only good ones.
        """
        request_id = message.get("id") if isinstance(message, dict) else None
        if type(request_id) not in (int, float, str, type(None)):
            return _error_reply(None, InvalidRequest("A request's id is a number or text."))
        try:
            limits.check(message)
        except InvalidRequest as error:
            if request_id in self._replies_awaited and "method" not in message:
                self._take_reply({"id": request_id, "error": error.to_wire()})
                return None
            return _error_reply(request_id, error)
        if _is_reply(message):
            self._take_reply(message)
            return None
        if not _is_request(message):
            error_text = 'A request is an object with "jsonrpc": "2.0" and a "method".'
            return _error_reply(request_id, InvalidRequest(error_text))
        if "id" not in message:
            self._take_notification(message)
            return None
        return await self._answer_request(message)

    def _take_reply(self, message: Message) -> None:
        reply = self._replies_awaited.get(str(message.get("id")))
        if reply and not reply.done():
            reply.set_result(message)

    def _take_notification(self, message: Message) -> None:
        if message["method"] == CANCEL_METHOD and _int_or_text_id(message.get("params")) is None:
            return
        self._endpoint.consume(message)

    async def _answer_request(self, request: Message) -> Message:
        request_id, method = request["id"], request["method"]
        if method not in self._methods:
            return _error_reply(request_id, MethodNotFound(f"There is no method {method!r}."))
        if request_id in self._replies_owed:
            return _error_reply(request_id, InvalidRequest("A request with this id is still in progress."))
        if len(self._replies_owed) >= limits.REQUESTS_IN_PROGRESS:
            error_text = f"This connection has {limits.REQUESTS_IN_PROGRESS:,} requests in progress. Wait for some."
            return _error_reply(request_id, OverLimit(error_text))
        reply: asyncio.Future[Message] = asyncio.get_running_loop().create_future()
        self._replies_owed[request_id] = reply
        self._endpoint.consume(request)  # this calls `_start_handler`, and later `_on_endpoint_reply`
        return await reply

    def _start_handler(self, method: Method[Any, Any], handler: Handler, params: Any) -> _TaskAsFuture:
        task = self.spawn(_run_handler(method, handler, params))
        if method.is_long_poll:
            self._long_polls.add(task)
            task.add_done_callback(self._long_polls.discard)
        return _TaskAsFuture(task)

    def _on_endpoint_reply(self, message: Message) -> None:
        reply = self._replies_owed.pop(message["id"])
        if not reply.done():
            reply.set_result(message)


async def _run_handler(method: Method[Any, Any], handler: Handler, params: Any) -> Message:
    """Return the `result` or the `error` of the reply. `Endpoint` adds the rest."""
    try:
        return {"result": await handler(_decode_params(method, params))}
    except SkydError as error:
        return {"error": error.to_wire()}
    except Exception as error:
        log.exception("%s failed", method.name)
        internal = SkydError(f"{method.name} failed with {type(error).__name__}; see `skyd daemon logs`.")
        return {"error": internal.to_wire()}


def _decode_params(method: Method[P, Any], params: Any) -> P:
    if params is None:
        params = {}
    try:
        decoded = msgspec.convert(params, method.params)
    except msgspec.ValidationError as error:
        raise InvalidParams(f"Bad parameters for {method.name}: {error}.") from error
    if unknown := next(unknown_fields(params, decoded), None):
        raise InvalidParams(f"Bad parameters for {method.name}: unknown field `{unknown}`.")
    return decoded


def _is_reply(message: Any) -> bool:
    return isinstance(message, dict) and "method" not in message and ("result" in message or "error" in message)


def _is_request(message: Any) -> bool:
    """Whether it is a request, or a notification, which is a request without an id."""
    return isinstance(message, dict) and message.get("jsonrpc") == "2.0" and isinstance(message.get("method"), str)


def _int_or_text_id(value: Any) -> int | str | None:
    request_id = value.get("id") if isinstance(value, dict) else None
    return request_id if type(request_id) in (int, str) else None


def _error_reply(request_id: Any, error: SkydError) -> Message:
    return {"jsonrpc": "2.0", "id": request_id, "error": error.to_wire()}
