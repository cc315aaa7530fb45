"""Sends a problem's evaluations to a Dask scheduler, and its files to each worker that turns out to lack them."""

import asyncio
import contextlib
import logging
import time
import uuid
from collections.abc import Awaitable, Callable, Coroutine, Iterator, Mapping, Sequence
from typing import Any

import distributed
import msgspec
from distributed.client import FutureCancelledError
from msgspec.structs import replace

from skyd_daemon.cluster.messages import Report
from skyd_daemon.cluster.service.pack import Bundle, pack
from skyd_daemon.problems.base import Scored
from skyd_daemon.problems.remote import Assign, Evaluate, Ready, Release
from skyd_protocol import __version__, errors
from skyd_protocol.errors import ClusterDown, SkydError

log = logging.getLogger(__name__)

_CONNECT_SECONDS = 4
_POLL_SECONDS = 2
# A batch system may take a while to replace its workers.
_SECONDS_WITHOUT_WORKERS = 120
_BATCH_BYTES = 32 << 20


class Dispatcher:
    """Answers the daemon's requests. It keeps one connection to a scheduler for each open problem."""

    def __init__(self) -> None:
        self._connections: dict[str, asyncio.Task[_Connection]] = {}

    async def assign(self, request: Assign) -> Ready:
        if request.key not in self._connections:
            self._connections[request.key] = asyncio.create_task(_Connection.connect(request))
        connection = await asyncio.shield(self._connections[request.key])
        return await connection.open_problem()

    async def evaluate(self, request: Evaluate) -> Scored | None:
        if request.key not in self._connections:
            return None
        connection = await asyncio.shield(self._connections[request.key])
        return (await connection.run_job(request)).scored

    async def release(self, request: Release) -> None:
        connecting = self._connections.pop(request.key, None)
        if connecting is None:
            return
        if not connecting.done():
            connecting.cancel()
        elif not connecting.exception():
            await asyncio.shield(connecting.result().close())


