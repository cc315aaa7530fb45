"""Translates each method into a call on the searches. No search logic lives here."""

import itertools
from collections.abc import Callable

from skyd_daemon.problems.function import accepting
from skyd_daemon.rpc.connection import Handlers
from skyd_daemon.rpc.subscriptions import Subscriptions
from skyd_daemon.search import results
from skyd_daemon.search.registry import Registry
from skyd_protocol import methods as m
from skyd_protocol.records import Action, Candidate, Edit, Outcome, Selection, Source, Summary
from skyd_protocol.specs import SearchSpec
from skyd_protocol.states import State
from skyd_protocol.verdicts import Judgement


class Session:
    """What one connection may ask for."""

    def __init__(
        self,
        registry: Registry,
        subscriptions: Subscriptions,
        describe: Callable[[], m.DaemonInfo],
        stop: Callable[[], None],
    ) -> None:
        self._registry = registry
        self._find = registry.find
        self._subscriptions = subscriptions
        self._describe = describe
        self._stop = stop

    def handlers(self) -> Handlers:
        return {
            m.INITIALIZE: self.initialize,
            m.SHUTDOWN: self.shutdown,
            m.START: self.start,
            m.SELECT: self.select,
            m.PROPOSE: self.propose,
            m.RUN: self.run,
            m.STEP: self.step,
            m.FINISH: self.finish,
            m.CLOSE: self.close,
            m.STOP: self.stop,
            m.RESUME: self.resume,
            m.OPEN_SEARCH: self.open_search,
            m.LIST_SEARCHES: self.list_searches,
            m.CANDIDATES: self.candidates,
            m.SOURCE: self.source,
            m.SUBSCRIBE: self.subscribe,
            m.UNSUBSCRIBE: self.unsubscribe,
            m.ACCEPT_EDIT: self.accept_edit,
            m.CHECK: self.check,
        }

    async def initialize(self, params: m.InitializeParams) -> m.DaemonInfo:
        return self._describe()

    async def shutdown(self, params: m.NoParams) -> None:
        self._stop()

    async def start(self, params: m.StartParams) -> Summary:
        spec = SearchSpec(**{name: getattr(params, name) for name in SearchSpec.__struct_fields__})
        return (await self._registry.start(params.problem, spec, params.environment)).ledger.summary()

    async def select(self, params: m.RefParams) -> Selection | None:
        return (await self._find(params.ref)).select()

    async def propose(self, params: m.RefParams) -> Action | None:
        return (await self._find(params.ref)).propose()

    async def run(self, params: m.RunParams) -> Outcome:
        return await (await self._find(params.ref)).run(params.action)

    async def step(self, params: m.RefParams) -> Outcome | None:
        return await (await self._find(params.ref)).step()

    async def finish(self, params: m.FinishParams) -> Summary:
        search = await self._find(params.ref)
        await search.finish(params.wait)
        return search.ledger.summary()

    async def close(self, params: m.RefParams) -> Summary:
        return await self._settle(params, "it was closed with budget left")

    async def stop(self, params: m.RefParams) -> Summary:
        return await self._settle(params, "it was stopped on request")

    async def _settle(self, params: m.RefParams, reason: str) -> Summary:
        search = await self._find(params.ref)
        await search.close(State.STOPPED, reason)
        return search.ledger.summary()

    async def resume(self, params: m.ResumeParams) -> Summary:
        search = await self._find(params.ref)
        await self._registry.resume(search, params.add, params.environment)
        return search.ledger.summary()

    async def open_search(self, params: m.RefParams) -> Summary:
        return (await self._find(params.ref)).ledger.summary()

    async def list_searches(self, params: m.ListParams) -> list[Summary]:
        refs = await self._registry.journal.refs(offset=params.offset, limit=params.limit)
        return [(await self._find(ref)).ledger.summary() for ref in refs]

    async def candidates(self, params: m.CandidatesParams) -> list[Candidate]:
        candidates = (await self._find(params.ref)).ledger.population.candidates.values()
        return list(itertools.islice(candidates, params.offset, params.offset + params.limit))

    async def source(self, params: m.CandidateParams) -> Source:
        return await results.source(self._registry, await self._find(params.ref), params.candidate_id)

    async def subscribe(self, params: m.SubscribeParams) -> Summary:
        search = await self._find(params.ref)
        self._subscriptions.add(search.ref, params.after)
        return search.ledger.summary()

    async def unsubscribe(self, params: m.RefParams) -> None:
        self._subscriptions.remove((await self._find(params.ref)).ref)

    async def accept_edit(self, params: m.AcceptParams) -> Edit:
        return await results.accept_edit(self._registry, await self._find(params.ref), params.candidate_id, params.text)

    async def check(self, params: m.CheckParams) -> Judgement:
        return await accepting.check(params.problem, params.against, self._registry.machine, params.seed)
