"""A handler for each method of the protocol. A handler only translates; no search logic lives here."""

import asyncio
import itertools
import os
from dataclasses import replace

from skyd_daemon.diagnosis import diagnose
from skyd_daemon.execution import installation
from skyd_daemon.problems.change import check as change_check
from skyd_daemon.problems.function import check as function_check
from skyd_daemon.problems.kind import OpenOptions
from skyd_daemon.problems.program import check as program_check
from skyd_daemon.problems.workload import profiling
from skyd_daemon.rpc.callbacks import Callbacks
from skyd_daemon.rpc.connection import Connection, Handlers
from skyd_daemon.rpc.subscriptions import Subscriptions
from skyd_daemon.search import file_moves
from skyd_daemon.search.registry import Registry
from skyd_daemon.search.resources import ClientLink
from skyd_daemon.search.results import read
from skyd_daemon.search.results.comparison import compare
from skyd_daemon.search.state import endings
from skyd_protocol import methods
from skyd_protocol.comparisons import Comparison
from skyd_protocol.errors import InvalidParams
from skyd_protocol.profiles import Profile
from skyd_protocol.records import (
    Action,
    Candidate,
    Edit,
    Finding,
    Outcome,
    Refusal,
    Rise,
    Score,
    Selection,
    Source,
    Summary,
)
from skyd_protocol.specs import ProblemSpec, SearchSpec
from skyd_protocol.verdicts import ChangeJudgement, Judgement


