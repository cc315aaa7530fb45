"""A search's lifecycle, and the one loop: `finish` is `propose` and `run` repeated, several at a time."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any, TypeVar

from skyd_daemon import strategies
from skyd_daemon.search import budget
from skyd_daemon.search.attempt import Attempt, Crew, generator
from skyd_daemon.search.budget import Ending
from skyd_daemon.search.record import Record
from skyd_protocol import events
from skyd_protocol.errors import Refused
from skyd_protocol.records import Action, Operator, Outcome, OutcomeKind, Selection, Status, Ticket
from skyd_protocol.specs import Budget
from skyd_protocol.states import State

T = TypeVar("T")

log = logging.getLogger(__name__)

_OPERATORS = [each for each in Operator if each is not Operator.BASELINE]


class Search:
    """`on_state` hears of every change between running and settled."""

    def __init__(self, record: Record, crew: Crew | None, on_state: Callable[["Search"], None]) -> None:
        self.record = record
        self.ledger = record.ledger
        self.ref = record.ledger.started.ref
        self._crew = crew
        self._on_state = on_state
        self._strategy = strategies.named(self.ledger.spec.search)
        self._attempts: dict[int, Attempt] = {}
        self._tasks: set[asyncio.Task[Any]] = set()
        self._ending: Ending | None = None
        self._settled = asyncio.Event()
        if self.ledger.state.settled:
            self._settled.set()
        on_state(self)

    def select(self) -> Selection | None:
        rng = generator(self.ledger.spec.seed, self.ledger.spend.attempts + 1, "select")
        return self._strategy.selector.select(self.ledger.population, rng)

    def propose(self) -> Action | None:
        if self._closed_reason():
            return None
        rng = generator(self.ledger.spec.seed, self.ledger.spend.attempts + 1, "choose")
        return self._strategy.policy.choose(self.select(), self.ledger.population, rng)

    async def run(self, action: Action) -> Outcome:
        """The attempt belongs to the search, and goes on if the caller stops waiting."""
        outcome = await asyncio.shield(self._spawn(self._run(action)))
        assert outcome
        return outcome

    async def step(self) -> Outcome | None:
        return await asyncio.shield(self._spawn(self._run(None)))

    async def finish(self, wait: bool) -> None:
        await asyncio.shield(self._spawn(self._drive()))
        if wait:
            await self._settled.wait()

    async def close(self, state: State, reason: str) -> None:
        """Abort what is in flight and settle. A search that is settled, or about to be, keeps its own reason."""
        if not self.ledger.state.settled:
            self._end(budget.ending(self.ledger) or Ending(state, reason))
            self._spawn(self._advance())
        await self._settled.wait()

    async def resume(self, more: Budget, hire: Callable[[], Awaitable[Crew]]) -> None:
        async with self.record.lock:
            if not self.ledger.state.settled:
                if more != Budget():
                    await self.record.commit(events.Resumed(budget.extended(self.ledger, more)))
                return
            limits = budget.extended(self.ledger, more)
            if spent := budget.exhausted(limits, self.ledger):
                raise Refused(f"{self.ref} cannot go on: {spent.reason}. Add budget, such as --evaluations 10.")
            self._crew = await hire()
            try:
                await self.record.commit(
                    events.Resumed(limits), events.StateChanged(State.RUNNING, "waiting for a step")
                )
            finally:
                if not self.ledger.state.settled:
                    self._ending = None
                    self._settled.clear()
                    self._on_state(self)

    async def recover(self) -> None:
        """Settle a search that a dead daemon left running. Its keys died with that daemon."""
        reason = "the daemon ended while it ran"
        aborted = [
            events.AttemptEnded(number, OutcomeKind.ABORTED, reason) for number in self.ledger.population.in_flight
        ]
        async with self.record.lock:
            await self._settle(Ending(State.PARKED, reason), *aborted)

    async def _run(self, action: Action | None) -> Outcome | None:
        async with self.record.lock:
            action = action or self.propose()
            if action and (reason := self._closed_reason() or self._objection(action)):
                return Outcome(OutcomeKind.REJECTED, Ticket(None, action, rejected=reason), reason=reason)
            attempt = await self._begin(action) if action else None
        if attempt is None:
            await self._advance()
            return None
        return await attempt

    async def _drive(self) -> None:
        async with self.record.lock:
            if not self.ledger.state.settled and not self.ledger.driven:
                await self.record.commit(events.StateChanged(State.RUNNING, "searching", driven=True))
        await self._advance()

    async def _advance(self) -> None:
        """The loop's body, run whenever something has changed: fill the free slots, or settle."""
        async with self.record.lock:
            ledger = self.ledger
            while ledger.driven and len(self._attempts) < ledger.spec.parallel and budget.has_room(ledger):
                if (action := self.propose()) is None:
                    break
                await self._begin(action)
            if not self._attempts and not ledger.state.settled:
                if ending := self._ending or budget.ending(ledger):
                    await self._settle(ending)
                elif ledger.driven:
                    await self._settle(Ending(State.DONE, "no ideas left"))

    async def _begin(self, action: Action) -> asyncio.Task[Outcome]:
        assert self._crew
        number = self.ledger.spend.attempts + 1
        await self.record.commit(events.AttemptStarted(number, action))
        self._attempts[number] = Attempt(self.record, self._crew, number, action)
        if self._ending:
            self._end(self._ending)
        return self._spawn(self._see_through(number))

    async def _see_through(self, number: int) -> Outcome:
        try:
            outcome = await self._attempts[number].run()
        finally:
            del self._attempts[number]
        if outcome.kind is OutcomeKind.PARKED:
            self._end(Ending(State.PARKED, outcome.reason or ""))
        await self._advance()
        return outcome

    def _end(self, ending: Ending) -> None:
        self._ending = self._ending or ending
        for attempt in self._attempts.values():
            attempt.abort(f"the search {'parked' if ending.state is State.PARKED else 'was stopped'}")

    async def _settle(self, ending: Ending, *before: events.Event) -> None:
        crew, self._crew = self._crew, None
        if crew:
            await crew.problem.aclose()
        await self.record.commit(*before, events.StateChanged(*ending))
        self._settled.set()
        self._on_state(self)

    def _closed_reason(self) -> str | None:
        if self.ledger.state.settled:
            return f"the search is {self.ledger.state}: {self.ledger.reason}"
        ending = self._ending or budget.ending(self.ledger)
        return ending.reason if ending else None

    def _objection(self, action: Action) -> str | None:
        candidates = self.ledger.population.candidates
        if action.operator not in _OPERATORS:
            return f"there is no operator {action.operator!r}; choose from {', '.join(_OPERATORS)}"
        if (action.operator == Operator.DRAFT) != (action.target_id is None):
            return "a draft starts from no candidate" if action.target_id else f"{action.operator} needs a target_id"
        for name in (*([] if action.target_id is None else [action.target_id]), *action.inspiration_ids):
            if name not in candidates:
                return f"there is no candidate {name!r}"
            if candidates[name].status is Status.PENDING or not candidates[name].source:
                return f"{name} has no scored source to start from"
        return None if budget.has_room(self.ledger) else "the attempts in flight have reserved the rest of the budget"

    def _spawn(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._reap)
        return task

    def _reap(self, task: asyncio.Task[Any]) -> None:
        """A fault in the loop itself fails the search, rather than leaving it to hang."""
        self._tasks.remove(task)
        if not task.cancelled() and (error := task.exception()):
            log.error("The loop of %s failed", self.ref, exc_info=error)
            if not (self._ending and self._ending.state is State.FAILED):
                self._ending = None
                self._end(
                    Ending(State.FAILED, f"skyd itself failed with {type(error).__name__}; see `skyd daemon logs`")
                )
                self._spawn(self._advance())
