"""Translates each method on searches into a call on them. No search logic lives here."""

import asyncio
import itertools
import os
from dataclasses import replace

from skyd_daemon.diagnosis import diagnose
from skyd_daemon.execution import installation
from skyd_daemon.problems.function import check as function_check
from skyd_daemon.problems.program import check as program_check
from skyd_daemon.rpc.callbacks import Callbacks
from skyd_daemon.rpc.connection import Connection, Handlers
from skyd_daemon.rpc.subscriptions import Subscriptions
from skyd_daemon.search import file_moves
from skyd_daemon.search.registry import Registry
from skyd_daemon.search.resources import ClientLink
from skyd_daemon.search.results import read
from skyd_daemon.search.state import endings
from skyd_protocol import methods as m
from skyd_protocol.errors import InvalidParams
from skyd_protocol.records import Action, Candidate, Edit, Finding, Outcome, Rise, Score, Selection, Source, Summary
from skyd_protocol.specs import ProblemSpec, SearchSpec
from skyd_protocol.verdicts import Judgement


class Session:
    """What one connection may ask of the searches. The connection itself is what a search is tied by."""

    def __init__(self, registry: Registry, connection: Connection) -> None:
        self._registry = registry
        self._find = registry.find
        self._connection = connection
        self._subscriptions = Subscriptions(connection, registry)
        self._callbacks = Callbacks(connection)

    def handlers(self) -> Handlers:
        return {
            m.START: self.start,
            m.SELECT: self.select,
            m.PROPOSE: self.propose,
            m.RUN: self.run,
            m.STEP: self.step,
            m.FINISH: self.finish,
            m.CLOSE: self.close,
            m.STOP: self.stop,
            m.RESUME: self.resume,
            m.PAUSE: self.pause,
            m.STEER: self.steer,
            m.REMOVE: self.remove,
            m.REFS: self.refs,
            m.OPEN_SEARCH: self.open_search,
            m.LIST_SEARCHES: self.list_searches,
            m.SEARCHES_ON: self.searches_on,
            m.DEFINITION: self.definition,
            m.CANDIDATES: self.candidates,
            m.IN_FLIGHT: self.in_flight,
            m.HISTORY: self.history,
            m.SOURCE: self.source,
            m.CHANGE: self.change,
            m.SUBSCRIBE: self.subscribe,
            m.UNSUBSCRIBE: self.unsubscribe,
            m.ACCEPT_EDIT: self.accept_edit,
            m.TEST_FILE: self.test_file,
            m.DISMISS: self.dismiss,
            m.EXAMPLE_CALL: self.example_call,
            m.CHECK: self.check,
            m.SCORE: self.score,
            m.DIAGNOSE: self.diagnose,
        }

    async def start(self, params: m.StartParams) -> Summary:
        installation.require_whole()
        spec = SearchSpec(**{name: getattr(params, name) for name in SearchSpec.__struct_fields__})
        return (await self._registry.start(params.problem, spec, self._client_link(params))).summary()

    async def select(self, params: m.RefParams) -> Selection | None:
        return await (await self._find(params.ref)).select()

    async def propose(self, params: m.RefParams) -> Action | None:
        return await (await self._find(params.ref)).propose()

    async def run(self, params: m.RunParams) -> Outcome:
        return await (await self._find(params.ref)).run(params.action)

    async def step(self, params: m.RefParams) -> Outcome | None:
        return await (await self._find(params.ref)).step()

    async def finish(self, params: m.FinishParams) -> Summary:
        search = await self._find(params.ref)
        await search.finish(params.wait)
        return search.summary()

    async def close(self, params: m.RefParams) -> Summary:
        search = await self._find(params.ref)
        await search.close()
        return search.summary()

    async def stop(self, params: m.RefParams) -> Summary:
        search = await self._find(params.ref)
        await search.stop(endings.REQUESTED)
        return search.summary()

    async def resume(self, params: m.ResumeParams) -> Summary:
        installation.require_whole()
        search = await self._find(params.ref)
        await self._registry.resume(search, params.add, self._client_link(params))
        return search.summary()

    async def pause(self, params: m.RefParams) -> Summary:
        search = await self._find(params.ref)
        await search.pause()
        return search.summary()

    async def steer(self, params: m.SteerParams) -> Summary:
        search = await self._find(params.ref)
        await search.steering.steer(params.text, params.calls)
        return search.summary()

    async def remove(self, params: m.RemoveParams) -> Summary:
        search = await self._find(params.ref)
        await asyncio.shield(self._registry.remove(search))
        return search.summary()

    async def refs(self, params: m.PrefixParams) -> list[str]:
        return await self._registry.journal.refs(params.prefix, limit=params.limit)

    async def open_search(self, params: m.RefParams) -> Summary:
        return await (await self._registry.open(params.ref)).summary_after_saving()

    async def list_searches(self, params: m.ListParams) -> list[Summary]:
        return await self._registry.summaries(params.offset, params.limit)

    async def searches_on(self, params: m.FileParams) -> tuple[str, ...]:
        if not os.path.isabs(params.path) or "\0" in params.path:
            raise InvalidParams(f"{params.path!r} is no absolute path. The daemon has a working folder of its own.")
        if params.known is None:
            await file_moves.follow(self._registry, params.path)
        return await self._registry.journal.refs_on(params.path, params.known)

    async def definition(self, params: m.RefParams) -> ProblemSpec:
        return await (await self._find(params.ref)).event_log.definition()

    async def candidates(self, params: m.CandidatesParams) -> list[Candidate]:
        ledger = (await self._find(params.ref)).ledger
        page = itertools.islice(ledger.population.candidates.values(), params.offset, params.offset + params.limit)
        return list(map(ledger.holdouts.with_score, page) if params.holdout else page)

    async def in_flight(self, params: m.RefParams) -> list[m.InFlight]:
        ledger = (await self._find(params.ref)).ledger
        return [
            m.InFlight(number, action, ledger.population.stage(number), ledger.start_times[number])
            for number, action in ledger.population.in_flight.items()
        ]

    async def history(self, params: m.RefParams) -> list[Rise]:
        return list((await self._find(params.ref)).ledger.population.history)

    async def source(self, params: m.SourceParams) -> Source:
        return await read.source(self._registry, await self._find(params.ref), params.candidate_id, params.diff)

    async def change(self, params: m.ChangeParams) -> str:
        return await read.change(self._registry, await self._find(params.ref), params.candidate_id, params.original)

    async def subscribe(self, params: m.EventsParams) -> Summary:
        search = await self._registry.open(params.ref)
        self._subscriptions.add(search, params.after)
        return search.summary()

    async def unsubscribe(self, params: m.RefParams) -> None:
        self._subscriptions.remove((await self._find(params.ref)).ref)

    async def accept_edit(self, params: m.AcceptParams) -> Edit:
        return await read.accept_edit(self._registry, await self._find(params.ref), params.candidate_id, params.text)

    async def test_file(self, params: m.RefParams) -> str:
        return await read.as_test(self._registry, await self._find(params.ref))

    async def dismiss(self, params: m.DismissParams) -> Summary:
        search = await self._find(params.ref)
        await read.dismiss(search, params.accepted)
        return search.summary()

    async def example_call(self, params: m.FunctionParams) -> str:
        return await function_check.example_call(params.problem, self._registry.machine)

    async def check(self, params: m.CheckParams) -> Judgement:
        installation.require_whole()
        try:
            return await function_check.check(params.problem, params.against, self._registry.machine, params.seed)
        finally:
            self._registry.note_garbage()

    async def score(self, params: m.ScoreParams) -> Score:
        installation.require_whole()
        return await program_check.score(
            params.problem, self._registry.machine, params.variables, self._callbacks.evaluate
        )

    async def diagnose(self, params: m.DiagnoseParams) -> list[Finding]:
        installation.require_whole()
        registry = self._registry
        return await diagnose(registry.machine, registry.journal, params.python, params.models, params.environment)

    def _client_link(self, params: m.StartParams | m.ResumeParams) -> ClientLink:
        tie = self._connection if params.tied else None
        callbacks = (self._callbacks.evaluate, self._callbacks.pick, self._callbacks.choose)
        client = ClientLink(params.environment, params.variables, *callbacks, tie, cluster=params.cluster)
        if isinstance(params, m.StartParams):
            return replace(client, stepped=params.stepped, tell=self._callbacks.tell)
        return replace(client, uncontained=params.uncontained, models=params.models)
