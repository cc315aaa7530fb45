"""Runs *services*: skyd's own side processes, which keep slow imports and heavy work out of the daemon.

A service is a module that calls `serve` with a handler for each type of `ServiceRequest`. `Service` is the daemon's end
of it. The process starts on the first call, and again if it has died or was ended for being idle. `launchers.py` has
the ways to start it.

The two ends exchange these messages on a socket:

    to the service    {name: value, ...}                  first of all, the settings for its environment
                      {"id", "name", "params"}            a request
                      {"id"}                              cancels that request
    to the daemon     {"id", "result"}
                      {"id", "error"}                     with a "traceback" too, if the error is a bug
"""

import asyncio
import contextlib
import inspect
import itertools
import logging
import os
import signal
import socket
import traceback
from collections.abc import AsyncIterator, Callable, Mapping
from typing import Any, ClassVar, Generic, TypeVar, get_args

import msgspec

from skyd_daemon.execution import installation
from skyd_daemon.execution.idle_timer import IdleTimer
from skyd_daemon.execution.launchers import Launcher
from skyd_daemon.runner.sandbox import kernel
from skyd_protocol import errors, framing, secrets
from skyd_protocol.errors import SkydError

R = TypeVar("R")
_Message = dict[str, Any]

log = logging.getLogger(__name__)

_CHUNK_BYTES = 1 << 18


class ServiceRequest(msgspec.Struct, Generic[R], frozen=True):
    """A request to a service. A subclass's fields are its parameters, and `R` is its result."""

    __orig_bases__: ClassVar[tuple[Any, ...]]
    is_repeatable: ClassVar[bool] = True
    """Whether it may be sent a second time if the service dies before it answers."""


class ServiceDied(SkydError):
    """A service ended before it answered."""


class Service:
    """The daemon's end of a service. `settings` reach its environment without ever being in the daemon's."""

    def __init__(self, launcher: Launcher, settings: Mapping[str, str] | None = None) -> None:
        self._launcher = launcher
        self._settings = dict(settings or {})
        self._request_ids = itertools.count()
        self._pending_replies: dict[int, asyncio.Future[_Message]] = {}
        self._outbox: asyncio.Queue[_Message] = asyncio.Queue()
        self._process_task: asyncio.Task[None] | None = None
        """Lasts as long as the process does. Cancelling it ends the process."""
        self._idle_timer = IdleTimer()

    def warm(self) -> None:
        """Start the process if it is not running, without waiting for it."""
        with self._idle_timer.in_use(self.close):
            if not self._is_running():
                self._process_task = asyncio.create_task(self._run_until_exit())

    async def call(self, request: ServiceRequest[R]) -> R:
        """Return the result of a request, or raise the `SkydError` that its handler raised."""
        if not self._is_running():
            installation.require_whole()
        with self._idle_timer.in_use(self.close):
            if self._process_task and self._process_task.cancelling():
                await asyncio.wait([self._process_task])
            try:
                return await self._call_once(request)
            except ServiceDied:
                if not request.is_repeatable:
                    raise
            return await self._call_once(request)

    async def close(self) -> None:
        self._idle_timer.cancel()
        if self._process_task:
            self._process_task.cancel()
            await asyncio.wait([self._process_task])

    def _is_running(self) -> bool:
        return self._process_task is not None and not self._process_task.done()

    async def _call_once(self, request: ServiceRequest[R]) -> R:
        self.warm()
        request_id = next(self._request_ids)
        self._pending_replies[request_id] = asyncio.get_running_loop().create_future()
        self._outbox.put_nowait({"id": request_id, "name": type(request).__name__, "params": request})
        try:
            reply = await self._pending_replies[request_id]
        except asyncio.CancelledError:
            self._outbox.put_nowait({"id": request_id})
            raise
        finally:
            del self._pending_replies[request_id]
        if "traceback" in reply:  # the daemon logs it, since only the daemon can mask the projects' secrets
            log.error("%s failed\n%s", type(request).__name__, reply["traceback"])
        if "error" in reply:
            raise errors.from_wire(reply["error"])
        (result_type,) = get_args(request.__orig_bases__[0])
        result: R = msgspec.convert(reply["result"], result_type)
        return result

    async def _run_until_exit(self) -> None:
        """Run the process. When it ends, fail the requests that it has not answered."""
        try:
            await self._run_process()
        finally:
            self._outbox = asyncio.Queue()
            for pending in self._pending_replies.values():
                if not pending.done():
                    died = ServiceDied(f"{self._launcher.module} ended unexpectedly; see `skyd daemon logs`.")
                    pending.set_exception(died)

    async def _run_process(self) -> None:
        ours, theirs = socket.socketpair()
        reader, writer = await asyncio.open_unix_connection(sock=ours)
        async with contextlib.AsyncExitStack() as on_exit:
            on_exit.callback(writer.transport.abort)
            with theirs:
                await on_exit.enter_async_context(self._launcher.running(theirs))
            _send(writer, self._settings)
            on_exit.callback(asyncio.create_task(self._send_outbox(writer)).cancel)
            with contextlib.suppress(ConnectionError):
                async for reply in _messages_from(reader):
                    pending = self._pending_replies.get(reply["id"])
                    if pending and not pending.done():
                        pending.set_result(reply)

    async def _send_outbox(self, writer: asyncio.StreamWriter) -> None:
        while True:
            _send(writer, await self._outbox.get())


