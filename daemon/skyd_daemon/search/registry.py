"""All the searches that the daemon knows: starts them, finds them by ref, and decides which stay in memory."""

import asyncio
import contextlib
import dataclasses
import gc
import re
import shutil
import time
import weakref
from collections import deque
from collections.abc import Iterable, Iterator
from functools import partial

from msgspec.structs import replace

from skyd_daemon.execution.machine import Machine
from skyd_daemon.problems.kinds import kind_of
from skyd_daemon.runner.sandbox import kernel
from skyd_daemon.search.kept_variables import KeptVariables
from skyd_daemon.search.recovery import RecoveryFiles, RecoveryInfo
from skyd_daemon.search.resources import ClientLink, SearchResources
from skyd_daemon.search.results import files, summaries
from skyd_daemon.search.search import Search
from skyd_daemon.search.setup import open_search, reopen
from skyd_daemon.search.state import endings
from skyd_daemon.search.state.event_log import EventLog
from skyd_daemon.search.state.ledger import Ledger
from skyd_daemon.search.watcher import Watcher
from skyd_daemon.store.journal import Journal
from skyd_protocol import events, home
from skyd_protocol.errors import Interrupted, NotFound, Refused
from skyd_protocol.records import Summary
from skyd_protocol.specs import Budget, Origin, ProblemSpec, SearchSpec

_SETTLED_KEPT_IN_MEMORY = 4
_MOST_MATCHES_LISTED = 5
_LONGEST_SLUG = 40


