"""What skyd keeps in a Dask worker: the problems that are open there, on the same runner and sandbox as at home."""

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

from skyd_daemon.cluster.messages import Manifest, Report
from skyd_daemon.cluster.node.unpack import FileStore
from skyd_daemon.errors import NeedsUser
from skyd_daemon.execution.idle_timer import IdleTimer
from skyd_daemon.execution.machine import Machine
from skyd_daemon.problems.base import OpenProblem, Scored
from skyd_daemon.problems.kind import OpenOptions
from skyd_daemon.problems.kinds import kind_of
from skyd_daemon.problems.masked import MaskedProblem
from skyd_daemon.problems.portable import PathMap
from skyd_daemon.problems.remote import Evaluate, Ready
from skyd_daemon.runner.sandbox.scratch import remove
from skyd_daemon.secrets.project import ProjectSecrets
from skyd_protocol.errors import ClusterDown, SkydError

_REMEMBERED_RELEASES = 10_000
_POLL_SECONDS = 0.25


class _HostedProblem:
    """One problem on this worker. It starts to open at once, and its jobs wait for that."""

    def __init__(self, manifest: Manifest, tree: Path, store: FileStore, machine: Machine) -> None:
        self.idle_timer = IdleTimer()
        self.jobs: set[asyncio.Task[Report]] = set()
        self._paths = PathMap(manifest.roots, tree)
        self._tree = tree
        self._opening = asyncio.create_task(self._open(manifest, store, machine))

    async def run_job(self, request: Evaluate | None, worker: str) -> Report:
        problem = await asyncio.shield(self._opening)
        if request is None:
            return Report(worker, ready=self._ready(problem))
        return Report(worker, scored=await self._evaluate(problem, request))

    async def close(self) -> None:
        self.idle_timer.cancel()
        tasks = [self._opening, *self.jobs]
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)
        if not self._opening.cancelled() and not self._opening.exception():
            await self._opening.result().aclose()
        await asyncio.to_thread(remove, self._tree)

    async def _open(self, manifest: Manifest, store: FileStore, machine: Machine) -> OpenProblem:
        await asyncio.to_thread(store.lay_out, manifest, self._tree)
        assignment = kind_of(manifest.assignment.spec).on_worker(manifest.assignment, self._paths)
        kind = kind_of(assignment.spec)
        options = OpenOptions(machine, assignment.seed, variables=assignment.variables)
        # A worker may have its own value for a secret variable, which the daemon does not know.
        secrets = ProjectSecrets(kind.secret_sources, machine.scanner, assignment.variables)
        return await MaskedProblem.open(functools.partial(kind.open, options), secrets)

    def _ready(self, problem: OpenProblem) -> Ready:
        files = [self._paths.to_daemon(path) for path in problem.info.files]
        notes = tuple(self._paths.to_daemon(note) for note in problem.prompt_context.notes)
        return Ready(problem.info.sandbox, files, notes)

    async def _evaluate(self, problem: OpenProblem, request: Evaluate) -> Scored:
        await problem.add_calls(request.added_calls)
        # The project's root may lie elsewhere in the copy, so the candidate's files are placed again.
        placed = await problem.restore(request.code.source)
        code = dataclasses.replace(request.code, files=placed.files, changed=placed.changed)
        scored = await problem.evaluate(code, request.holdout)
        evaluation = scored.evaluation
        if evaluation.error:
            evaluation = replace(evaluation, error=self._paths.to_daemon(evaluation.error))
        return Scored(evaluation, scored.texts)


class ProblemHost:
    """The cluster service calls its public methods. Its files lie in the worker's own folder, which Dask clears up."""

    def __init__(self, worker: distributed.Worker) -> None:
        folder = Path(worker.local_directory, "skyd").resolve()
        self._worker = worker
        self._trees = folder / "problems"
        self._trees.mkdir(mode=0o700, parents=True, exist_ok=True)
        # The store holds what a solution may not read, so it lies in the home that every sandbox hides.
        self._store = FileStore(folder / "home" / "store")
        self._machine = Machine(folder / "home", scratch=folder)
        self._problems: dict[str, _HostedProblem] = {}
        self._released: LRUCache[str, None] = LRUCache(_REMEMBERED_RELEASES)
        """The keys that have been released, since a release may overtake the request that it ends."""

    async def add_problem(self, key: str, packed_manifest: bytes) -> list[str]:
        """Open the problem, or else return the hashes of the files that must be added first."""
        manifest = msgspec.msgpack.decode(packed_manifest, type=Manifest)
        missing_hashes = await asyncio.to_thread(self._store.missing_hashes, manifest)
        if not missing_hashes and key not in self._problems and key not in self._released:
            self._problems[key] = _HostedProblem(manifest, self._trees / uuid.uuid4().hex, self._store, self._machine)
        return missing_hashes

    async def add_files(self, contents: Mapping[str, bytes]) -> None:
        await asyncio.to_thread(self._store.add, contents)

    async def work(self, key: str, job: str, packed_request: bytes) -> bytes:
        """Do the Dask task `job` on a problem, and return a packed `Report`."""
        try:
            report = await self._work(key, job, msgspec.msgpack.decode(packed_request, type=Evaluate | None))
        except NeedsUser as needs_user:
            report = self._report_error(needs_user.error)
        except SkydError as error:
            report = self._report_error(error)
        return msgspec.msgpack.encode(report)

    async def release(self, key: str) -> None:
        self._released[key] = None
        await self._close_problem(key)

    async def _work(self, key: str, job: str, request: Evaluate | None) -> Report:
        if key in self._released:
            raise ClusterDown("The job was withdrawn.")
        problem = self._problems.get(key)
        if problem is None:
            return Report(self._worker.address)
        task = asyncio.create_task(problem.run_job(request, self._worker.address))
        problem.jobs.add(task)
        # The problem is closed once it has been idle for long, since its daemon may die without a word.
        with problem.idle_timer.in_use(functools.partial(self._close_problem, key)):
            await self._wait_or_cancel(task, job)
        problem.jobs.remove(task)
        if task.cancelled():
            raise ClusterDown("The job was withdrawn.")
        return task.result()

    async def _wait_or_cancel(self, task: asyncio.Task[Report], job: str) -> None:
        """Dask does not stop a job that nobody waits for any more. It only marks it, so the mark is polled."""
        while True:
            await asyncio.wait([task], timeout=_POLL_SECONDS)
            if task.done():
                return
            if self._worker.state.tasks[job].state == "cancelled" and not task.cancelling():
                task.cancel()

    def _report_error(self, error: SkydError) -> Report:
        message = re.sub(rf"{re.escape(str(self._trees))}/\w+", "", str(error))
        return Report(self._worker.address, error=(error.code, message))

    async def _close_problem(self, key: str) -> None:
        if problem := self._problems.pop(key, None):
            await problem.close()


@functools.cache
def host_of(worker: distributed.Worker) -> ProblemHost:
    return ProblemHost(worker)
