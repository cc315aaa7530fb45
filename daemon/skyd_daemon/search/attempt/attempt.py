"""One attempt: prepare a task, have the agent answer it, evaluate the answer, and commit each step."""

import asyncio
import contextlib
import dataclasses
import logging
import random

from msgspec.structs import replace

from skyd_daemon.agents import prompts, replies
from skyd_daemon.agents.base import AgentFailed, Answer, OutOfBudget, Task
from skyd_daemon.agents.tuner_api import Tried, Tune
from skyd_daemon.candidate import CandidateCode
from skyd_daemon.errors import NeedsUser, Unusable
from skyd_daemon.execution import scratch
from skyd_daemon.problems import parameters
from skyd_daemon.problems.base import ReplyCode
from skyd_daemon.problems.files import require_same_data
from skyd_daemon.problems.program import scoring
from skyd_daemon.search.attempt import tasks
from skyd_daemon.search.attempt.next_action import Chooser
from skyd_daemon.search.attempt.usage import UsageRecorder
from skyd_daemon.search.resources import SearchResources
from skyd_daemon.search.state.event_log import EventLog
from skyd_daemon.strategies import metric_options
from skyd_protocol import events
from skyd_protocol.errors import DiskFull, InvalidParams, Refused, SkydError
from skyd_protocol.records import (
    BASELINE_ID,
    Candidate,
    Evaluation,
    Operator,
    Outcome,
    OutcomeKind,
    Parameter,
    Ticket,
    Topic,
    hash_of,
)

log = logging.getLogger(__name__)


def written(attempt: int, name: str, program: CandidateCode, summary: str = "") -> events.CandidateWritten:
    source = hash_of(program.source)
    return events.CandidateWritten(attempt, name, source, program.fingerprint, summary, dict(program.parameters))


def candidate_id(number: int) -> str:
    return f"c{number:03}"