class Registry:
    """Owns the `Search` objects. There is never more than one for a ref.

    A search stays in memory while it runs or has a viewer, and for a short while after it settles or is read. After
    that, it is loaded from the journal when it is next asked for.
    """

    def __init__(self, journal: Journal, machine: Machine) -> None:
        self.journal = journal
        self.machine = machine
        self.variables = KeptVariables(machine.home / home.VARIABLES)
        self._loaded: weakref.WeakValueDictionary[str, Search] = weakref.WeakValueDictionary()
        # These three are what keeps a search in `_loaded`.
        self.running: set[Search] = set()
        self._viewed: set[Search] = set()
        self._recently_settled: deque[Search] = deque(maxlen=_SETTLED_KEPT_IN_MEMORY)
        self._used_since_tidy = False
        self._has_garbage = False
        self._recovery_files = RecoveryFiles(machine.home / home.RECOVERY)
        self._watcher = Watcher()
        self._loading = asyncio.Lock()
        """Held while a search is created or loaded, so that no ref is given out or loaded twice."""

    async def start(self, definition: ProblemSpec, spec: SearchSpec, client: ClientLink) -> Search:
        """Open a problem and record a new search on it. If the problem cannot be opened, nothing is recorded."""
        await self.journal.check_room()
        earlier = None
        if spec.origin:
            earlier = (await self.find(spec.origin.ref)).event_log
            spec = replace(spec, origin=replace(spec.origin, ref=earlier.ledger.started.ref))
        new = await open_search(definition, spec, client, self.journal, self.machine, earlier)
        try:
            async with self._loading:
                ref = await self._new_ref(spec.name, new.resources.problem.info.name)
                started = new.events[0]
                assert isinstance(started, events.Started)
                await asyncio.to_thread(self._recovery_files.write, ref, started, new.resources)
                await self._keep_variables(ref, definition, new.resources)
                event_log = await EventLog.create(self.journal, ref, new.events, new.texts)
                search = self._register(event_log, new.resources)
        except BaseException:
            await new.resources.problem.aclose()
            raise
        await search.save()
        return search

    async def rescore(self, earlier: Search, client: ClientLink) -> Search:
        """Start a search that is like the earlier one, and that scores its candidates under the evaluator as it is."""
        if earlier.ledger.started.problem.called_back:
            raise Refused(f"The evaluator of {earlier.ref} lived in its script. Start a search from it there.")
        origin = Origin(earlier.ref, only_rescores=True)
        spec = replace(earlier.ledger.spec, origin=origin, output_dir=None, selector="daemon", policy="daemon")
        client = dataclasses.replace(client, cluster=spec.cluster)
        return await self.start(await earlier.event_log.definition(), spec, client)

    async def matching(self, prefix: str) -> list[Search]:
        """Return the search that a ref names or, for a prefix, all that have it, the oldest first."""
        refs = sorted(await self.journal.refs(prefix))
        if not refs or any(prefix in (ref, _run_id(ref)) for ref in refs):
            return [await self.find(prefix)]
        return [await self.find(ref) for ref in refs]

    async def rescored_by(self, ledgers: Iterable[Ledger]) -> dict[str, Ledger]:
        """Return the searches that these have scored again, and so on back. A removed one is left out."""
        found = {}
        waiting = list(ledgers)
        while waiting:
            ref = waiting.pop().rescored_ref
            if ref and ref in await self.journal.refs(ref):
                found[ref] = (await self.find(ref)).ledger
                waiting.append(found[ref])
        return found

    async def resume(self, search: Search, extra: Budget, client: ClientLink) -> None:
        """Add to a search's budget, and if it has settled, reopen it with this client's settings."""
        await self.journal.check_room()
        ref, spec = search.ref, search.ledger.spec
        if not search.ledger.state.settled:
            if client.cluster not in (None, spec.cluster):
                raise Refused(f"{ref} is running. To move it to that cluster, stop it first: skyd stop {ref}")
            if client.models not in ((), spec.models):
                raise Refused(f"{ref} is running. To change its model, stop it first: skyd stop {ref}")
        await search.resume(extra, partial(self._reopen_for_client, search, client))

    async def find(self, ref: str | None) -> Search:
        """Return the search with this ref, run id or unique prefix. With None, return the most recently active."""
        self._used_since_tidy = True
        if ref and (search := self._loaded.get(ref)):
            return search
        full_ref = await self._resolve(ref) if ref else await self._latest_ref()
        async with self._loading:
            if search := self._loaded.get(full_ref):
                return search
            history = await self.journal.events(full_ref)
            if not history:
                raise NotFound(f"{full_ref} has been removed.")
            event_log = await asyncio.to_thread(EventLog, self.journal, history)
            return self._register(event_log, None)

    async def open(self, ref: str | None) -> Search:
        """Like `find`, but also look at the search's files, so that its summary says whether it is stale."""
        search = await self.find(ref)
        await self._watcher.catch_up(search)
        return search

    async def summaries(self, offset: int, limit: int) -> list[Summary]:
        """Return a page of summaries, the most recently active search first."""
        page = []
        for ref in await self.journal.refs(offset=offset, limit=limit):
            with contextlib.suppress(NotFound):  # it was removed meanwhile
                page.append(await self._summary(ref))
        return page

    async def _summary(self, ref: str) -> Summary:
        if search := self._loaded.get(ref):
            return search.summary()
        if kept := await summaries.kept(self.journal, ref):
            return replace(kept, folder=str(self.machine.home / home.RUNS / ref))  # the home may have been moved
        summary = (await self.find(ref)).summary()
        await summaries.keep(self.journal, summary)
        return summary

    @contextlib.contextmanager
    def viewing(self, search: Search) -> Iterator[None]:
        """Count a viewer of the search. While it has one, it stays in memory and its file is watched."""
        search.viewers += 1
        self._viewed.add(search)
        self._update_watcher()
        try:
            yield
        finally:
            search.viewers -= 1
            if not search.viewers:
                self._viewed.discard(search)
            self._update_watcher()

    async def remove(self, search: Search) -> None:
        """Delete a settled search and its results. A folder that the user named for them is the user's, and stays."""
        if search.ledger.state.settled:
            await search.steering.cancel_rejudging()
        async with search.event_log.lock:
            if not search.ledger.state.settled:
                raise Refused(f"{search.ref} is running. Stop it first: skyd stop {search.ref}")
            await search.event_log.remove()
            self._loaded.pop(search.ref, None)
            await self.variables.forget(search.ref)
            await asyncio.to_thread(shutil.rmtree, search.folder.parent, ignore_errors=True)
        await self.journal.shrink()

    async def recover(self) -> None:
        """Clear up after a daemon that died, and take over its searches."""
        await asyncio.to_thread(self.machine.sandboxes.scratch.sweep)
        recovery_infos = await asyncio.to_thread(self._recovery_files.read_all)
        unsettled = await self.journal.unsettled()
        for ref in recovery_infos.keys() - unsettled:
            if ref in await self.journal.refs(ref):  # it settled, but its results may not have been written
                search = await self.find(ref)
                await files.save(search.event_log, search.summary())
            self._recovery_files.delete(ref)
        for ref in unsettled:
            search = await self.find(ref)
            info = recovery_infos.get(ref, RecoveryInfo(ref))
            search.recover(partial(self._reopen_after_crash, search, info))
        await asyncio.sleep(0)  # let each recovery take its search's lock before any client can

    def note_garbage(self) -> None:
        """Have the next `tidy` free memory. Call this after work outside a search that held a function's inputs."""
        self._has_garbage = True

    def tidy(self) -> None:
        """Free memory; call this now and then. Settled searches go if nobody has asked for any since the last call."""
        if self._recently_settled and not self._used_since_tidy:
            self._recently_settled.clear()
            self._has_garbage = True
        if self._has_garbage:
            gc.collect()  # a search refers to itself, so dropping the last reference to it is not enough
            kernel.return_free_memory()
        self._used_since_tidy = False
        self._has_garbage = False

    async def close(self) -> None:
        """Stop every search, because the daemon is stopping."""
        await asyncio.gather(*(search.stop(endings.DAEMON_STOPPED) for search in list(self._loaded.values())))
        await self._watcher.close()

    async def stop_tied_to(self, tie: object) -> None:
        """Stop the searches that were tied to a client which has gone."""
        tied = [search for search in self.running if search.resources and search.resources.client.tie is tie]
        await asyncio.gather(*(search.stop(endings.CLIENT_GONE) for search in tied))

    async def _latest_ref(self) -> str:
        refs = await self.journal.refs(limit=1)
        if not refs:
            raise NotFound("There are no searches yet. Start one with `skyd evolve`.")
        return refs[0]

    async def _resolve(self, prefix: str) -> str:
        """Return the one full ref that the prefix stands for. A whole ref or run id wins over longer ones."""
        matches = await self.journal.refs(prefix)
        if exact := [ref for ref in matches if prefix in (ref, _run_id(ref))]:
            matches = exact
        # Runs that start in one second are RUN, RUN-2 and so on. Once RUN is removed, it must not come to mean RUN-2.
        matches = [ref for ref in matches if not re.match(r"-\d+/", ref.removeprefix(prefix))]
        if not matches:
            raise NotFound(f"No search matches {prefix!r}. `skyd list` shows them.")
        if len(matches) > 1:
            listing = ", ".join(matches[:_MOST_MATCHES_LISTED])
            if len(matches) > _MOST_MATCHES_LISTED:
                listing += ", ..."
            raise NotFound(f"{prefix!r} matches {len(matches)} searches: {listing}. Give more of one.")
        return matches[0]

    async def _new_ref(self, search_name: str | None, problem_name: str) -> str:
        """Return an unused ref, such as `20260131-120000-dedupe/dedupe`."""
        base = f"{time.strftime('%Y%m%d-%H%M%S')}-{_slug(search_name or problem_name)}"
        taken = {_run_id(ref) for ref in await self.journal.refs(base)}
        run_id, number = base, 1
        while run_id in taken:
            number += 1
            run_id = f"{base}-{number}"
        return f"{run_id}/{_slug(problem_name)}"

    async def _reopen_for_client(self, search: Search, client: ClientLink) -> SearchResources:
        definition = await search.event_log.definition()
        resources = await self._reopen(search, definition, client)
        spec = search.ledger.spec
        started = replace(search.ledger.started, spec=replace(spec, models=client.models or spec.models))
        try:
            await asyncio.to_thread(self._recovery_files.write, search.ref, started, resources)
            await self._keep_variables(search.ref, definition, resources)
        except BaseException:
            await resources.problem.aclose()
            raise
        return resources

    async def _reopen_after_crash(self, search: Search, info: RecoveryInfo) -> SearchResources:
        if info.lacking:
            raise Interrupted(f"the daemon ended while it ran, and it cannot go on without {info.lacking}")
        await self.journal.check_room()
        return await self._reopen(search, await search.event_log.definition(), info.client)

    async def _reopen(self, search: Search, definition: ProblemSpec, client: ClientLink) -> SearchResources:
        client = dataclasses.replace(client, variables=await self.variables.recall(search.ref, client.variables))
        return await reopen(definition, search.ledger, client, self.journal, self.machine)

    async def _keep_variables(self, ref: str, definition: ProblemSpec, resources: SearchResources) -> None:
        variables = {name: resources.client.variables[name] for name in kind_of(definition).kept_variables}
        await self.variables.keep(ref, variables, resources.secret_variables)

    def _register(self, event_log: EventLog, resources: SearchResources | None) -> Search:
        search = Search(event_log, resources, self.machine, self.variables, self._on_search_state)
        self._loaded[search.ref] = search
        return search

    def _on_search_state(self, search: Search) -> None:
        if search.ledger.state.settled:
            if search in self.running:
                self._recovery_files.delete(search.ref)
            self.running.discard(search)
            self._recently_settled.append(search)
            self._used_since_tidy = True
            self._has_garbage = True
        else:
            self.running.add(search)
        self._update_watcher()

    def _update_watcher(self) -> None:
        self._watcher.watch((*self.running, *self._viewed))


def _run_id(ref: str) -> str:
    return ref.partition("/")[0]


def _slug(name: str) -> str:
    """Return the name in a form that is safe as a folder's name."""
    return re.sub(r"[^\w.]+", "-", name).strip("-.")[:_LONGEST_SLUG] or "search"
