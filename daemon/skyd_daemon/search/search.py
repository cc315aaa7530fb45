"""A search's lifecycle, and the one loop: `finish` is `propose` and `run` repeated, several at a time."""

import asyncio
import contextlib
import logging
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any, TypeVar

from msgspec.structs import replace

from skyd_daemon.errors import NeedsUser
from skyd_daemon.execution.machine import Machine
from skyd_daemon.search import finalize
from skyd_daemon.search.abandoning import abandoning
from skyd_daemon.search.attempt.attempt import Attempt
from skyd_daemon.search.attempt.next_action import Chooser
from skyd_daemon.search.resources import SearchResources
from skyd_daemon.search.results import files
from skyd_daemon.search.state import budget
from skyd_daemon.search.state.budget import SearchEnd
from skyd_daemon.search.state.event_log import EventLog
from skyd_daemon.search.steering import Steering
from skyd_protocol import events, home
from skyd_protocol.errors import DiskFull, Refused, SkydError
from skyd_protocol.records import Action, Operator, Outcome, OutcomeKind, Selection, Summary, Ticket
from skyd_protocol.specs import Budget
from skyd_protocol.states import State

T = TypeVar("T")

log = logging.getLogger(__name__)

_RETRY_SECONDS = 2
_DIED = "The daemon ended without warning, and has started again."


