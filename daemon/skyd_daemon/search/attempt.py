"""One attempt: prepare a task, have the agent answer it, evaluate the answer, and commit each step."""

import asyncio
import logging
import random
from dataclasses import dataclass

from skyd_daemon.agents import replies
from skyd_daemon.agents.base import Agent, AgentFailed, Answer, Task
from skyd_daemon.problems.base import NeedsUser, Problem, Program, Unusable
from skyd_daemon.search.record import Record
from skyd_daemon.store.journal import hash_of
from skyd_protocol import events
from skyd_protocol.errors import SkydError
from skyd_protocol.records import Action, Outcome, OutcomeKind, Ticket

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Crew:
    """What a running search works with. A settled search has let go of both."""

    problem: Problem
    agent: Agent


def candidate_id(number: int) -> str:
    return f"c{number:03}"


def generator(seed: int, attempt: int, purpose: str) -> random.Random:
    return random.Random(f"{seed}/{attempt}/{purpose}")


class Attempt:
    """`run` always commits an `AttemptEnded`, however the work ends."""

    def __init__(self, record: Record, crew: Crew, number: int, action: Action) -> None:
        self._record = record
        self._crew = crew
        self._number = number
        self._action = action
        self._candidate_id: str | None = None
        self._abort_reason = "the search was stopped"
        self._work = asyncio.create_task(self._make())

    def abort(self, reason: str) -> None:
        if not self._work.cancelling():
            self._abort_reason = reason
            self._work.cancel()

    async def run(self) -> Outcome:
        limit = self._record.ledger.spec.budget.seconds
        if not (await asyncio.wait([self._work], timeout=limit and limit - self._record.clock))[0]:
            self.abort("the search's time ran out")
            await asyncio.wait([self._work])
        ending = self._ending()
        await self._record.add(*ending)
        ended = ending[-1]
        assert isinstance(ended, events.AttemptEnded)
        candidate = self._record.ledger.population.candidates.get(self._candidate_id or "")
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
        except NeedsUser as error:
            return self._ended(OutcomeKind.PARKED, str(error))
        except SkydError as error:
            return self._ended(OutcomeKind.CRASHED, str(error))
        except Exception as error:
            log.exception("Attempt %d of %s crashed", self._number, self._record.ledger.started.ref)
            return self._ended(
                OutcomeKind.CRASHED, f"skyd itself failed with {type(error).__name__}; see `skyd daemon logs`."
            )

    def _ended(self, kind: OutcomeKind, reason: str | None = None, exhausted: bool = False) -> list[events.Event]:
        return [events.AttemptEnded(self._number, kind, reason, exhausted)]

    async def _make(self) -> list[events.Event]:
        """Return the attempt's last events, which are committed together."""
        task = await self._prepare()
        answer = await self._crew.agent.answer(task)
        if answer is None:
            return self._ended(OutcomeKind.NO_SOLUTION, "The agent has no further idea here.", exhausted=True)
        program = await self._read(answer, task)
        if repeat := await self._write(program, answer):
            return repeat
        assert self._candidate_id
        evaluation = await self._crew.problem.evaluate(program)
        return [events.CandidateScored(self._candidate_id, evaluation), *self._ended(OutcomeKind.EVALUATED)]

    async def _prepare(self) -> Task:
        ledger, problem = self._record.ledger, self._crew.problem
        candidates = ledger.population.candidates
        parent = candidates.get(self._action.target_id or "")
        source = await self._record.journal.text(parent.source) if parent and parent.source else problem.baseline.source
        failures = (each.error for each in reversed(candidates.values()) if each.judgement and each.error)
        return Task(
            action=self._action,
            brief=problem.brief,
            original=problem.baseline.source,
            source=source,
            parent=parent,
            last_failure=next(failures, None),
            setback=ledger.setbacks.get(self._action.target_id),
            known=ledger.fingerprints.keys(),
            rng=generator(ledger.spec.seed, self._number, "agent"),
            notify=lambda text: self._record.add(events.Notice(text)),
        )

    async def _read(self, answer: Answer, task: Task) -> Program:
        if (call := answer.call) is None:
            return await self._crew.problem.admit([answer.text], task.source)
        answered = events.AgentAnswered(
            self._number, call.model, call.usage, hash_of(call.prompt), hash_of(answer.text)
        )
        await self._record.add(answered, texts=[call.prompt, answer.text])
        if call.cut_off and not replies.has_complete_code(answer.text):
            raise Unusable("The reply was cut off at the token limit. Reply with the code alone, and keep it short.")
        return await self._crew.problem.admit(replies.code_blocks(answer.text, task.source), task.source)

    async def _write(self, program: Program, answer: Answer) -> list[events.Event] | None:
        """Give the program a candidate's id, unless one has it already."""
        record = self._record
        async with record.lock:
            if twin := record.ledger.fingerprints.get(program.fingerprint):
                is_parent = twin == (self._action.target_id or candidate_id(0))
                reason = (
                    "The reply changes nothing." if is_parent else f"The reply repeats {twin}, which was tried before."
                )
                kind = OutcomeKind.UNCHANGED if is_parent else OutcomeKind.DUPLICATE
                return self._ended(kind, " ".join([reason, *program.notes]))
            self._candidate_id = candidate_id(len(record.ledger.population.candidates))
            written = events.CandidateWritten(
                self._number, self._candidate_id, hash_of(program.source), program.fingerprint, answer.summary
            )
            await record.commit(written, texts=[program.source])
        return None