class _Connection:
    """One problem's connection to the scheduler."""

    def __init__(self, key: str, bundle: Bundle, client: distributed.Client) -> None:
        self._key = key
        self._bundle = bundle
        self._client = client
        self._name = f"The cluster at {bundle.manifest.assignment.cluster}"
        self._uploads: dict[str, asyncio.Task[None]] = {}

    @classmethod
    async def connect(cls, request: Assign) -> "_Connection":
        bundle = await pack(request.assignment)
        address = request.assignment.cluster
        client = distributed.Client(address, asynchronous=True, set_as_default=False, timeout=_CONNECT_SECONDS)
        try:
            return cls(
                request.key, bundle, await asyncio.wait_for(client, _CONNECT_SECONDS)
            )  # a wrong port may be mute
        except (OSError, RuntimeError, TypeError, ValueError, AssertionError) as error:
            why = "" if isinstance(error, OSError) else f" ({error})"
            raise ClusterDown(f"No Dask scheduler answers at {address}{why}. Start it, or give --cluster.") from error

    async def open_problem(self) -> Ready:
        ready = (await self.run_job(None)).ready
        assert ready
        with self._explaining_errors():
            threads = await self._client.nthreads()
        return replace(ready, slots=sum(threads.values()))

    async def run_job(self, request: Evaluate | None) -> Report:
        """Run an evaluation on some worker, or with None only open the problem there.

        If that worker is lost, Dask itself gives the job to another.
        """
        preferred_worker = None
        while True:
            report = await self._submit(request, preferred_worker)
            if report.scored or report.ready:
                return report
            if report.error:
                code, message = report.error
                raise errors.from_wire({"code": code, "message": f"On the worker {report.worker}: {message}"})
            await self._upload_once(report.worker)
            preferred_worker = report.worker

    async def close(self) -> None:
        with contextlib.suppress(SkydError), self._explaining_errors():
            await self._client.run(_host_caller(), "release", self._key, on_error="ignore")
        await self._client.close()

    async def _submit(self, request: Evaluate | None, worker: str | None) -> Report:
        placement = {"workers": [worker], "allow_other_workers": True} if worker else {}
        job = f"skyd-{uuid.uuid4().hex}"
        with self._explaining_errors():
            packed = msgspec.msgpack.encode(request)
            future = self._client.submit(_host_caller(), "work", self._key, job, packed, key=job, **placement)
            try:
                return msgspec.msgpack.decode(await self._wait_while_there_are_workers(future), type=Report)
            finally:
                future.release()

    async def _wait_while_there_are_workers(self, future: Awaitable[bytes]) -> bytes:
        result = asyncio.ensure_future(future)
        last_had_workers = time.monotonic()
        try:
            while True:
                await asyncio.wait([result], timeout=_POLL_SECONDS)
                if result.cancelled():
                    raise ConnectionError
                if result.done():
                    return result.result()
                if await self._client.nthreads():
                    last_had_workers = time.monotonic()
                elif time.monotonic() - last_had_workers > _SECONDS_WITHOUT_WORKERS:
                    raise ClusterDown(f"{self._name} has had no workers for {_SECONDS_WITHOUT_WORKERS} s. Start some.")
        finally:
            result.cancel()

    async def _upload_once(self, worker: str) -> None:
        """All of a worker's slots find out at once that it lacks the problem, and they share one upload."""
        if worker not in self._uploads:
            self._uploads[worker] = asyncio.create_task(self._upload(worker))
            self._uploads[worker].add_done_callback(lambda _: self._uploads.pop(worker))
        await asyncio.shield(self._uploads[worker])

    async def _upload(self, worker: str) -> None:
        async def call_host(method: str, *arguments: object) -> Any:
            return (await self._client.run(_host_caller(), method, *arguments, workers=[worker]))[worker]

        manifest = msgspec.msgpack.encode(self._bundle.manifest)
        with self._explaining_errors():
            try:
                while missing_hashes := await call_host("add_problem", self._key, manifest):
                    for batch in _batches(self._bundle.contents, missing_hashes):
                        await call_host("add_files", batch)
            except OSError:
                await asyncio.sleep(_POLL_SECONDS)
                if worker in await self._client.nthreads():  # else it was lost, and the job goes to another
                    raise

    @contextlib.contextmanager
    def _explaining_errors(self) -> Iterator[None]:
        """Turns whatever Dask raises into a `ClusterDown` that names the fix."""
        try:
            yield
        except SkydError:
            raise
        except distributed.KilledWorker as error:
            raise ClusterDown(
                f"{self._name} lost one worker after another on one evaluation. See their logs."
            ) from error
        except ImportError as error:
            raise ClusterDown(f"{error}. Install skyd {__version__} there, or take that worker away.") from error
        except Exception as error:  # a worker's own exception may be of any kind
            if isinstance(error, ConnectionError | FutureCancelledError) or self._client.status != "running":
                raise ClusterDown(f"{self._name} has gone. Start it again, or give a new --cluster.") from error
            log.exception("%s failed", self._name)
            raise ClusterDown(f"{self._name} failed with {error!r:.300}. See `skyd daemon logs`.") from error


def _host_caller() -> Callable[..., Coroutine[None, None, Any]]:
    """A function for Dask to run on a worker, which calls a method of that worker's `ProblemHost`.

    It is a local function, so that it is pickled whole. A scheduler then needs no skyd, and a worker that has none can
    say so.
    """
    wanted_version = __version__

    async def call_host(method: str, *arguments: object, dask_worker: Any = None) -> Any:
        import distributed

        worker = dask_worker or distributed.get_worker()
        try:
            import skyd_protocol

            if skyd_protocol.__version__ != wanted_version:
                raise ImportError(f"it has version {skyd_protocol.__version__}")
            from skyd_daemon.cluster.node.host import host_of
        except ImportError as error:
            raise ImportError(f"The worker {worker.address} cannot run skyd: {error}") from None
        return await getattr(host_of(worker), method)(*arguments)

    return call_host


def _batches(contents: Mapping[str, bytes], hashes: Sequence[str]) -> Iterator[dict[str, bytes]]:
    batch: dict[str, bytes] = {}
    size = 0
    for digest in hashes:
        batch[digest] = contents[digest]
        size += len(contents[digest])
        if size > _BATCH_BYTES:
            yield batch
            batch, size = {}, 0
    if batch:
        yield batch