class Session:
    """The handlers of one connection. Each takes its method's parameters, and returns its result or raises.

    A handler gets its search with `_find`. `Registry.open` also looks at the search's files, for a client that is about
    to show whether it is stale.
    """

    def __init__(self, registry: Registry, connection: Connection) -> None:
        self._registry = registry
        self._find = registry.find
        self._connection = connection
        self._subscriptions = Subscriptions(connection, registry)
        self._callbacks = Callbacks(connection)

    def handlers(self) -> Handlers:
        return {
            methods.START: self.start,
            methods.SELECT: self.select,
            methods.PROPOSE: self.propose,
            methods.RUN: self.run,
            methods.STEP: self.step,
            methods.FINISH: self.finish,
            methods.CLOSE: self.close,
            methods.STOP: self.stop,
            methods.RESUME: self.resume,
            methods.PAUSE: self.pause,
            methods.STEER: self.steer,
            methods.REMOVE: self.remove,
            methods.RESCORE: self.rescore,
            methods.REFUSALS: self.refusals,
            methods.COMPARE: self.compare,
            methods.REFS: self.refs,
            methods.OPEN_SEARCH: self.open_search,
            methods.LIST_SEARCHES: self.list_searches,
            methods.SEARCHES_ON: self.searches_on,
            methods.DEFINITION: self.definition,
            methods.CANDIDATES: self.candidates,
            methods.IN_FLIGHT: self.in_flight,
            methods.HISTORY: self.history,
            methods.SOURCE: self.source,
            methods.CHANGE: self.change,
            methods.SUBSCRIBE: self.subscribe,
            methods.UNSUBSCRIBE: self.unsubscribe,
            methods.ACCEPT_EDIT: self.accept_edit,
            methods.TEST_FILE: self.test_file,
            methods.DISMISS: self.dismiss,
            methods.EXAMPLE_CALL: self.example_call,
            methods.CHECK: self.check,
            methods.CHECK_CHANGE: self.check_change,
            methods.PROFILE: self.profile,
            methods.SCORE: self.score,
            methods.DIAGNOSE: self.diagnose,
        }

    async def start(self, params: methods.StartParams) -> Summary:
        installation.require_whole()
        spec = SearchSpec(**{name: getattr(params, name) for name in SearchSpec.__struct_fields__})
        search = await self._registry.start(params.problem, spec, self._client_link(params))
        return search.summary()

    async def select(self, params: methods.RefParams) -> Selection | None:
        search = await self._find(params.ref)
        return await search.select()

    async def propose(self, params: methods.RefParams) -> Action | None:
        search = await self._find(params.ref)
        return await search.propose()

    async def run(self, params: methods.RunParams) -> Outcome:
        search = await self._find(params.ref)
        return await search.run(params.action)

    async def step(self, params: methods.RefParams) -> Outcome | None:
        search = await self._find(params.ref)
        return await search.step()

    async def finish(self, params: methods.FinishParams) -> Summary:
        search = await self._find(params.ref)
        await search.finish(params.wait)
        return search.summary()

    async def close(self, params: methods.RefParams) -> Summary:
        search = await self._find(params.ref)
        await search.close()
        return search.summary()

    async def stop(self, params: methods.RefParams) -> Summary:
        search = await self._find(params.ref)
        await search.stop(endings.REQUESTED)
        return search.summary()

    async def resume(self, params: methods.ResumeParams) -> Summary:
        installation.require_whole()
        search = await self._find(params.ref)
        await self._registry.resume(search, params.add, self._client_link(params))
        return search.summary()

    async def pause(self, params: methods.RefParams) -> Summary:
        search = await self._find(params.ref)
        await search.pause()
        return search.summary()

    async def steer(self, params: methods.SteerParams) -> Summary:
        search = await self._find(params.ref)
        await search.steering.steer(params.text, params.calls, params.variables)
        return search.summary()

    async def remove(self, params: methods.RemoveParams) -> Summary:
        search = await self._find(params.ref)
        await asyncio.shield(self._registry.remove(search))
        return search.summary()

    async def rescore(self, params: methods.RescoreParams) -> Summary:
        installation.require_whole()
        link = self._client_link(methods.ResumeParams(environment=params.environment, variables=params.variables))
        search = await self._registry.rescore(await self._find(params.ref), link)
        return search.summary()

    async def refusals(self, params: methods.RefusalsParams) -> list[Refusal]:
        return await read.refusals(self._registry, await self._find(params.ref), params.offset, params.limit)

    async def compare(self, params: methods.CompareParams) -> Comparison:
        searches = {search.ref: search for ref in params.refs for search in await self._registry.matching(ref)}
        ledgers = [search.ledger for search in searches.values()]
        return compare(ledgers, await self._registry.rescored_by(ledgers))

    async def refs(self, params: methods.PrefixParams) -> list[str]:
        return await self._registry.journal.refs(params.prefix, limit=params.limit)

    async def open_search(self, params: methods.RefParams) -> Summary:
        search = await self._registry.open(params.ref)
        return await search.summary_after_saving()

    async def list_searches(self, params: methods.ListParams) -> list[Summary]:
        return await self._registry.summaries(params.offset, params.limit)

    async def searches_on(self, params: methods.FileParams) -> tuple[str, ...]:
        if not os.path.isabs(params.path) or "\0" in params.path:
            raise InvalidParams(f"{params.path!r} is no absolute path. The daemon has a working folder of its own.")
        if params.known is None:
            await file_moves.follow(self._registry, params.path)
            return await self._registry.journal.refs_on(params.path)
        return await self._registry.journal.wait_for_other_refs_on(params.path, params.known)

    async def definition(self, params: methods.RefParams) -> ProblemSpec:
        search = await self._find(params.ref)
        return await search.event_log.definition()

    async def candidates(self, params: methods.CandidatesParams) -> list[Candidate]:
        ledger = (await self._find(params.ref)).ledger
        page = itertools.islice(ledger.population.candidates.values(), params.offset, params.offset + params.limit)
        if params.holdout:
            return [ledger.holdouts.with_score(candidate) for candidate in page]
        return list(page)

    async def in_flight(self, params: methods.RefParams) -> list[methods.InFlight]:
        ledger = (await self._find(params.ref)).ledger
        return [
            methods.InFlight(number, action, ledger.population.stage(number), ledger.start_times[number])
            for number, action in ledger.population.in_flight.items()
        ]

    async def history(self, params: methods.RefParams) -> list[Rise]:
        search = await self._find(params.ref)
        return list(search.ledger.population.history)

    async def source(self, params: methods.SourceParams) -> Source:
        search = await self._find(params.ref)
        return await read.source(self._registry, search, params.candidate_id, params.diff)

    async def change(self, params: methods.ChangeParams) -> str:
        search = await self._find(params.ref)
        return await read.change(self._registry, search, params.candidate_id, params.original, params.against)

    async def subscribe(self, params: methods.EventsParams) -> Summary:
        search = await self._registry.open(params.ref)
        self._subscriptions.add(search, params.after)
        return search.summary()

    async def unsubscribe(self, params: methods.RefParams) -> None:
        search = await self._find(params.ref)
        self._subscriptions.remove(search.ref)

    async def accept_edit(self, params: methods.AcceptParams) -> Edit:
        search = await self._find(params.ref)
        return await read.accept_edit(self._registry, search, params.candidate_id, params.text, params.variables)

    async def test_file(self, params: methods.TestFileParams) -> str:
        search = await self._find(params.ref)
        return await read.as_test(self._registry, search, params.variables)

    async def dismiss(self, params: methods.DismissParams) -> Summary:
        search = await self._find(params.ref)
        await read.dismiss(search, params.accepted)
        return search.summary()

    async def example_call(self, params: methods.FunctionParams) -> str:
        options = OpenOptions(self._registry.machine, variables=params.variables)
        return await function_check.example_call(params.problem, options)

    async def check(self, params: methods.CheckParams) -> Judgement:
        installation.require_whole()
        options = OpenOptions(self._registry.machine, params.seed, variables=params.variables)
        try:
            return await function_check.check(params.problem, params.against, options)
        finally:
            self._registry.note_garbage()

    async def check_change(self, params: methods.CheckChangeParams) -> ChangeJudgement:
        installation.require_whole()
        options = OpenOptions(
            self._registry.machine, params.seed, variables=params.variables, tell=self._callbacks.tell
        )
        try:
            return await change_check.check(params.change, options)
        finally:
            self._registry.note_garbage()

    async def profile(self, params: methods.ProfileParams) -> Profile:
        installation.require_whole()
        return await profiling.profile(params.problem, OpenOptions(self._registry.machine, variables=params.variables))

    async def score(self, params: methods.ScoreParams) -> Score:
        installation.require_whole()
        return await program_check.score(
            params.problem, self._registry.machine, params.variables, self._callbacks.evaluate
        )

    async def diagnose(self, params: methods.DiagnoseParams) -> list[Finding]:
        installation.require_whole()
        registry = self._registry
        return await diagnose(registry.machine, registry.journal, params.python, params.models, params.environment)

    def _client_link(self, params: methods.StartParams | methods.ResumeParams) -> ClientLink:
        client = ClientLink(
            environment=params.environment,
            variables=params.variables,
            call_back=self._callbacks.evaluate,
            pick=self._callbacks.pick,
            choose=self._callbacks.choose,
            tie=self._connection if params.tied else None,
            cluster=params.cluster,
        )
        if isinstance(params, methods.StartParams):
            return replace(client, stepped=params.stepped, tell=self._callbacks.tell)
        return replace(client, uncontained=params.uncontained, models=params.models)
