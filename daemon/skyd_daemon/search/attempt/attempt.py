"""One attempt: prepare a task, have the agent answer it, evaluate the answer, and commit each step."""

import asyncio
import contextlib
import dataclasses
import logging
import random

from skyd_daemon.agents import prompts, replies
from skyd_daemon.agents.base import AgentFailed, Answer, OutOfBudget, Task
from skyd_daemon.agents.tuner_api import Tried, Tune
from skyd_daemon.candidate import CandidateCode
from skyd_daemon.errors import NeedsUser, Unusable
from skyd_daemon.problems import parameters
from skyd_daemon.problems.base import Form, Parts, ReplyCode
from skyd_daemon.search.attempt import parts, tasks
from skyd_daemon.search.attempt.evaluate import evaluate
from skyd_daemon.search.attempt.next_action import Chooser
from skyd_daemon.search.attempt.usage import UsageRecorder
from skyd_daemon.search.resources import SearchResources
from skyd_daemon.search.state.event_log import EventLog
from skyd_protocol import events
from skyd_protocol.errors import DiskFull, SkydError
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


def candidate_id(number: int) -> str:
    return f"c{number:03}"


def candidate_written(attempt: int, name: str, code: CandidateCode, summary: str = "") -> events.CandidateWritten:
    """Return the event that records a new candidate. Its source must be stored in the same commit."""
    source = hash_of(code.source)
    return events.CandidateWritten(attempt, name, source, code.fingerprint, summary, dict(code.parameters))


