"""The daemon's end of one warm runner: starts it in its sandbox, loads code into it, and asks for jobs."""

import asyncio
import contextlib
import socket
from collections.abc import Awaitable, Callable, Sequence
from enum import StrEnum
from typing import Any, Generic, TypeVar

import msgspec

from skyd_daemon.execution import leftovers
from skyd_daemon.execution.idle_timer import IdleTimer
from skyd_daemon.execution.sandbox import RUNNER_FOLDER, Sandbox
from skyd_daemon.runner import wire
from skyd_daemon.runner.sandbox.scratch import remove

T = TypeVar("T")

_LOAD_SECONDS = 120

# Loads the package under a name of its own, so that nothing of skyd's is on the user's path.
_BOOTSTRAP = """
import sys, types
del sys.path[0]
sys.modules["skyd_runner"] = package = types.ModuleType("skyd_runner")
package.__path__ = [sys.argv.pop()]
from skyd_runner.serve import main
main()
"""


class FailureKind(StrEnum):
    TIMEOUT = "timeout"
    CRASH = "crash"
    ERROR = "error"
    STRAY_READ = "stray read"
    MISSING_FILE = "missing file"


class JobFailure(msgspec.Struct, frozen=True):
    """Why a job stopped short. `detail` completes a sentence about the code that ran."""

    kind: FailureKind
    detail: str


class Reply(msgspec.Struct, Generic[T], frozen=True):
    """What a job yielded before any `ending`, and the end of what it printed.

    `lost` means that the loaded code is gone too, and must be loaded again; with `died`, that may be no fault of
    the code's. `seconds` is what the whole job took, by a clock that the code cannot reach.
    """

    items: list[T] = []
    ending: JobFailure | None = None
    output: str = ""
    lost: bool = False
    died: bool = False
    seconds: float = 0.0

    @property
    def last_words(self) -> str:
        """Why it stopped short, as the rest of a sentence."""
        assert self.ending
        if self.ending.kind is FailureKind.ERROR:
            return self.ending.detail
        printed = self.output.strip().rpartition("\n")[2]
        return f"it {self.ending.detail}" + (f" after printing {printed[:200]!r}" if printed else "")


class RunnerClient:
    """Does one thing at a time. After a crash, a cancelled job or a long rest, the next job starts it afresh.

    If it dies, the request gets one more of its `tries`, since something else may have killed it.
    """

    def __init__(self, sandbox: Sandbox, tries: int = 2) -> None:
        self._sandbox = sandbox
        self._tries = tries
        self._idle_timer = IdleTimer()
        self._process: _Process | None = None
        self._load: wire.Message = {}
        self._loaded = False

    def choose(
        self, loader: str, params: wire.Message, preload: Sequence[str] = (), seconds: float = _LOAD_SECONDS
    ) -> None:
        """Name the code that jobs run on. `preload` names libraries worth keeping warm for the next code."""
        self._load = {"loader": loader, "params": params, "preload": preload, "seconds": seconds}
        self._loaded = False

    async def load(self, item: type[T]) -> Reply[T]:
        """Load the chosen code now, rather than with the next job, to learn what it holds."""
        return await self._persist(lambda: self._ask(self._load, item))

    async def run(self, job: str, params: wire.Message, seconds: float, item: type[T]) -> Reply[T]:
        """Do a job in a fresh fork of the loaded code, allowing `seconds` for each item that it yields."""

        async def once() -> Reply[T]:
            if not self._loaded and (reloaded := await self._ask(self._load, object)).ending:
                return Reply(ending=reloaded.ending, output=reloaded.output, lost=True, died=reloaded.died)
            return await self._ask({"job": job, "params": params, "seconds": seconds}, item)

        return await self._persist(once)

    @property
    def is_loaded(self) -> bool:
        return self._loaded

    async def close(self) -> None:
        self._idle_timer.cancel()
        process, self._process, self._loaded = self._process, None, False
        if process:
            await asyncio.shield(process.end())

    async def _persist(self, ask: Callable[[], Awaitable[Reply[T]]]) -> Reply[T]:
        try:
            with self._idle_timer.in_use(self.close):
                for _ in range(self._tries):
                    if not (reply := await ask()).died:
                        break
                return reply
        finally:
            if not self._process:
                self._idle_timer.cancel()

    async def _ask(self, request: wire.Message, item: Any) -> Reply[Any]:
        try:
            self._process = self._process or await _Process.start(self._sandbox)
            reply = msgspec.json.decode(await self._process.exchange(request), type=Reply[item])
        except (asyncio.IncompleteReadError, ConnectionError, msgspec.DecodeError):
            await self.close()
            ending = JobFailure(FailureKind.CRASH, "brought down its runner (see `skyd daemon logs`)")
            return Reply(ending=ending, lost=True, died=True)
        except asyncio.CancelledError:
            await self.close()
            raise
        self._loaded = not reply.lost
        return reply


class _Process:
    def __init__(
        self,
        process: asyncio.subprocess.Process,
        streams: tuple[asyncio.StreamReader, asyncio.StreamWriter],
        scratch: str,
    ) -> None:
        self._process = process
        self._reader, self._writer = streams
        self._scratch = scratch

    @classmethod
    async def start(cls, sandbox: Sandbox) -> "_Process":
        with contextlib.ExitStack() as on_failure:
            scratch = sandbox.scratch.make()
            on_failure.callback(remove, scratch)
            ours, theirs = socket.socketpair()
            with theirs:
                streams = await asyncio.open_unix_connection(sock=ours)
                on_failure.callback(streams[1].close)
                process = await asyncio.create_subprocess_exec(
                    *sandbox.command(["-B", "-c", _BOOTSTRAP, str(RUNNER_FOLDER)], scratch),
                    stdin=theirs.fileno(),
                    cwd=scratch,
                    env=sandbox.environment(scratch),
                    start_new_session=True,
                )
            on_failure.pop_all()
        streams[1].write(wire.pack(sandbox.confinement()))
        return cls(process, streams, scratch)

    async def exchange(self, request: wire.Message) -> bytes:
        self._writer.write(wire.pack(request))
        (length,) = wire.LENGTH.unpack(await self._reader.readexactly(wire.LENGTH.size))
        return await self._reader.readexactly(length)

    async def end(self) -> None:
        """Hang up, on which the runner ends its descendants and exits."""
        self._writer.transport.abort()
        try:
            await asyncio.wait_for(self._process.wait(), 1)
        except TimeoutError:
            with contextlib.suppress(ProcessLookupError):  # it has ended just now
                self._process.kill()
            await self._process.wait()
        if self._process.returncode:
            await asyncio.to_thread(leftovers.end, [self._scratch], self._process.pid)
        await asyncio.to_thread(remove, self._scratch)
