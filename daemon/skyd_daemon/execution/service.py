"""skyd's own side processes, which keep slow imports and heavy work out of the daemon.

A service is a module with a function for each `ServiceRequest`. It starts on the first call, and again if it has
died or has exited for want of work.
"""

import asyncio
import contextlib
import inspect
import itertools
import logging
import os
import signal
import socket
import sys
import traceback
from collections.abc import Callable, Mapping
from typing import Any, ClassVar, Generic, TypeVar, get_args

import msgspec

from skyd_daemon.execution import installation
from skyd_daemon.execution.idle_timer import IdleTimer
from skyd_daemon.runner.sandbox import kernel
from skyd_protocol import errors, framing, secrets
from skyd_protocol.errors import SkydError

R = TypeVar("R")

log = logging.getLogger(__name__)

_CHUNK_BYTES = 1 << 18


class ServiceRequest(msgspec.Struct, Generic[R], frozen=True):
    """A request to a service. A subclass's fields are its parameters, and `R` is its result."""

    __orig_bases__: ClassVar[tuple[Any, ...]]
    is_repeatable: ClassVar[bool] = True
    """Whether it may be sent again, unnoticed, if the service dies."""


class ServiceDied(SkydError):
    """A service ended before it answered."""


class Service:
    """The daemon's end of a service. `settings` reach its environment without ever being in the daemon's."""

    def __init__(self, module: str, settings: Mapping[str, str] | None = None) -> None:
        self._module = module
        self._settings = dict(settings or {})
        self._ids = itertools.count()
        self._pending: dict[int, asyncio.Future[dict[str, Any]]] = {}
        self._outbox: asyncio.Queue[dict[str, Any]] = asyncio.Queue()
        self._life: asyncio.Task[None] | None = None
        self._idle_timer = IdleTimer()

    def warm(self) -> None:
        with self._idle_timer.in_use(self.close):
            if self._life is None or self._life.done():
                self._life = asyncio.create_task(self._live())

    async def call(self, call: ServiceRequest[R]) -> R:
        if self._life is None or self._life.done():
            installation.require_whole()
        with self._idle_timer.in_use(self.close):
            if self._life and self._life.cancelling():
                await asyncio.wait([self._life])
            if call.is_repeatable:
                with contextlib.suppress(ServiceDied):
                    return await self._call(call)
            return await self._call(call)

    async def _call(self, call: ServiceRequest[R]) -> R:
        self.warm()
        number = next(self._ids)
        self._pending[number] = asyncio.get_running_loop().create_future()
        self._outbox.put_nowait({"id": number, "name": type(call).__name__, "params": call})
        try:
            reply = await self._pending[number]
        except asyncio.CancelledError:
            self._outbox.put_nowait({"id": number})
            raise
        finally:
            del self._pending[number]
        if "traceback" in reply:  # only the daemon knows the projects' secrets, to keep them out of the log
            log.error("%s failed\n%s", type(call).__name__, reply["traceback"])
        if "error" in reply:
            raise errors.from_wire(reply["error"])
        result: R = msgspec.convert(reply["result"], get_args(call.__orig_bases__[0])[0])
        return result

    async def close(self) -> None:
        self._idle_timer.cancel()
        if self._life:
            self._life.cancel()
            await asyncio.wait([self._life])

    async def _live(self) -> None:
        try:
            await self._run_process()
        finally:
            self._outbox = asyncio.Queue()
            for waiting in self._pending.values():
                if not waiting.done():
                    waiting.set_exception(ServiceDied(f"{self._module} ended unexpectedly; see `skyd daemon logs`."))

    async def _run_process(self) -> None:
        ours, theirs = socket.socketpair()
        reader, writer = await asyncio.open_unix_connection(sock=ours)
        with theirs:
            process = await asyncio.create_subprocess_exec(
                sys.executable, "-I", "-m", self._module, stdin=theirs.fileno()
            )
        writer.write(framing.encode(self._settings, framing.Encoding.MSGPACK))
        sender = asyncio.create_task(self._send(writer))
        try:
            frames = framing.FrameReader()
            with contextlib.suppress(ConnectionError):
                while data := await reader.read(_CHUNK_BYTES):
                    for reply in (frame.decode() for frame in frames.feed(data)):
                        if (waiting := self._pending.get(reply["id"])) and not waiting.done():
                            waiting.set_result(reply)
        finally:
            sender.cancel()
            writer.close()
            with contextlib.suppress(ProcessLookupError):
                process.kill()
            await process.wait()

    async def _send(self, writer: asyncio.StreamWriter) -> None:
        while True:
            writer.write(framing.encode(await self._outbox.get(), framing.Encoding.MSGPACK))


Handlers = Mapping[type[ServiceRequest[Any]], Callable[[Any], Any]]


def serve(load: Callable[[], Handlers]) -> None:
    """Be a service until the daemon hangs up. `load` runs once the settings are in the environment."""
    kernel.prctl(kernel.SET_PARENT_DEATH_SIGNAL, signal.SIGKILL)
    logging.basicConfig(handlers=[handler := logging.StreamHandler()])
    handler.setFormatter(_Masking())
    asyncio.run(_serve(load))


class _Masking(logging.Formatter):
    """A traceback may quote a key."""

    def format(self, record: logging.LogRecord) -> str:
        return _without_keys(super().format(record))


def _without_keys(text: str) -> str:
    return secrets.without_keys(text, secrets.among(os.environ), shortest=4)


async def _serve(load: Callable[[], Handlers]) -> None:
    reader, writer = await asyncio.open_unix_connection(sock=socket.socket(fileno=0))
    frames = framing.FrameReader()
    handlers: Handlers | None = None
    tasks: dict[int, asyncio.Task[None]] = {}

    async def answer(handlers: Handlers, request: dict[str, Any]) -> None:
        reply = await _answer(handlers, request)
        del tasks[request["id"]]
        writer.write(framing.encode({"id": request["id"], **reply}, framing.Encoding.MSGPACK))

    while data := await reader.read(_CHUNK_BYTES):
        for message in (frame.decode() for frame in frames.feed(data)):
            if handlers is None:
                os.environ.update(message)
                handlers = load()
            elif "name" in message:
                tasks[message["id"]] = asyncio.create_task(answer(handlers, message))
            elif withdrawn := tasks.pop(message["id"], None):
                withdrawn.cancel()


async def _answer(handlers: Handlers, request: dict[str, Any]) -> dict[str, Any]:
    kind = next(kind for kind in handlers if kind.__name__ == request["name"])
    try:
        result = handlers[kind](msgspec.convert(request["params"], kind))
        return {"result": await result if inspect.isawaitable(result) else result}
    except SkydError as error:
        return {"error": error.to_wire()}
    except Exception as error:  # noqa: BLE001 - the daemon logs it
        failure = SkydError(f"{kind.__name__} failed with {type(error).__name__}; see `skyd daemon logs`.")
        return {"error": failure.to_wire(), "traceback": _without_keys(traceback.format_exc().rstrip())}