def _send(writer: asyncio.StreamWriter, message: _Message) -> None:
    writer.write(framing.encode(message, framing.Encoding.MSGPACK))


async def _messages_from(reader: asyncio.StreamReader) -> AsyncIterator[_Message]:
    frames = framing.FrameReader()
    while data := await reader.read(_CHUNK_BYTES):
        for frame in frames.feed(data):
            yield frame.decode()


# The service's own end.

Handlers = Mapping[type[ServiceRequest[Any]], Callable[[Any], Any]]
"""A function or a coroutine function for each type of request."""


def serve(load_handlers: Callable[[], Handlers]) -> None:
    """Answer requests until the daemon hangs up. `load_handlers` is called once the settings are in the environment."""
    kernel.prctl(kernel.SET_PARENT_DEATH_SIGNAL, signal.SIGKILL)
    log_handler = logging.StreamHandler()
    log_handler.setFormatter(_KeyMaskingFormatter())
    logging.basicConfig(handlers=[log_handler])
    asyncio.run(_serve(load_handlers))


class _KeyMaskingFormatter(logging.Formatter):
    """Keeps keys out of the log. A traceback may quote one."""

    def format(self, record: logging.LogRecord) -> str:
        return _without_keys(super().format(record))


def _without_keys(text: str) -> str:
    return secrets.without_keys(text, secrets.among(os.environ), shortest=4)


async def _serve(load_handlers: Callable[[], Handlers]) -> None:
    reader, writer = await asyncio.open_unix_connection(sock=socket.socket(fileno=0))
    messages = _messages_from(reader)
    settings = await anext(messages, None)
    if settings is None:
        return
    os.environ.update(settings)
    handlers = load_handlers()
    tasks: dict[int, asyncio.Task[None]] = {}

    async def answer(request: _Message) -> None:
        reply = await _reply_to(request, handlers)
        del tasks[request["id"]]
        _send(writer, {"id": request["id"], **reply})

    async for message in messages:
        if "name" in message:
            tasks[message["id"]] = asyncio.create_task(answer(message))
        elif message["id"] in tasks:
            tasks.pop(message["id"]).cancel()


async def _reply_to(request: _Message, handlers: Handlers) -> _Message:
    request_type = next(handled for handled in handlers if handled.__name__ == request["name"])
    try:
        result = handlers[request_type](msgspec.convert(request["params"], request_type))
        if inspect.isawaitable(result):
            result = await result
    except SkydError as error:
        return {"error": error.to_wire()}
    except Exception as error:  # noqa: BLE001 - the daemon logs it
        failure = SkydError(f"{request_type.__name__} failed with {type(error).__name__}; see `skyd daemon logs`.")
        return {"error": failure.to_wire(), "traceback": _without_keys(traceback.format_exc().rstrip())}
    return {"result": result}
