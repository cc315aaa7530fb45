"""All the searches that the daemon knows: starting one, and finding one by its ref."""

import asyncio
import contextlib
import gc
import itertools
import re
import shutil
import time
import weakref
from collections import deque
from collections.abc import Iterator
from functools import partial

from msgspec.structs import replace

from skyd_daemon.execution.machine import Machine
from skyd_daemon.runner.sandbox import kernel
from skyd_daemon.search.recovery import RecoveryFiles, RecoveryInfo
from skyd_daemon.search.resources import ClientLink, SearchResources
from skyd_daemon.search.results import files
from skyd_daemon.search.search import Search
from skyd_daemon.search.setup import open_search, reopen
from skyd_daemon.search.state.event_log import EventLog
from skyd_daemon.search.watcher import Watcher
from skyd_daemon.store.journal import Journal
from skyd_protocol import events, home
from skyd_protocol.errors import Interrupted, NotFound, Refused
from skyd_protocol.specs import Budget, ProblemSpec, SearchSpec

_RECENTLY_READ = 4


class Registry:
    """A search is in memory once at most: for as long as it runs, and briefly after it is read."""

    def __init__(self, journal: Journal, machine: Machine) -> None:
        self.journal = journal
        self.machine = machine
        self.running: set[Search] = set()
        self._loaded: weakref.WeakValueDictionary[str, Search] = weakref.WeakValueDictionary()
        self._recent: deque[Search] = deque(maxlen=_RECENTLY_READ)
        self._viewed: set[Search] = set()
        self._was_used = self._has_garbage = False
        self._carrier = RecoveryFiles(machine.home / home.CARRIED)
        self._watcher = Watcher()
        self._lock = asyncio.Lock()

    async def start(self, definition: ProblemSpec, spec: SearchSpec, client: ClientLink) -> Search:
        """Nothing is recorded of a problem that cannot be opened."""
        await self.journal.check_room()
        opening = await open_search(definition, spec, client, self.journal, self.machine)
        try:
            async with self._lock:
                ref = await self._new_ref(spec.name, opening.resources.problem.info.name)
                started = opening.events[0]
                assert isinstance(started, events.Started)
                await asyncio.to_thread(self._carrier.keep, ref, started, opening.resources)
                search = self._remember(
                    await EventLog.create(self.journal, ref, opening.events, opening.texts), opening.resources
                )
        except BaseException:
            await opening.resources.problem.aclose()
            raise
        await search.save()
        return search

    async def resume(self, search: Search, more: Budget, client: ClientLink) -> None:
        await self.journal.check_room()
        if not search.ledger.state.settled and client.cluster not in (None, search.ledger.spec.cluster):
            raise Refused(f"{search.ref} is running. To move it to that cluster, stop it first: skyd stop {search.ref}")
        if not search.ledger.state.settled and client.models not in ((), search.ledger.spec.models):
            raise Refused(f"{search.ref} is running. To change its model, stop it first: skyd stop {search.ref}")
        await search.resume(more, partial(self._rehire, search, client))

    async def open(self, ref: str | None) -> Search:
        """Like `find`, but for someone who is to be told whether the search is stale."""
        search = await self.find(ref)
        await self._watcher.catch_up(search)
        return search

    @contextlib.contextmanager
    def viewing(self, search: Search) -> Iterator[None]:
        """A search that has a viewer stays in memory, and its file is watched."""
        search.viewers += 1
        self._viewed.add(search)
        self._watch()
        try:
            yield
        finally:
            search.viewers -= 1
            if not search.viewers:
                self._viewed.discard(search)
            self._watch()

    async def find(self, ref: str | None) -> Search:
        self._was_used = True
        if ref and (search := self._loaded.get(ref)):
            return search
        matches = await self.journal.refs(ref or "", limit=-1 if ref else 1)
        matches = [each for each in matches if ref in (each, each.partition("/")[0])] or matches
        # The id of a run that has been removed must not come to mean the next one of that second.
        matches = [each for each in matches if not (ref and re.match(r"-\d+/", each.removeprefix(ref)))]
        if not matches:
            raise NotFound(
                f"No search matches {ref!r}. `skyd list` shows them."
                if ref
                else "There are no searches yet. Start one with `skyd evolve`."
            )
        if len(matches) > 1:
            listing = ", ".join(matches[:5]) + (", ..." if len(matches) > 5 else "")
            raise NotFound(f"{ref!r} matches {len(matches)} searches: {listing}. Give more of one.")
        async with self._lock:
            if search := self._loaded.get(matches[0]):
                return search
            if not (history := await self.journal.events(matches[0])):
                raise NotFound(f"{matches[0]} has been removed.")
            return self._remember(await asyncio.to_thread(EventLog, self.journal, history), None)

    async def remove(self, search: Search) -> None:
        """A folder that the user named for the results is the user's, and stays."""
        if search.ledger.state.settled:
            await search.steering.halt()
        async with search.event_log.lock:
            if not search.ledger.state.settled:
                raise Refused(f"{search.ref} is running. Stop it first: skyd stop {search.ref}")
            await search.event_log.remove()
            self._loaded.pop(search.ref, None)
            await asyncio.to_thread(shutil.rmtree, search.folder.parent, ignore_errors=True)
        await self.journal.shrink()

    async def recover(self) -> None:
        """Clear up after a daemon that died, and take over its searches."""
        await asyncio.to_thread(self.machine.sandboxes.scratch.sweep)
        carried, unsettled = await asyncio.to_thread(self._carrier.all), await self.journal.unsettled()
        for ref in carried.keys() - unsettled:
            if ref in await self.journal.refs(ref):  # its results may not have been written
                search = await self.find(ref)
                await files.save(search.event_log, search.summary())
            self._carrier.drop(ref)
        for ref in unsettled:
            search = await self.find(ref)
            search.recover(partial(self._carry_on, search, carried.get(ref, RecoveryInfo(ref))))
        await asyncio.sleep(0)

    def note_garbage(self) -> None:
        """For work outside a search that has held a function's inputs."""
        self._has_garbage = True

    def tidy(self) -> None:
        """Call now and then. Settled searches leave memory once nobody has asked for any since the last call."""
        if not self._was_used:
            self._has_garbage |= bool(self._recent)
            self._recent.clear()
        if self._has_garbage:
            gc.collect()  # a search refers to itself
            kernel.return_free_memory()
        self._was_used = self._has_garbage = False

    async def close(self) -> None:
        await asyncio.gather(*(search.stop("the daemon was stopped") for search in list(self._loaded.values())))
        await self._watcher.close()

    async def untie(self, tie: object) -> None:
        """Stop the searches that were tied to a client which has gone."""
        tied = [each for each in self.running if each.resources and each.resources.client.tie is tie]
        await asyncio.gather(*(search.stop("its script was interrupted, or has ended") for search in tied))

    async def _rehire(self, search: Search, client: ClientLink) -> SearchResources:
        resources = await reopen(await search.event_log.definition(), search.ledger, client, self.journal, self.machine)
        spec = search.ledger.spec
        started = replace(search.ledger.started, spec=replace(spec, models=client.models or spec.models))
        try:
            await asyncio.to_thread(self._carrier.keep, search.ref, started, resources)
        except BaseException:
            await resources.problem.aclose()
            raise
        return resources

    async def _carry_on(self, search: Search, carried: RecoveryInfo) -> SearchResources:
        if carried.lacking:
            raise Interrupted(f"the daemon ended while it ran, and it cannot go on without {carried.lacking}")
        await self.journal.check_room()
        return await reopen(
            await search.event_log.definition(), search.ledger, carried.client, self.journal, self.machine
        )

    async def _new_ref(self, name: str | None, problem: str) -> str:
        run = f"{time.strftime('%Y%m%d-%H%M%S')}-{_slug(name or problem)}"
        taken = {each.partition("/")[0] for each in await self.journal.refs(run)}
        runs = itertools.chain([run], (f"{run}-{number}" for number in itertools.count(2)))
        return f"{next(each for each in runs if each not in taken)}/{_slug(problem)}"

    def _remember(self, event_log: EventLog, resources: SearchResources | None) -> Search:
        search = self._loaded[event_log.ledger.started.ref] = Search(event_log, resources, self.machine, self._hold)
        return search

    def _hold(self, search: Search) -> None:
        if search.ledger.state.settled:
            if search in self.running:
                self._carrier.drop(search.ref)
            self.running.discard(search)
            self._recent.append(search)
            self._was_used = self._has_garbage = True
        else:
            self.running.add(search)
        self._watch()

    def _watch(self) -> None:
        self._watcher.watch((*self.running, *self._viewed))


def _slug(name: str) -> str:
    return re.sub(r"[^\w.]+", "-", name).strip("-.")[:40] or "search"
