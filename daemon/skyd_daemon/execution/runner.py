"""The daemon's end of one runner: starts it in its sandbox, loads code into it, and asks it for jobs."""

import asyncio
import contextlib
import socket
import typing
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from typing import Any

import msgspec

from skyd_daemon.execution import leftovers
from skyd_daemon.execution.connections.supervisor import Supervisor
from skyd_daemon.execution.idle_timer import IdleTimer
from skyd_daemon.execution.sandbox import Sandbox
from skyd_daemon.runner import wire
from skyd_daemon.runner.bootstrap import RUNNER_SCRIPT
from skyd_daemon.runner.messages.base import FailureKind, Item, Job, JobFailure, Load, Reply, Request
from skyd_daemon.runner.sandbox.scratch import remove

_LOAD_SECONDS = 120
_EXIT_SECONDS = 1


class RunnerClient:
    """Sends a runner one request at a time.

    The runner's process is ended after a crash, a cancelled job or a long idle time. The next job starts it again and
    reloads the code. If it dies during a request, something else may have killed it, so a request gets `tries` tries.
    """

    def __init__(self, sandbox: Sandbox, tries: int = 2) -> None:
        self._sandbox = sandbox
        self._tries = tries
        self._idle_timer = IdleTimer()
        self._process: _Process | None = None
        self._load_request: Request | None = None
        self._is_loaded = False

    @property
    def is_loaded(self) -> bool:
        return self._is_loaded

    def choose(self, code: Load[Any], preload: Sequence[str] = (), seconds: float = _LOAD_SECONDS) -> None:
        """Name the code that jobs run on. It is loaded with the next job.

        The runner keeps the libraries in `preload` imported, so that later code which needs them loads quickly.
        """
        self._load_request = request_for(code, seconds, preload)
        self._is_loaded = False

    async def load(self, code: Load[Item], preload: Sequence[str] = (), seconds: float = _LOAD_SECONDS) -> Reply[Item]:
        """Choose code and load it at once, to get the report on it."""
        self.choose(code, preload, seconds)
        return await self._with_retries(lambda: self._load_chosen(item_type_of(code)))

    async def run(self, job: Job[Item], seconds: float, site: int | None = None) -> Reply[Item]:
        """Do a job in a new fork of the loaded code, or of a test at a `site`. Each of its items has `seconds`."""
        return await self._with_retries(lambda: self._run_once(job, seconds, site))

    async def close(self) -> None:
        self._idle_timer.cancel()
        process, self._process = self._process, None
        self._is_loaded = False
        if process:
            await asyncio.shield(process.end())

    async def _run_once(self, job: Job[Item], seconds: float, site: int | None) -> Reply[Item]:
        if not self._is_loaded:
            loaded = await self._load_chosen(object)
            if loaded.failure:
                return Reply(failure=loaded.failure, output=loaded.output, is_unloaded=True, has_died=loaded.has_died)
        return await self._ask(replace(request_for(job, seconds), site=site), item_type_of(job))

    async def _load_chosen(self, report_type: Any) -> Reply[Any]:
        assert self._load_request, "code is chosen before any job"
        return await self._ask(self._load_request, report_type)

    async def _with_retries(self, ask: Callable[[], Awaitable[Reply[Item]]]) -> Reply[Item]:
        try:
            with self._idle_timer.in_use(self.close):
                for _ in range(self._tries):
                    reply = await ask()
                    if not reply.has_died:
                        break
                return reply
        finally:
            if not self._process:
                self._idle_timer.cancel()

    async def _ask(self, request: Request, item_type: Any) -> Reply[Any]:
        try:
            if self._process is None:
                self._process = await _Process.start(self._sandbox)
            reply = msgspec.json.decode(await self._process.exchange(request), type=Reply[item_type])
        except (asyncio.IncompleteReadError, ConnectionError, msgspec.DecodeError):
            await self.close()
            failure = JobFailure(FailureKind.CRASH, "brought down its runner (see `skyd daemon logs`)")
            return Reply(failure=failure, is_unloaded=True, has_died=True)
        except asyncio.CancelledError:
            await self.close()
            raise
        self._is_loaded = not reply.is_unloaded
        await self._sandbox.bytecode.add(reply.compiled)
        return reply


def request_for(message: Load[Any] | Job[Any], seconds: float, preload: Sequence[str] = ()) -> Request:
    fields = msgspec.to_builtins(message)
    return Request(type(message).__name__, fields, seconds, list(preload), is_load=isinstance(message, Load))


def item_type_of(message: Any) -> Any:
    """Return the `Item` that a request's class declares, such as `Observation` for `Observe(Job[Observation])`."""
    (base,) = message.__orig_bases__
    return typing.get_args(base)[0]


class _Process:
    """A running runner, with the socket to it and its scratch folder."""

    def __init__(
        self,
        process: asyncio.subprocess.Process,
        streams: tuple[asyncio.StreamReader, asyncio.StreamWriter],
        scratch: str,
        supervisor: Supervisor | None,
    ) -> None:
        self._process = process
        self._reader, self._writer = streams
        self._scratch = scratch
        self._supervisor = supervisor

    @classmethod
    async def start(cls, sandbox: Sandbox) -> "_Process":
        with contextlib.ExitStack() as on_failure:
            scratch = sandbox.scratch.make()
            on_failure.callback(remove, scratch)
            supervisor = Supervisor(sandbox.servers) if sandbox.is_supervised else None
            if supervisor:
                on_failure.callback(supervisor.close)
            environment, held_back = sandbox.environment(scratch)
            ours, theirs = socket.socketpair()
            with theirs:
                streams = await asyncio.open_unix_connection(sock=ours)
                on_failure.callback(streams[1].close)
                process = await asyncio.create_subprocess_exec(
                    *sandbox.command(["-B", "-c", RUNNER_SCRIPT], scratch),
                    stdin=theirs.fileno(),
                    pass_fds=[supervisor.runner_descriptor] if supervisor else [],
                    cwd=scratch,
                    env=environment,
                    start_new_session=True,
                )
            on_failure.pop_all()
        streams[1].write(wire.pack(sandbox.confinement(supervisor.runner_descriptor if supervisor else None)))
        streams[1].write(wire.pack(held_back))
        streams[1].write(wire.pack({"folder": sandbox.bytecode.folder, "libraries": sandbox.interpreter.libraries}))
        started = cls(process, streams, scratch, supervisor)
        if supervisor:
            try:
                await supervisor.start()
            except BaseException:
                await asyncio.shield(started.end())
                raise
        return started

    async def exchange(self, request: Request) -> bytes:
        """Send a request, and return the JSON of its reply."""
        self._writer.write(wire.pack(request))
        (length,) = wire.LENGTH.unpack(await self._reader.readexactly(wire.LENGTH.size))
        return await self._reader.readexactly(length)

    async def end(self) -> None:
        """Close the socket, which tells the runner to end its descendants and exit. Kill it if it does not."""
        self._writer.transport.abort()
        if self._supervisor:
            self._supervisor.close()
        try:
            await asyncio.wait_for(self._process.wait(), _EXIT_SECONDS)
        except TimeoutError:
            with contextlib.suppress(ProcessLookupError):  # it has ended just now
                self._process.kill()
            await self._process.wait()
        if self._process.returncode:  # it had no chance to end its descendants
            await asyncio.to_thread(leftovers.end, [self._scratch], self._process.pid)
        await asyncio.to_thread(remove, self._scratch)
