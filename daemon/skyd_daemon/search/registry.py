"""All the searches that the daemon knows: starting one, and finding one by its ref."""

import asyncio
import re
import time
import weakref
from collections import deque
from functools import partial

import msgspec

from skyd_daemon import agents, problems, strategies
from skyd_daemon.execution.machine import Machine
from skyd_daemon.search.attempt import Crew
from skyd_daemon.search.record import Record
from skyd_daemon.search.search import Search
from skyd_daemon.store.journal import Journal, hash_of
from skyd_protocol import events
from skyd_protocol.errors import InvalidParams, NotFound
from skyd_protocol.records import BASELINE_ID
from skyd_protocol.specs import Budget, FunctionSpec, SearchSpec
from skyd_protocol.states import State

_RECENTLY_READ = 4


class Registry:
    """A search is in memory once at most: for as long as it runs, and briefly after it is read."""

    def __init__(self, journal: Journal, machine: Machine) -> None:
        self.journal = journal
        self.machine = machine
        self.running: set[Search] = set()
        self._loaded: weakref.WeakValueDictionary[str, Search] = weakref.WeakValueDictionary()
        self._recent: deque[Search] = deque(maxlen=_RECENTLY_READ)
        self._lock = asyncio.Lock()

    async def start(self, definition: FunctionSpec, spec: SearchSpec, environment: dict[str, str]) -> Search:
        """Nothing is recorded of a problem that cannot be opened."""
        strategies.named(spec.search)
        if spec.budget == Budget():
            raise InvalidParams("A search needs a budget, such as a number of evaluations, or it would never end.")
        crew = await self._hire(definition, spec, environment)
        try:
            evaluation = await crew.problem.score_baseline()
            baseline, text = crew.problem.baseline, msgspec.json.encode(definition).decode()
            history: list[events.Event] = [
                events.Started(crew.problem.info, spec, hash_of(text)),
                events.CandidateWritten(0, BASELINE_ID, hash_of(baseline.source), baseline.fingerprint),
                events.CandidateScored(BASELINE_ID, evaluation),
            ]
            async with self._lock:
                ref = await self._new_ref(crew.problem.info.name)
                return self._remember(await Record.create(self.journal, ref, history, [text, baseline.source]), crew)
        except BaseException:
            await crew.problem.aclose()
            raise

    async def resume(self, search: Search, more: Budget, environment: dict[str, str]) -> None:
        definition = await self.definition(search)
        await search.resume(more, partial(self._hire, definition, search.ledger.spec, environment))

    async def definition(self, search: Search) -> FunctionSpec:
        return msgspec.json.decode(await self.journal.text(search.ledger.started.definition), type=FunctionSpec)

    async def find(self, ref: str | None) -> Search:
        if ref and (search := self._loaded.get(ref)):
            return search
        matches = await self.journal.refs(ref or "", limit=-1 if ref else 1)
        matches = [each for each in matches if ref in (each, each.partition("/")[0])] or matches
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
            search = self._loaded.get(matches[0])
            return search or self._remember(Record(self.journal, await self.journal.events(matches[0])), None)

    async def recover(self) -> None:
        for ref in await self.journal.unsettled():
            await (await self.find(ref)).recover()

    async def close(self) -> None:
        await asyncio.gather(*(search.close(State.STOPPED, "the daemon was stopped") for search in list(self.running)))

    async def _hire(self, definition: FunctionSpec, spec: SearchSpec, environment: dict[str, str]) -> Crew:
        # The agent comes first, so that its process starts while the problem opens.
        agent = agents.hire(spec, self.machine, environment)
        problem = await problems.open_problem(definition, self.machine, spec.seed)
        try:
            await agent.check(spec.budget)
        except BaseException:
            await problem.aclose()
            raise
        return Crew(problem, agent)

    async def _new_ref(self, name: str) -> str:
        slug = re.sub(r"[^\w.]+", "-", name).strip("-.")[:40] or "search"
        run = f"{time.strftime('%Y%m%d-%H%M%S')}-{slug}"
        taken = len(await self.journal.refs(run))
        return f"{run}-{taken + 1}/{slug}" if taken else f"{run}/{slug}"

    def _remember(self, record: Record, crew: Crew | None) -> Search:
        search = self._loaded[record.ledger.started.ref] = Search(record, crew, self._hold)
        return search

    def _hold(self, search: Search) -> None:
        if search.ledger.state.settled:
            self.running.discard(search)
            self._recent.append(search)
        else:
            self.running.add(search)
