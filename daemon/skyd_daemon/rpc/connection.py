"""One client's connection: frames in and out, around a python-lsp-jsonrpc `Endpoint`."""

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
Handlers = Mapping[Method[Any, Any], Callable[[Any], Awaitable[Any]]]

log = logging.getLogger(__name__)
# It logs whole messages, and those hold keys.
logging.getLogger("pylsp_jsonrpc").setLevel(logging.CRITICAL)

_CHUNK_BYTES = 1 << 18
_BACKLOG_BYTES = 4 << 20
_PARTING_SECONDS = 5


class _Fault(msgspec.Struct):
    message: str


class _Running(concurrent.futures.Future[Message]):
    """A request in hand. `Endpoint` sends no reply for a cancelled future, so cancelling goes to the task."""

    def __init__(self, task: asyncio.Task[Message]) -> None:
        super().__init__()
        self._task = task
        task.add_done_callback(self._finish)

    def cancel(self) -> bool:
        self._task.cancel()
        return False

    def _finish(self, task: asyncio.Task[Message]) -> None:
        self.set_result(
            {"error": RequestCancelled("The request was cancelled.").to_wire()} if task.cancelled() else task.result()
        )


class Connection:
    """`encoding` is that of the latest frame, which is what a subscription made by that frame is sent in."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self.encoding = Encoding.JSON
        self.frames = framing.FrameReader()
        self._reader = reader
        self._writer = writer
        self._methods: dict[str, Callable[[Any], _Running]] = {}
        self._endpoint = Endpoint(self._methods, self._replied)
        self._replies: dict[Any, asyncio.Future[Message]] = {}
        self._tasks: set[asyncio.Task[Any]] = set()
        self._idling: set[asyncio.Task[Message]] = set()
        self._ids = (f"daemon-{number}" for number in itertools.count(1))
        self._asked: dict[str, asyncio.Future[Message]] = {}

    @property
    def in_hand(self) -> int:
        return len(self._replies) - len(self._idling)

    async def serve(self, handlers: Handlers) -> None:
        """Answer requests until the client hangs up, which cancels those still in hand."""
        self._methods |= {method.name: partial(self._start, method, handler) for method, handler in handlers.items()}
        try:
            with contextlib.suppress(ConnectionError):
                while data := await self._reader.read(_CHUNK_BYTES):
                    for frame in self.frames.feed(data):
                        self.encoding = frame.encoding
                        self.spawn(self._serve_frame(frame))
                        await self._give_way()
        except ParseError as error:
            self._write(_error(None, error), self.encoding)
        finally:
            for task in self._tasks:
                task.cancel()
            self.hang_up()
            self._endpoint.shutdown()
            for waiting in self._asked.values():
                if not waiting.done():
                    waiting.set_exception(ConnectionError())

    def spawn(self, work: Coroutine[Any, Any, Any]) -> asyncio.Task[Any]:
        """Run something for as long as the connection lasts, at most."""
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    async def notify(self, method: str, batch: Sequence[Any], encoding: Encoding) -> None:
        """Send notifications, and wait while the client is behind with its reading."""
        messages = ({"jsonrpc": "2.0", "method": method, "params": params} for params in batch)
        if not self._writer.is_closing():
            self._writer.write(b"".join(framing.encode(each, encoding) for each in messages))
        await self._writer.drain()

    async def ask(self, method: Method[P, R], params: P) -> R:
        """Call the client. Raises `ConnectionError` if it has gone, and `Refused` if it gives no proper result."""
        if self._writer.is_closing():
            raise ConnectionError
        number = next(self._ids)
        self._asked[number] = asyncio.get_running_loop().create_future()
        self._write({"jsonrpc": "2.0", "id": number, "method": method.name, "params": params}, self.encoding)
        try:
            reply = await self._asked[number]
        finally:
            del self._asked[number]
        try:
            if "error" in reply:
                raise Refused(msgspec.convert(reply["error"], _Fault).message)
            result: R = msgspec.convert(reply["result"], method.result)
        except msgspec.ValidationError as error:
            raise Refused(f"its answer to {method.name} is malformed: {error}") from error
        return result

    def hang_up(self) -> None:
        """What is still unsent is dropped, unless the client soon reads it."""
        self._writer.close()
        if self._writer.transport.get_write_buffer_size():
            asyncio.get_running_loop().call_later(_PARTING_SECONDS, self._writer.transport.abort)

    async def turn_away(self, refusal: SkydError) -> None:
        """Answer the first request, if one comes at once, so that a client can tell its user why."""
        number = None
        with contextlib.suppress(TimeoutError, ConnectionError, ParseError, AttributeError):
            for frame in self.frames.feed(await asyncio.wait_for(self._reader.read(_CHUNK_BYTES), 0.5)):
                self.encoding, number = frame.encoding, frame.decode().get("id")
                break
        self._write(_error(number if type(number) in (int, str) else None, refusal), self.encoding)
        self.hang_up()

    async def _give_way(self) -> None:
        """Other clients get a turn between frames, and one that does not read its replies is read no further."""
        await asyncio.sleep(0)
        if self._writer.transport.get_write_buffer_size() > _BACKLOG_BYTES:
            await self._writer.drain()

    def _write(self, message: Any, encoding: Encoding) -> None:
        if not self._writer.is_closing():
            self._writer.write(framing.encode(message, encoding))
        if self._writer.transport.get_write_buffer_size() > limits.UNREAD_BYTES:
            self._writer.transport.abort()

    async def _serve_frame(self, frame: Frame) -> None:
        reply: Any
        try:
            body = limits.decoded(frame)
            if isinstance(body, list) and len(body) > limits.BATCH:
                raise OverLimit(f"A batch holds more than {limits.BATCH:,} messages.")
        except (ParseError, OverLimit) as error:
            reply = _error(None, error)
        else:
            if isinstance(body, list) and body:
                reply = [each for each in await asyncio.gather(*map(self._answer, body)) if each]
            else:
                reply = await self._answer(body)
        if reply:
            self._write(reply, frame.encoding)

    async def _answer(self, message: Any) -> Message | None:
        """`Endpoint` ignores some bad messages and raises on others, so it is given only good ones."""
        number = message.get("id") if isinstance(message, dict) else None
        if type(number) not in (int, float, str, type(None)):
            return _error(None, InvalidRequest("A request's id is a number or text."))
        try:
            limits.check(message)
        except InvalidRequest as error:
            if number not in self._asked or "method" in message:
                return _error(number, error)
            message = {"id": number, "error": error.to_wire()}
        if isinstance(message, dict) and "method" not in message and ("result" in message or "error" in message):
            if (waiting := self._asked.get(str(number))) and not waiting.done():
                waiting.set_result(message)
            return None
        if not (
            isinstance(message, dict) and message.get("jsonrpc") == "2.0" and isinstance(message.get("method"), str)
        ):
            return _error(number, InvalidRequest('A request is an object with "jsonrpc": "2.0" and a "method".'))
        if "id" not in message:
            params = message.get("params")
            if message["method"] != CANCEL_METHOD or (
                isinstance(params, dict) and type(params.get("id")) in (int, str)
            ):
                self._endpoint.consume(message)
            return None
        if message["method"] not in self._methods:
            return _error(number, MethodNotFound(f"There is no method {message['method']!r}."))
        if number in self._replies:
            return _error(number, InvalidRequest("A request with this id is still in hand."))
        if len(self._replies) >= limits.IN_HAND:
            return _error(number, OverLimit(f"This connection has {limits.IN_HAND:,} requests in hand. Wait for some."))
        reply: asyncio.Future[Message] = asyncio.get_running_loop().create_future()
        self._replies[number] = reply
        self._endpoint.consume(message)
        return await reply

    def _replied(self, message: Message) -> None:
        reply = self._replies.pop(message["id"])
        if not reply.done():
            reply.set_result(message)

    def _start(self, method: Method[Any, Any], handler: Callable[[Any], Awaitable[Any]], params: Any) -> _Running:
        task = self.spawn(_handle(method, handler, params))
        if method.idles:
            self._idling.add(task)
            task.add_done_callback(self._idling.discard)
        return _Running(task)


async def _handle(method: Method[Any, Any], handler: Callable[[Any], Awaitable[Any]], params: Any) -> Message:
    """`Endpoint` merges a `result` or `error` key into its envelope."""
    try:
        try:
            request = msgspec.convert({} if params is None else params, method.params)
        except msgspec.ValidationError as error:
            raise InvalidParams(f"Bad parameters for {method.name}: {error}.") from error
        if unknown := next(unknown_fields(params or {}, request), None):
            raise InvalidParams(f"Bad parameters for {method.name}: unknown field `{unknown}`.")
        return {"result": await handler(request)}
    except SkydError as error:
        return {"error": error.to_wire()}
    except Exception as error:
        log.exception("%s failed", method.name)
        return {
            "error": SkydError(f"{method.name} failed with {type(error).__name__}; see `skyd daemon logs`.").to_wire()
        }


def _error(number: Any, error: SkydError) -> Message:
    return {"jsonrpc": "2.0", "id": number, "error": error.to_wire()}