class Attempt:
    """`run` always commits an `AttemptEnded`, however the work ends. `parking_error` is what parked it, if anything."""

    def __init__(
        self, event_log: EventLog, resources: SearchResources, chooser: Chooser, started: events.AttemptStarted
    ) -> None:
        self._event_log = event_log
        self._resources = resources
        self._chooser = chooser
        self._number = started.attempt
        self._action = started.action
        self._model = started.model
        self._turn = event_log.ledger.population.turns
        self._candidate_id: str | None = None
        self._texts: list[str] = []
        self.parking_error: SkydError | None = None
        self._abort_reason = "the search was stopped"
        self._work = asyncio.create_task(self._make())

    def abort(self, reason: str) -> None:
        if not self._work.cancelling():
            self._abort_reason = reason
            self._work.cancel()

    async def run(self) -> Outcome:
        limit = self._event_log.ledger.spec.budget.seconds
        if not (await asyncio.wait([self._work], timeout=limit and limit - self._event_log.clock))[0]:
            self.abort("the search's time ran out")
            await asyncio.wait([self._work])
        ending = self._ending()
        await self._event_log.add(*ending, texts=self._texts)
        ended = ending[-1]
        assert isinstance(ended, events.AttemptEnded)
        candidate = self._event_log.ledger.population.candidates.get(self._candidate_id or "")
        return Outcome(ended.kind, Ticket(self._number, self._action, self._candidate_id), candidate, ended.reason)

    def _ending(self) -> list[events.Event]:
        try:
            return self._work.result()
        except asyncio.CancelledError:
            return self._ended(OutcomeKind.ABORTED, self._abort_reason)
        except Unusable as error:
            return self._ended(OutcomeKind.NO_SOLUTION, str(error))
        except AgentFailed as error:
            return self._ended(OutcomeKind.AGENT_FAILED, str(error))
        except OutOfBudget as error:
            return [events.AttemptEnded(self._number, OutcomeKind.ABORTED, str(error), needed=error.needed)]
        except (NeedsUser, DiskFull) as error:
            self.parking_error = error.error if isinstance(error, NeedsUser) else error
            return self._ended(OutcomeKind.PARKED, str(error))
        except SkydError as error:
            return self._ended(OutcomeKind.CRASHED, str(error))
        except Exception as error:
            log.exception("Attempt %d of %s crashed", self._number, self._event_log.ledger.started.ref)
            return self._ended(
                OutcomeKind.CRASHED, f"skyd itself failed with {type(error).__name__}; see `skyd daemon logs`."
            )

    def _ended(self, kind: OutcomeKind, reason: str | None = None, exhausted: bool = False) -> list[events.Event]:
        return [events.AttemptEnded(self._number, kind, reason, exhausted)]

    async def _make(self) -> list[events.Event]:
        """Return the attempt's last events, which are committed together."""
        action = self._action
        if action.operator == Operator.TUNE:
            return await self._tune()
        if action.topic:
            return await self._advise(action.topic)
        if action.operator == Operator.INJECT:
            offer, summary = ReplyCode([action.source or ""], parameters=parameters.declared(action.params or {})), ""
        else:
            task = await self._task()
            if (answer := await self._resources.agent.answer(task)) is None:
                return self._ended(OutcomeKind.NO_SOLUTION, "The agent has no further idea here.", exhausted=True)
            is_edit = answer.call is not None and answer.left is None and replies.has_edits(answer.text)
            offer = ReplyCode(_blocks(answer, task), task.source, _parameters(answer, task.parent), is_edit)
            summary = answer.summary
        program = await self._resources.problem.admit(offer)
        return await self._score(program, summary)

    async def _task(self) -> Task:
        usage_sink = UsageRecorder(self._event_log, self._number)
        task = await tasks.prepare(self._event_log, self._resources, self._action, self._generator("agent"), usage_sink)
        return dataclasses.replace(task, tuning=self._chooser.strategy.tunes, model=self._model)

    async def _advise(self, topic: Topic) -> list[events.Event]:
        """Advice that is of no use costs the search no iteration, and the algorithm decides whether to ask again."""
        strategy = self._chooser.strategy
        listings = await strategy.listings(topic, self._chooser.view("advise"))
        try:
            answer = await self._resources.agent.answer(dataclasses.replace(await self._task(), listings=listings))
            assert answer, "the offline agent is never asked"
            self._texts = await strategy.vet(topic, replies.pieces(answer.text))
        except (AgentFailed, Unusable) as error:
            return self._ended(OutcomeKind.ADVISED, str(error))
        return [
            events.Advised(self._number, topic, tuple(map(hash_of, self._texts))),
            *self._ended(OutcomeKind.ADVISED),
        ]

    async def _tune(self) -> list[events.Event]:
        population = self._event_log.ledger.population
        target = population.candidates[self._action.target_id or ""]
        self._candidate_id = target.candidate_id
        tried = [
            Tried(each.params, None if each.val_score is None else population.fitness(each)) for each in target.trials
        ]
        values = await self._resources.tuner.call(
            Tune(target.parameters, tried, self._generator("tune").getrandbits(31))
        )
        if values is None:
            return self._ended(OutcomeKind.NO_SOLUTION, "No untried values are left.", exhausted=True)
        as_written = await tasks.text_of(self._event_log.journal, target.trials[0].source)
        source = parameters.with_values(as_written, target.parameters, values)
        program = await self._resources.problem.restore(source, target.parameters, values)
        self._texts.append(program.source)
        tuned = events.CandidateTuned(
            target.candidate_id, await self._evaluate(program), values, hash_of(program.source)
        )
        return [tuned, *self._ended(OutcomeKind.TUNED)]

    async def _evaluate(self, program: CandidateCode) -> Evaluation:
        ledger = self._event_log.ledger
        await self._resources.problem.add_calls(ledger.added_calls)
        async with contextlib.nullcontext() if ledger.spec.cluster else self._resources.cores.turn(ledger.started.ref):
            scored = await self._resources.problem.evaluate(program)
        if scored.evaluation.score is None:
            scratch.check_room()
        new_files = {path: digest for path, digest in scored.evaluation.files.items() if path not in ledger.data_files}
        if ledger.data_files:
            try:
                await asyncio.to_thread(require_same_data, ledger.data_files, new_files, ledger.started.time)
            except Refused as error:
                raise NeedsUser(error) from error
        self._texts += scored.texts
        evaluation, leader = replace(scored.evaluation, files=new_files), ledger.population.best
        if evaluation.score is not None and not (leader and leader.source):
            await self._meet_first_metrics(evaluation)
        if self._resources.problem.info.metric == scoring.COMBINED:
            return scoring.comparable(evaluation, leader)
        return evaluation

    async def _meet_first_metrics(self, evaluation: Evaluation) -> None:
        """What the start does, for a search that had no program with a score then."""
        problem = self._resources.problem
        try:
            metric_options.check(
                self._event_log.ledger.spec, problem.info, evaluation, problem.prompt_context.evaluator
            )
        except InvalidParams as error:
            raise NeedsUser(error) from error
        if notices := scoring.explained(evaluation):
            await self._event_log.add(*map(events.Notice, notices))

    async def _score(self, program: CandidateCode, summary: str) -> list[events.Event]:
        """Give the program a candidate's id, unless one has it already. Its evaluation starts beside that commit."""
        event_log, ledger = self._event_log, self._event_log.ledger
        async with contextlib.AsyncExitStack() as stack:
            async with event_log.lock:
                if twin := ledger.fingerprints.get(program.fingerprint):
                    return self._repeated(program, twin)
                candidates = ledger.population.candidates
                name = self._candidate_id = candidate_id(len(candidates) + (BASELINE_ID not in candidates))
                stack.push_async_callback(_drop, evaluating := asyncio.create_task(self._evaluate(program)))
                await event_log.commit(written(self._number, name, program, summary), texts=[program.source])
            evaluation = await evaluating
        return [events.CandidateScored(name, evaluation), *self._ended(OutcomeKind.EVALUATED)]

    def _repeated(self, program: CandidateCode, twin: str) -> list[events.Event]:
        original = self._event_log.ledger.original
        is_parent = twin == (self._action.target_id or (original and original.candidate_id))
        reason = "The reply changes nothing." if is_parent else f"The reply repeats {twin}, which was tried before."
        kind = OutcomeKind.UNCHANGED if is_parent else OutcomeKind.DUPLICATE
        return self._ended(kind, " ".join([reason, *program.notes]))

    def _generator(self, purpose: str) -> random.Random:
        return self._chooser.generator(self._turn, purpose)


async def _drop(task: asyncio.Task[Evaluation]) -> None:
    if task.cancel():
        await asyncio.gather(task, return_exceptions=True)


def _blocks(answer: Answer, task: Task) -> list[str]:
    if answer.call is None:
        return [answer.text]
    if answer.left is None:
        return replies.code_blocks(answer.text, task.source, answer.call.cut_off, task.info.language)
    if not answer.left.strip():
        raise Unusable(f"The agent left nothing in {prompts.file_name(task)}.")
    return [answer.left]


def _parameters(answer: Answer, parent: Candidate | None) -> dict[str, Parameter]:
    """An agent that declares its own still inherits those that reach the program through `params.json`."""
    if parent is None:
        return dict(answer.parameters or {})
    kept = {name: each for name, each in parent.parameters.items() if answer.parameters is None or not each.span}
    return parameters.inherited(kept, parent.params) | dict(answer.parameters or {})
