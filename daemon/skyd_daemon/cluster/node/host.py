"""What skyd keeps in a Dask worker: the problems that it has open there, on the same runner and sandbox as at home."""

import asyncio
import dataclasses
import functools
import re
import uuid
from collections.abc import Mapping
from pathlib import Path

import distributed
import msgspec
from cachetools import LRUCache
from msgspec.structs import replace

from skyd_daemon.cluster.node.unpack import PathMap, Store
from skyd_daemon.cluster.service.pack import Manifest
from skyd_daemon.errors import NeedsUser
from skyd_daemon.execution.idle_timer import IdleTimer
from skyd_daemon.execution.machine import Machine
from skyd_daemon.problems.base import OpenProblem, Scored
from skyd_daemon.problems.kind import OpenOptions
from skyd_daemon.problems.kinds import kind_of
from skyd_daemon.problems.masked import MaskedProblem
from skyd_daemon.problems.remote import Evaluate, Ready
from skyd_daemon.runner.sandbox.scratch import remove
from skyd_daemon.secrets.project import ProjectSecrets
from skyd_protocol.errors import ClusterDown, SkydError

_REMEMBERED_ENDS = 10_000
_POLL_SECONDS = 0.25


class Report(msgspec.Struct, frozen=True):
    """With neither a result nor an error, `worker` must first be sent the problem."""

    worker: str
    ready: Ready | None = None
    scored: Scored | None = None
    error: tuple[int, str] | None = None


class _HostedProblem:
    """One problem, which is opened for its first job."""

    def __init__(self, manifest: Manifest, tree: Path, store: Store, machine: Machine) -> None:
        self.idle_timer = IdleTimer()
        self.jobs: set[asyncio.Task[Report]] = set()
        self.relocation = PathMap(manifest, tree)
        self._tree = tree
        self._opening = asyncio.create_task(self._open(manifest, store, machine))

    async def _open(self, manifest: Manifest, store: Store, machine: Machine) -> OpenProblem:
        await asyncio.to_thread(store.lay_out, manifest, self._tree)
        given = self.relocation.assignment()

        kind = kind_of(given.spec)
        opening = functools.partial(kind.open, OpenOptions(machine, given.seed, variables=given.variables))
        # A worker may have its own value for a secret variable, which the daemon does not know.
        return await MaskedProblem.open(opening, ProjectSecrets(kind.secret_sources, machine.scanner, given.variables))

    async def do(self, asked: Evaluate | None, worker: str) -> Report:
        problem, back = await asyncio.shield(self._opening), self.relocation.back
        if asked is None:
            files, notes = list(map(back, problem.info.files)), tuple(map(back, problem.prompt_context.notes))
            return Report(worker, Ready(problem.info.sandbox, files, notes))
        await problem.add_calls(asked.calls)
        # The project's root may lie elsewhere in the copy, so the candidate's files are placed again.
        placed = await problem.restore(asked.program.source)
        code = dataclasses.replace(asked.program, files=placed.files, changed=placed.changed)
        scored = await problem.evaluate(code, asked.holdout)
        evaluation = replace(scored.evaluation, error=scored.evaluation.error and back(scored.evaluation.error))
        return Report(worker, scored=Scored(evaluation, scored.texts))

    async def close(self) -> None:
        self.idle_timer.cancel()
        for each in (tasks := [self._opening, *self.jobs]):
            each.cancel()
        await asyncio.wait(tasks)
        if not self._opening.cancelled() and not self._opening.exception():
            await self._opening.result().aclose()
        await asyncio.to_thread(remove, self._tree)


class ProblemHost:
    """The liaison calls its public methods. All its files lie in the worker's own folder, which Dask clears up."""

    def __init__(self, worker: distributed.Worker) -> None:
        folder = Path(worker.local_directory, "skyd").resolve()
        self._worker = worker
        self._address = worker.address
        self._trees = folder / "problems"
        self._trees.mkdir(mode=0o700, parents=True, exist_ok=True)
        # The store holds what a solution may not read, so it lies in the home that every sandbox hides.
        self._store = Store(folder / "home" / "store")
        self._machine = Machine(folder / "home", scratch=folder)
        self._lodgers: dict[str, _HostedProblem] = {}
        self._ended: LRUCache[str, None] = LRUCache(_REMEMBERED_ENDS)
        """The keys whose end may have overtaken their start."""

    async def lodge(self, key: str, packed: bytes) -> list[str]:
        """Take the problem in, or else give the hashes of the files that must come first."""
        manifest = msgspec.msgpack.decode(packed, type=Manifest)
        lacking = await asyncio.to_thread(self._store.lacking, manifest)
        if not lacking and key not in self._lodgers and key not in self._ended:
            self._lodgers[key] = _HostedProblem(manifest, self._trees / uuid.uuid4().hex, self._store, self._machine)
        return lacking

    async def store(self, contents: Mapping[str, bytes]) -> None:
        await asyncio.to_thread(self._store.add, contents)

    async def work(self, key: str, job: str, packed: bytes) -> bytes:
        try:
            report = await self._work(key, job, msgspec.msgpack.decode(packed, type=Evaluate | None))
        except (NeedsUser, SkydError) as raised:
            error = raised.error if isinstance(raised, NeedsUser) else raised
            message = re.sub(rf"{re.escape(str(self._trees))}/\w+", "", str(error))
            report = Report(self._address, error=(error.code, message))
        return msgspec.msgpack.encode(report)

    async def release(self, key: str) -> None:
        self._ended[key] = None
        await self._evict(key)

    async def _work(self, key: str, job: str, asked: Evaluate | None) -> Report:
        if key in self._ended:
            raise ClusterDown("The job was withdrawn.")
        if not (lodger := self._lodgers.get(key)):
            return Report(self._address)
        lodger.jobs.add(task := asyncio.create_task(lodger.do(asked, self._address)))
        with lodger.idle_timer.in_use(functools.partial(self._evict, key)):  # its daemon may die without a word
            while not (await asyncio.wait([task], timeout=_POLL_SECONDS))[0]:
                # Dask only marks a task that nobody waits for any more.
                if self._worker.state.tasks[job].state == "cancelled" and not task.cancelling():
                    task.cancel()
        lodger.jobs.remove(task)
        if task.cancelled():
            raise ClusterDown("The job was withdrawn.")
        return task.result()

    async def _evict(self, key: str) -> None:
        if lodger := self._lodgers.pop(key, None):
            await lodger.close()


@functools.cache
def outpost_of(worker: distributed.Worker) -> ProblemHost:
    return ProblemHost(worker)