class Attempt:
    """Carries out one action. The work starts at once, and `run` commits an `AttemptEnded` however that work ends."""

    def __init__(
        self, event_log: EventLog, resources: SearchResources, chooser: Chooser, started: events.AttemptStarted
    ) -> None:
        self.parking_error: SkydError | None = None
        """The error that must park the search, if the attempt met one."""
        self._event_log = event_log
        self._ledger = event_log.ledger
        self._resources = resources
        self._chooser = chooser
        self._number = started.attempt
        self._action = started.action
        self._model = started.model
        self._turn = event_log.ledger.population.turns
        self._candidate_id: str | None = None
        self._final_texts: list[str] = []
        """The texts that the attempt's final events name."""
        # A program is taken out of its reply at once. A function's rewrite has to wait for the worker.
        is_program = resources.problem.prompt_context.form is Form.PROGRAM and not self._action.topic
        self._usage = UsageRecorder(event_log, self._number, may_hold=is_program and bool(self._ledger.spec.models))
        self._abort_reason = "the search was stopped"
        self._work = asyncio.create_task(self._carry_out())

    def abort(self, reason: str) -> None:
        if not self._work.cancelling():
            self._abort_reason = reason
            self._work.cancel()

    async def run(self) -> Outcome:
        """Wait for the work, until the search's time runs out, and commit how it ended."""
        time_limit = self._ledger.spec.budget.seconds
        seconds_left = time_limit - self._event_log.clock if time_limit else None
        await asyncio.wait([self._work], timeout=seconds_left)
        if not self._work.done():
            self.abort("the search's time ran out")
            await asyncio.wait([self._work])
        final_events = self._final_events()
        charges, texts = self._usage.release()
        await self._event_log.add(*charges, *final_events, texts=[*texts, *self._final_texts])
        ended = final_events[-1]
        assert isinstance(ended, events.AttemptEnded)
        candidate = self._ledger.population.candidates.get(self._candidate_id or "")
        return Outcome(ended.kind, Ticket(self._number, self._action, self._candidate_id), candidate, ended.reason)

    def _final_events(self) -> list[events.Event]:
        """Return the events that the work returned, or else the ending that stands for what it raised."""
        try:
            return self._work.result()
        except asyncio.CancelledError:
            return [self._ended(OutcomeKind.ABORTED, self._abort_reason)]
        except Unusable as error:
            return [self._ended(OutcomeKind.NO_SOLUTION, str(error))]
        except AgentFailed as error:
            return [self._ended(OutcomeKind.AGENT_FAILED, str(error))]
        except OutOfBudget as error:
            return [events.AttemptEnded(self._number, OutcomeKind.ABORTED, str(error), needed=error.needed)]
        except (NeedsUser, DiskFull) as error:
            self.parking_error = error.error if isinstance(error, NeedsUser) else error
            return [self._ended(OutcomeKind.PARKED, str(error))]
        except SkydError as error:
            return [self._ended(OutcomeKind.CRASHED, str(error))]
        except Exception as error:
            log.exception("Attempt %d of %s crashed", self._number, self._ledger.started.ref)
            reason = f"skyd itself failed with {type(error).__name__}; see `skyd daemon logs`."
            return [self._ended(OutcomeKind.CRASHED, reason)]

    def _ended(self, kind: OutcomeKind, reason: str | None = None, exhausted: bool = False) -> events.AttemptEnded:
        return events.AttemptEnded(self._number, kind, reason, exhausted)

    # The work. Each kind of action returns the attempt's final events, which are committed together.

    async def _carry_out(self) -> list[events.Event]:
        if self._action.operator == Operator.TUNE:
            return await self._tune()
        if self._action.operator == Operator.RESCORE:
            return await self._rescore()
        if self._action.topic:
            return await self._ask_for_advice(self._action.topic)
        if self._action.operator == Operator.INJECT:
            return await self._inject()
        return await self._ask_for_code()

    async def _ask_for_code(self) -> list[events.Event]:
        task = await self._prepare_task()
        if problem_parts := self._resources.problem.parts:
            return await self._ask_about_a_part(problem_parts, task)
        answer = await self._resources.agent.answer(task)
        if answer is None:
            return [self._ended_without_idea()]
        code = await self._resources.problem.admit(_code_in(answer, task))
        return await self._score_new_candidate(code, answer.summary)

    async def _ask_about_a_part(self, problem_parts: Parts, task: Task) -> list[events.Event]:
        final_events: list[events.Event] = [self._ended_without_idea()]
        if answered := await parts.ask(problem_parts, self._resources.agent, task, self._event_log):
            part, task, answer = answered
            code = await self._resources.problem.admit(dataclasses.replace(_code_in(answer, task), part=part))
            final_events = await self._score_new_candidate(code, answer.summary)
        return await self._with_remains(problem_parts, final_events)

    async def _with_remains(self, problem_parts: Parts, final_events: list[events.Event]) -> list[events.Event]:
        # What remains may take a run to find out. If that is cut short, the verdict must not be lost with it.
        with contextlib.suppress(asyncio.CancelledError, SkydError):
            if (remains := await problem_parts.remains()) != self._ledger.remains:
                final_events.insert(0, events.Profiled(remains))
        return final_events

    def _ended_without_idea(self) -> events.AttemptEnded:
        return self._ended(OutcomeKind.NO_SOLUTION, "The agent has no further idea here.", exhausted=True)

    async def _inject(self) -> list[events.Event]:
        if problem_parts := self._resources.problem.parts:
            reply = await parts.given(problem_parts, self._action.source or "", self._event_log)
            assert reply.part
            code = await self._resources.problem.admit(reply)
            return await self._with_remains(problem_parts, await self._score_new_candidate(code, reply.part.name))
        given = ReplyCode([self._action.source or ""], parameters=parameters.declared(self._action.params or {}))
        code = await self._resources.problem.admit(given)
        return await self._score_new_candidate(code, summary="")

    async def _ask_for_advice(self, topic: Topic) -> list[events.Event]:
        """Ask the model for the advice that the algorithm wants.

        Unusable advice costs the search no iteration. The algorithm decides whether to ask again.
        """
        strategy = self._chooser.strategy
        listings = await strategy.listings(topic, self._chooser.view("advise"))
        try:
            task = dataclasses.replace(await self._prepare_task(), listings=listings)
            answer = await self._resources.agent.answer(task)
            assert answer, "the offline agent is never asked"
            self._final_texts = await strategy.vet(topic, replies.pieces(answer.text))
        except (AgentFailed, Unusable) as error:
            return [self._ended(OutcomeKind.ADVISED, str(error))]
        hashes = tuple(hash_of(text) for text in self._final_texts)
        return [events.Advised(self._number, topic, hashes), self._ended(OutcomeKind.ADVISED)]

    async def _rescore(self) -> list[events.Event]:
        target = self._ledger.population.candidates[self._action.target_id or ""]
        self._candidate_id = target.candidate_id
        source = await tasks.text_of(self._event_log.journal, target.source)
        evaluation = await self._evaluate(await self._resources.problem.restore(source, target.parameters))
        return [events.CandidateScored(target.candidate_id, evaluation), self._ended(OutcomeKind.EVALUATED)]

    async def _tune(self) -> list[events.Event]:
        """Run one more trial of the target, with the parameter values that the tuner picks."""
        population = self._ledger.population
        target = population.candidates[self._action.target_id or ""]
        self._candidate_id = target.candidate_id
        tried = [
            Tried(trial.params, None if trial.val_score is None else population.fitness(trial))
            for trial in target.trials
        ]
        seed = self._generator("tune").getrandbits(31)
        values = await self._resources.tuner.call(Tune(target.parameters, tried, seed))
        if values is None:
            return [self._ended(OutcomeKind.NO_SOLUTION, "No untried values are left.", exhausted=True)]
        first_source = await tasks.text_of(self._event_log.journal, target.trials[0].source)
        source = parameters.with_values(first_source, target.parameters, values)
        code = await self._resources.problem.restore(source, target.parameters, values)
        self._final_texts.append(code.source)
        evaluation = await self._evaluate(code)
        tuned = events.CandidateTuned(target.candidate_id, evaluation, values, hash_of(code.source))
        return [tuned, self._ended(OutcomeKind.TUNED)]

    async def _score_new_candidate(self, code: CandidateCode, summary: str) -> list[events.Event]:
        """Record the code as a candidate and evaluate it, unless it repeats an earlier candidate.

        The evaluation starts before the commit, so that it runs while the disk syncs.
        """
        async with contextlib.AsyncExitStack() as on_exit:
            async with self._event_log.lock:
                if earlier_id := self._ledger.fingerprints.get(code.fingerprint):
                    return [self._ended_as_repeat(code, earlier_id)]
                name = self._candidate_id = self._next_candidate_id()
                evaluating = asyncio.create_task(self._evaluate(code))
                on_exit.push_async_callback(_cancel_and_wait, evaluating)
                charges, texts = self._usage.release()
                written = candidate_written(self._number, name, code, summary)
                await self._event_log.commit(*charges, written, texts=[*texts, code.source])
            evaluation = await evaluating
        return [events.CandidateScored(name, evaluation), self._ended(OutcomeKind.EVALUATED)]

    def _next_candidate_id(self) -> str:
        candidates = self._ledger.population.candidates
        if BASELINE_ID in candidates:
            return candidate_id(len(candidates))
        return candidate_id(len(candidates) + 1)  # the first id is kept for a baseline, even if there is none

    def _ended_as_repeat(self, code: CandidateCode, earlier_id: str) -> events.AttemptEnded:
        parent_id = self._action.target_id
        if not parent_id and self._ledger.original:
            parent_id = self._ledger.original.candidate_id
        if earlier_id == parent_id:
            kind, reason = OutcomeKind.UNCHANGED, "The reply changes nothing."
        else:
            kind, reason = OutcomeKind.DUPLICATE, f"The reply repeats {earlier_id}, which was tried before."
        return self._ended(kind, " ".join([reason, *code.notes]))

    async def _prepare_task(self) -> Task:
        task = await tasks.prepare(
            self._event_log, self._resources, self._action, self._generator("agent"), self._usage
        )
        return dataclasses.replace(task, tuning=self._chooser.strategy.tunes, model=self._model)

    async def _evaluate(self, code: CandidateCode) -> Evaluation:
        evaluation, texts = await evaluate(code, self._event_log, self._resources)
        self._final_texts += texts
        return evaluation

    def _generator(self, purpose: str) -> random.Random:
        return self._chooser.generator(self._turn, purpose)