class Search:
    """`on_state` hears of every change between running and settled."""

    def __init__(
        self,
        event_log: EventLog,
        resources: SearchResources | None,
        machine: Machine,
        on_state: Callable[["Search"], None],
    ) -> None:
        self.event_log = event_log
        self.ledger = event_log.ledger
        self.ref = event_log.ledger.started.ref
        self.resources = resources
        self.viewers = 0
        self.folder = machine.home / home.RUNS / self.ref
        self.steering = Steering(event_log, machine, lambda: self._spawn(self._after_review()))
        self._on_state = on_state
        self._sandboxes = machine.sandboxes
        self._chooser = Chooser(event_log, machine.sandboxes)
        self._attempts: dict[int, Attempt] = {}
        self._tasks: set[asyncio.Task[Any]] = set()
        self._recovery: asyncio.Task[None] | None = None
        self._retry: asyncio.TimerHandle | None = None
        self._saved_rises = 0
        self._ending: SearchEnd | None = None
        self._unrecorded: SearchEnd | None = None
        """How it has parked, while the disk is too full even to say so in the journal."""
        self._halted = asyncio.Event()
        """Set with `_ending`, to cut short a wait for a client's selector or policy."""
        self._stopped = asyncio.Event()
        """Set by `stop` alone, to cut short the holdout runs."""
        self._settled = asyncio.Event()
        if self.ledger.state.settled:
            self._settled.set()
        on_state(self)

    def summary(self) -> Summary:
        summary = self.ledger.summary(self.folder, self.viewers)
        if parked := self._unrecorded:
            return replace(summary, state=parked.state, reason=parked.reason, cause=parked.cause, driven=False)
        return summary

    async def reading(self) -> Summary:
        """The summary, which never says settled before the results folder is written."""
        if self.ledger.state.settled:
            await self._settled.wait()
        return self.summary()

    async def select(self) -> Selection | None:
        try:
            return await self._heeding(self._chooser.select(self.resources.client if self.resources else None))
        finally:
            if self.ledger.state.settled:
                await self._chooser.strategy.release()

    async def propose(self) -> Action | None:
        if self._recovery:
            await asyncio.wait([self._recovery])
        if self._closed_reason() or not self.resources:
            return None
        return await self._heeding(self._chooser.propose(self.resources.client))

    async def run(self, action: Action) -> Outcome:
        """The attempt belongs to the search, and goes on if the caller stops waiting."""
        outcome = await asyncio.shield(self._spawn(self._run(action)))
        assert outcome
        return outcome

    async def step(self) -> Outcome | None:
        return await asyncio.shield(self._spawn(self._run(None)))

    async def finish(self, wait: bool) -> None:
        async def drive() -> None:
            async with self.event_log.lock:
                if not self.ledger.state.settled and not self.ledger.driven:
                    with contextlib.suppress(DiskFull):  # the loop finds that too, and parks
                        await self.event_log.commit(events.StateChanged(State.RUNNING, "searching", driven=True))
            self._spawn(self._advance())

        await asyncio.shield(self._spawn(drive()))
        if wait:
            await self._settled.wait()

    async def pause(self) -> None:
        """The attempts in flight go on to their end."""
        async with self.event_log.lock:
            if self.ledger.state.settled:
                raise Refused(f"{self.ref} is {self.ledger.state}, so there is nothing to pause.")
            if self.ledger.driven:
                await self.event_log.commit(events.StateChanged(State.RUNNING, "paused"))

    async def close(self, reason: str) -> None:
        """Abort what is in flight and settle. A search that is settled, or about to be, keeps its own reason."""
        if not self.ledger.state.settled:
            self._end(budget.ending(self.ledger) or SearchEnd(State.STOPPED, reason))
            self._spawn(self._advance())
        await self.steering.halt()
        await self._settled.wait()

    async def stop(self, reason: str) -> None:
        """Like `close`, but a search that still has holdout runs to do is stopped rather than done."""
        self._stopped.set()
        await self.close(reason)

    async def resume(self, more: Budget, hire: Callable[[], Awaitable[SearchResources]]) -> None:
        if self._recovery:
            await asyncio.wait([self._recovery])
        if self._unrecorded:
            await self._advance()
        if self._ending:
            await self._settled.wait()
        async with self.event_log.lock:
            ledger, limits = self.ledger, budget.extended(self.ledger, more)
            if not ledger.state.settled:
                if more != Budget():
                    await self.event_log.commit(events.Resumed(limits))
                return
            spent = budget.exhausted(limits, ledger)
            if spent and not (spent.state is State.DONE and ledger.state is not State.DONE):
                raise Refused(f"{self.ref} cannot go on: {spent.reason}. Add budget, such as {spent.flag}.")
            self.resources = await hire()
            try:
                client = self.resources.client
                resumed = events.Resumed(limits, client.cluster, self.resources.problem.info.sandbox, client.models)
                await self.event_log.commit(resumed, events.StateChanged(State.RUNNING, "waiting for a step"))
                if client.models:
                    await self._chooser.strategy.release()
                    self._chooser = Chooser(self.event_log, self._sandboxes)
            finally:
                if not ledger.state.settled:
                    self._ending = None
                    for event in (self._halted, self._stopped, self._settled):
                        event.clear()
                    self._on_state(self)
                    self.steering.review()

    def recover(self, hire: Callable[[], Awaitable[SearchResources]]) -> None:
        """Carry on with a search that a dead daemon left running, or else park it. Call it before clients are heard."""
        self._recovery = self._spawn(self._recover(hire))

    def park(self, cause: SkydError) -> None:
        if not self.ledger.state.settled:
            self._end(_parked(cause))
            self._spawn(self._advance())

    async def save(self) -> None:
        """Bring the results folder up to date, if the lead has changed."""
        async with self.event_log.lock:
            if (rises := len(self.ledger.population.history)) > self._saved_rises or not self.ledger.spend.attempts:
                self._saved_rises = rises
                await files.save(self.event_log, self.summary())

    async def _heeding(self, choice: Coroutine[Any, Any, T]) -> T | None:
        """A client's part is not waited for once the search is ending, and parks the search if it fails."""
        try:
            return await (_unless(self._halted, choice) if self.ledger.spec.clients_part else choice)
        except NeedsUser as error:
            self.park(error.error)
            return None

    async def _recover(self, hire: Callable[[], Awaitable[SearchResources]]) -> None:
        async with self.event_log.lock:
            try:
                await self.event_log.commit(*abandoning(self.ledger, "the daemon ended"), events.Notice(_DIED))
                self.resources = await _unless(self._halted, hire())
            except SkydError as error:
                self._end(_parked(error))
            finally:
                self._recovery = None
        if self.resources:
            self.steering.review()
        self._spawn(self._advance())

    async def _run(self, given: Action | None) -> Outcome | None:
        async with self.event_log.lock:
            action = given or await self.propose()
            begun = await self._begin(action, proposed=not given) if action else None
        if isinstance(begun, asyncio.Task):
            return await begun
        await self._advance()
        return begun

    async def _advance(self) -> None:
        """The loop's body, run whenever something has changed: fill the free slots, or settle."""
        async with self.event_log.lock:
            ledger, reserve = self.ledger, self.event_log.journal.reserve
            if reserve.is_spent and not ledger.state.settled:
                self._end(_parked(reserve.error))
            if self.steering.reviewing and not self._ending:
                return  # the leader is in doubt
            while ledger.driven and len(self._attempts) < ledger.spec.parallel and budget.has_room(ledger):
                if (action := await self.propose()) is None:
                    break
                await self._begin(action, proposed=True)
            if not self._attempts and not ledger.state.settled:
                if ending := self._ending or budget.ending(ledger):
                    await self._settle(ending)
                elif ledger.driven:
                    await self._settle(SearchEnd(State.DONE, "no ideas left"))

    async def _begin(self, action: Action, proposed: bool) -> asyncio.Task[Outcome] | Outcome:
        """Start an attempt, or else reject the action. Only a policy's rejections count against the search."""
        ledger, chooser = self.ledger, self._chooser
        recorded = replace(action, source=None)  # a source is stored once, as the candidate's
        if not (reason := self._closed_reason()) and (reason := await chooser.objection(action, proposed)) and proposed:
            await self.event_log.commit(events.ProposalRejected(recorded, reason))
        if not reason and not budget.has_room(ledger):
            reason = "the attempts in flight have reserved the rest of the budget"
        if reason:
            return Outcome(OutcomeKind.REJECTED, Ticket(None, action, rejected=reason), reason=reason)
        assert self.resources
        number = ledger.spend.attempts + 1
        is_asked = action.operator not in (Operator.TUNE, Operator.INJECT, Operator.ADVISE)
        model = await chooser.strategy.model(chooser.view("model")) if is_asked and ledger.spec.bandit else None
        started = events.AttemptStarted(number, recorded, not proposed, model)
        await self.event_log.commit(*await chooser.strategy.withdrawals(), started)
        self._attempts[number] = Attempt(self.event_log, self.resources, chooser, replace(started, action=action))
        if self._ending:
            self._end(self._ending)
        return self._spawn(self._see_through(number))

    async def _see_through(self, number: int) -> Outcome:
        attempt = self._attempts[number]
        try:
            outcome = await attempt.run()
        finally:
            del self._attempts[number]
        if attempt.needs_user:
            self._end(_parked(attempt.needs_user.error))
        if not self._ending:
            self.steering.review()
        await self.save()
        await self._advance()
        return outcome

    async def _after_review(self) -> None:
        async with self.event_log.lock:
            await files.save(self.event_log, self.summary())
            self._saved_rises = len(self.ledger.population.history)
        await self._advance()

    def _end(self, ending: SearchEnd) -> None:
        self._ending = self._ending or ending
        self._halted.set()
        for attempt in self._attempts.values():
            attempt.abort(f"the search {'parked' if ending.state is State.PARKED else 'was stopped'}")

    async def _settle(self, ending: SearchEnd) -> None:
        """An attempt that is still in flight here is one whose end was never committed."""
        self._end(ending)
        if self.resources:
            if ending.state is State.DONE:
                ending = await self._conclude(self.resources) or ending
            resources, self.resources = self.resources, None
            await resources.problem.aclose()
        await self._chooser.strategy.release()
        settling = events.StateChanged(ending.state, ending.reason, cause=ending.cause)
        await self.event_log.commit(*abandoning(self.ledger, ending.reason), settling)
        self._unrecorded = None
        await files.save(self.event_log, self.summary())
        self._settled.set()
        self._on_state(self)

    async def _conclude(self, resources: SearchResources) -> SearchEnd | None:
        """Return how the search ends instead, if it cannot be brought to its conclusion."""
        if resources.problem.info.holdout:
            try:
                await _unless(self._stopped, finalize.score_holdouts(self.event_log, resources.problem))
            except NeedsUser as error:
                return _parked(error.error)
            if self.ledger.holdouts.due():
                return SearchEnd(State.STOPPED, "it was stopped during its holdout runs")
        if self.ledger.spec.learning:
            await finalize.leave_lessons(self.event_log, resources.problem)
        return None

    def _closed_reason(self) -> str | None:
        if self.ledger.state.settled:
            return f"the search is {self.ledger.state}: {self.ledger.reason}"
        ending = self._ending or budget.ending(self.ledger)
        return ending.reason if ending else None

    def _spawn(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._reap)
        return task

    def _reap(self, task: asyncio.Task[Any]) -> None:
        """A fault in the loop itself fails the search, rather than leaving it to hang."""
        self._tasks.remove(task)
        if task.cancelled() or not (error := task.exception()) or self.ledger.state.settled:
            return
        if isinstance(error, DiskFull):
            ending = self._unrecorded = _parked(error)
            self._settled.set()
        else:
            log.error("The loop of %s failed", self.ref, exc_info=error)
            ending = SearchEnd(State.FAILED, f"skyd itself failed with {type(error).__name__}; see `skyd daemon logs`")
        self._ending = None
        self._end(ending)
        if not self._retry:
            self._retry = asyncio.get_running_loop().call_later(_RETRY_SECONDS, self._try_again)

    def _try_again(self) -> None:
        """The fault may keep the ending itself from being recorded."""
        self._retry = None
        self._spawn(self._advance())


def _parked(cause: SkydError) -> SearchEnd:
    return SearchEnd(State.PARKED, str(cause), cause.code)


async def _unless(event: asyncio.Event, work: Awaitable[T]) -> T | None:
    """The work's result, or None if the event comes first, which cancels the work."""
    task, alarm = asyncio.ensure_future(work), asyncio.ensure_future(event.wait())
    try:
        await asyncio.wait([task, alarm], return_when=asyncio.FIRST_COMPLETED)
    finally:
        alarm.cancel()
        task.cancel()
    await asyncio.wait([task])
    return None if task.cancelled() else task.result()
