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

from skyd_daemon.cluster.node.host import Report
from skyd_daemon.cluster.service.pack import Bundle, pack
from skyd_daemon.problems.base import Scored
from skyd_daemon.problems.remote import Assign, Evaluate, Ready, Release
from skyd_protocol import __version__, errors
from skyd_protocol.errors import ClusterDown, SkydError

log = logging.getLogger(__name__)

_CONNECT_SECONDS = 4
_POLL_SECONDS = 2
_DESERTED_SECONDS = 120
_BATCH_BYTES = 32 << 20


class Dispatches:
    """One for each open problem."""

    def __init__(self) -> None:
        self._assigned: dict[str, asyncio.Task[_Dispatch]] = {}

    async def assign(self, call: Assign) -> Ready:
        if call.key not in self._assigned:
            self._assigned[call.key] = asyncio.create_task(_Dispatch.connect(call))
        return await (await asyncio.shield(self._assigned[call.key])).open()

    async def evaluate(self, call: Evaluate) -> Scored | None:
        if not (connecting := self._assigned.get(call.key)):
            return None
        return (await (await asyncio.shield(connecting)).perform(call)).scored

    async def release(self, call: Release) -> None:
        connecting = self._assigned.pop(call.key, None)
        if connecting and not connecting.cancel() and not connecting.exception():
            await asyncio.shield(connecting.result().close())


class _Dispatch:
    def __init__(self, key: str, parcel: Bundle, client: distributed.Client) -> None:
        self._key = key
        self._parcel = parcel
        self._client = client
        self._name = f"The cluster at {parcel.manifest.assignment.cluster}"
        self._supplying: dict[str, asyncio.Task[None]] = {}

    @classmethod
    async def connect(cls, call: Assign) -> "_Dispatch":
        parcel, address = await pack(call.assignment), call.assignment.cluster
        client = distributed.Client(address, asynchronous=True, set_as_default=False, timeout=_CONNECT_SECONDS)
        try:
            return cls(call.key, parcel, await asyncio.wait_for(client, _CONNECT_SECONDS))  # a wrong port may be mute
        except (OSError, RuntimeError, TypeError, ValueError, AssertionError) as error:
            why = "" if isinstance(error, OSError) else f" ({error})"
            raise ClusterDown(f"No Dask scheduler answers at {address}{why}. Start it, or give --cluster.") from error

    async def open(self) -> Ready:
        ready = (await self.perform(None)).ready
        assert ready
        with self._explaining():
            return replace(ready, slots=sum((await self._client.nthreads()).values()))

    async def perform(self, asked: Evaluate | None) -> Report:
        """Dask itself gives the task of a lost worker to another. None asks only that the problem be opened."""
        supplied = None
        while not ((report := await self._submit(asked, supplied)).scored or report.ready):
            if report.error:
                code, message = report.error
                raise errors.from_wire({"code": code, "message": f"On the worker {report.worker}: {message}"})
            await self._supply(supplied := report.worker)
        return report

    async def close(self) -> None:
        with contextlib.suppress(SkydError), self._explaining():
            await self._client.run(_errand(), "release", self._key, on_error="ignore")
        await self._client.close()

    async def _submit(self, asked: Evaluate | None, worker: str | None) -> Report:
        where = {"workers": [worker], "allow_other_workers": True} if worker else {}
        with self._explaining():
            job, packed = f"skyd-{uuid.uuid4().hex}", msgspec.msgpack.encode(asked)
            future = self._client.submit(_errand(), "work", self._key, job, packed, key=job, **where)
            try:
                return msgspec.msgpack.decode(await self._unless_deserted(future), type=Report)
            finally:
                future.release()

    async def _unless_deserted(self, future: Awaitable[bytes]) -> bytes:
        """A batch system may take a while to replace its workers."""
        result, staffed = asyncio.ensure_future(future), time.monotonic()
        try:
            while not (await asyncio.wait([result], timeout=_POLL_SECONDS))[0]:
                if await self._client.nthreads():
                    staffed = time.monotonic()
                elif time.monotonic() - staffed > _DESERTED_SECONDS:
                    raise ClusterDown(f"{self._name} has had no workers for {_DESERTED_SECONDS} s. Start some.")
            if result.cancelled():
                raise ConnectionError
            return result.result()
        finally:
            result.cancel()

    async def _supply(self, worker: str) -> None:
        """All of a worker's slots find out at once that it lacks the problem."""
        if worker not in self._supplying:
            self._supplying[worker] = asyncio.create_task(self._send_files(worker))
            self._supplying[worker].add_done_callback(lambda _: self._supplying.pop(worker))
        await asyncio.shield(self._supplying[worker])

    async def _send_files(self, worker: str) -> None:
        async def call(*arguments: object) -> Any:
            return (await self._client.run(_errand(), *arguments, workers=[worker]))[worker]

        manifest = msgspec.msgpack.encode(self._parcel.manifest)
        with self._explaining():
            try:
                while lacking := await call("lodge", self._key, manifest):
                    for batch in _batches(self._parcel.contents, lacking):
                        await call("store", batch)
            except OSError:
                await asyncio.sleep(_POLL_SECONDS)
                if worker in await self._client.nthreads():  # else it was lost, and the job goes to another
                    raise

    @contextlib.contextmanager
    def _explaining(self) -> Iterator[None]:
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


def _errand() -> Callable[..., Coroutine[None, None, Any]]:
    """A local function is pickled whole, so a scheduler needs no skyd, and a worker that has none can say so."""
    wanted = __version__

    async def errand(method: str, *arguments: object, dask_worker: Any = None) -> Any:
        import distributed

        worker = dask_worker or distributed.get_worker()
        try:
            import skyd_protocol

            if skyd_protocol.__version__ != wanted:
                raise ImportError(f"it has version {skyd_protocol.__version__}")
            from skyd_daemon.cluster.node.host import outpost_of
        except ImportError as error:
            raise ImportError(f"The worker {worker.address} cannot run skyd: {error}") from None
        return await getattr(outpost_of(worker), method)(*arguments)

    return errand


def _batches(contents: Mapping[str, bytes], hashes: Sequence[str]) -> Iterator[dict[str, bytes]]:
    batch, size = {}, 0
    for each in hashes:
        batch[each], size = contents[each], size + len(contents[each])
        if size > _BATCH_BYTES or each == hashes[-1]:
            yield batch
            batch, size = {}, 0