async def _cancel_and_wait(task: asyncio.Task[Evaluation]) -> None:
    if task.cancel():
        await asyncio.gather(task, return_exceptions=True)


def _code_in(answer: Answer, task: Task) -> ReplyCode:
    """Return the code that an answer offers. Raises `Unusable` if it offers none."""
    if answer.files:
        return ReplyCode([], task.source, files=answer.files)
    is_edit = False
    if answer.call is None:  # an offline agent answers with the source itself
        blocks = [answer.text]
    elif answer.left is None:  # a model's reply
        if task.info.is_folder:
            blocks = replies.blocks_of_files(answer.text, task.source, answer.call.cut_off)
        else:
            blocks = replies.code_blocks(answer.text, task.source, answer.call.cut_off, task.info.language)
        is_edit = replies.has_edits(answer.text)
    elif answer.left.strip():  # the file that an agent's command left
        blocks = [answer.left]
    else:
        raise Unusable(f"The agent left nothing in {prompts.file_name(task)}.")
    return ReplyCode(blocks, task.source, _parameters_of(answer, task.parent), is_edit)


def _parameters_of(answer: Answer, parent: Candidate | None) -> dict[str, Parameter]:
    """Return the new candidate's parameters: those that it inherits, and those that the answer declares.

    An answer that declares its own still inherits those that reach the program through `params.json`.
    """
    declared = dict(answer.parameters or {})
    if parent is None:
        return declared
    kept = parent.parameters
    if answer.parameters is not None:
        kept = {name: parameter for name, parameter in kept.items() if not parameter.span}
    return parameters.inherited(kept, parent.params) | declared
