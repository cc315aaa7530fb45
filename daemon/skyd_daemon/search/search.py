"""One search: what clients can ask of it, and the loop that starts its attempts and settles it.

A client may step a search, with `propose` and `run`, or hand it to the daemon with `finish`. Both use the same code:
`finish` only makes `_advance` repeat those two steps, several at a time. No task runs the loop from start to end.
Instead, `_advance` is called after anything that changes what the search should do next.
"""

import asyncio
import contextlib
import dataclasses
import logging
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any, TypeVar

from msgspec.structs import replace

from skyd_daemon.errors import NeedsUser
from skyd_daemon.execution.machine import Machine
from skyd_daemon.search import finalize
from skyd_daemon.search.attempt.attempt import Attempt
from skyd_daemon.search.attempt.next_action import Chooser
from skyd_daemon.search.kept_variables import KeptVariables
from skyd_daemon.search.phase import (
    Finishing,
    Lifecycle,
    Phase,
    Recovering,
    Running,
    Settled,
    WaitingForDisk,
    has_ended,
    has_recovered,
    is_finishing,
    skips_holdouts,
)
from skyd_daemon.search.recovery import abandon_attempts
from skyd_daemon.search.resources import SearchResources
from skyd_daemon.search.results import files, summaries
from skyd_daemon.search.state import budget, endings
from skyd_daemon.search.state.endings import SearchEnd
from skyd_daemon.search.state.event_log import EventLog
from skyd_daemon.search.state.ledger import WAITING_FOR_STEP
from skyd_daemon.search.steering import Steering
from skyd_protocol import events, home
from skyd_protocol.errors import DiskFull, Refused, SkydError
from skyd_protocol.records import Action, Operator, Outcome, OutcomeKind, Selection, Summary, Ticket
from skyd_protocol.specs import Budget
from skyd_protocol.states import State

T = TypeVar("T")
OpenResources = Callable[[], Awaitable[SearchResources]]

log = logging.getLogger(__name__)

_RETRY_SECONDS = 2
_CRASH_NOTICE = "The daemon ended without warning, and has started again."
_OPERATORS_WITHOUT_BANDIT = (Operator.TUNE, Operator.INJECT, Operator.ADVISE, Operator.RESCORE)


class Search:
    """A search in memory, running or settled. It has `resources` only while it runs.

    `on_state` is called when the search is created, and whenever it settles or resumes.
    """

    def __init__(
        self,
        event_log: EventLog,
        resources: SearchResources | None,
        machine: Machine,
        variables: KeptVariables,
        on_state: Callable[["Search"], None],
    ) -> None:
        self.event_log = event_log
        self.ledger = event_log.ledger
        self.ref = event_log.ledger.started.ref
        self.resources = resources
        self.viewers = 0
        self.folder = machine.home / home.RUNS / self.ref
        self.steering = Steering(event_log, machine, variables, lambda: self._spawn(self._after_rejudging()))
        self._on_state = on_state
        self._sandboxes = machine.sandboxes
        self._chooser = Chooser(event_log, machine.sandboxes)
        self._attempts: dict[int, Attempt] = {}
        self._tasks: set[asyncio.Task[Any]] = set()
        self._saved_gains = 0
        """How many gains the search had made when its results folder was last written."""
        self._lifecycle = Lifecycle(Settled() if self.ledger.state.settled else Running())
        on_state(self)

    def summary(self) -> Summary:
        summary = self.ledger.summary(self.folder, self.viewers)
        phase = self._lifecycle.phase
        if isinstance(phase, WaitingForDisk) and not summary.state.settled:
            end = phase.end
            return replace(
                summary,
                state=end.state,
                stop_reason=end.stop_reason,
                reason=end.reason,
                cause=end.cause,
                explanation=end.explanation,
                driven=False,
            )
        return summary

    async def summary_after_saving(self) -> Summary:
        """Return the summary. If the search has just settled, first wait until its results folder is written."""
        if self.ledger.state.settled:
            await self._lifecycle.wait_until(has_ended)
        return self.summary()

    async def select(self) -> Selection | None:
        """Return the candidate that the next attempt would start from, or None for a draft."""
        client = self.resources.client if self.resources else None
        try:
            return await self._await_choice(self._chooser.select(client))
        finally:
            if self.ledger.state.settled:
                await self._chooser.strategy.release()

    async def propose(self) -> Action | None:
        """Return the algorithm's next action, or None if it has none or no attempt may start."""
        await self._lifecycle.wait_until(has_recovered)
        if self._closed_reason() or not self.resources:
            return None
        return await self._await_choice(self._chooser.propose(self.resources.client))

    async def run(self, action: Action) -> Outcome:
        """Run one action. The attempt belongs to the search, and goes on if the caller stops waiting."""
        outcome = await asyncio.shield(self._spawn(self._run_one(action)))
        assert outcome
        return outcome

    async def step(self) -> Outcome | None:
        """Run the algorithm's next action, if it has one."""
        return await asyncio.shield(self._spawn(self._run_one(None)))

    async def finish(self, wait: bool) -> None:
        """Hand the search to the daemon's loop. With `wait`, return only when it has ended."""
        await asyncio.shield(self._spawn(self._start_loop()))
        if wait:
            await self._lifecycle.wait_until(has_ended)

    async def pause(self) -> None:
        """Take the search back from the daemon's loop. The attempts in flight go on to their end."""
        async with self.event_log.lock:
            if self.ledger.state.settled:
                raise Refused(f"{self.ref} is {self.ledger.state}, so there is nothing to pause.")
            if self.ledger.driven:
                await self.event_log.commit(events.StateChanged(State.RUNNING, "paused"))

    async def close(self) -> None:
        """Abort the attempts in flight and settle. A search that is settled, or about to be, keeps its own reason."""
        await self._end_and_wait(endings.CLOSED, skip_holdouts=False)

    async def stop(self, end: SearchEnd) -> None:
        """Like `close`, but a search that still has holdout runs to do skips them, and is stopped rather than done."""
        await self._end_and_wait(end, skip_holdouts=True)

    def park(self, cause: SkydError) -> None:
        """Begin to park the search because of an error, unless it has already ended."""
        if not self.ledger.state.settled:
            self._begin_finishing(endings.parked_by(cause))
            self._spawn(self._advance())

    async def resume(self, extra: Budget, open_resources: OpenResources) -> None:
        """Add to the budget, and reopen the search if it has settled. One that is finishing settles first."""
        await self._lifecycle.wait_until(has_recovered)
        if isinstance(self._lifecycle.phase, WaitingForDisk):
            await self._advance()
        if is_finishing(self._lifecycle.phase):
            await self._lifecycle.wait_until(has_ended)
        async with self.event_log.lock:
            limits = budget.extended(self.ledger, extra)
            if self.ledger.state.settled:
                self._require_room_to_resume(limits)
                await self._reopen(limits, open_resources)
            elif extra != Budget():
                await self.event_log.commit(events.Resumed(limits))

    def recover(self, open_resources: OpenResources) -> None:
        """Carry on with a search that a dead daemon left running, or else park it. Call this before serving clients."""
        self._lifecycle.enter(Recovering())
        self._spawn(self._recover(open_resources))

    async def save(self) -> None:
        """Write the results folder, if the search is new or has made a gain since the last time."""
        async with self.event_log.lock:
            gains = len(self.ledger.population.history)
            if gains > self._saved_gains or not self.ledger.spend.attempts:
                self._saved_gains = gains
                await files.save(self.event_log, self.summary())

    # Resuming and recovering.

    def _require_room_to_resume(self, limits: Budget) -> None:
        limit_reached = budget.limit_reached(limits, self.ledger)
        if limit_reached is None:
            return
        # A search that was interrupted after it had spent its budget may still do its last steps, and be done.
        has_last_steps = limit_reached.state is State.DONE and self.ledger.state is not State.DONE
        if not has_last_steps:
            raise endings.refusal_to_resume(self.ref, limit_reached)

    async def _reopen(self, limits: Budget, open_resources: OpenResources) -> None:
        self.resources = await open_resources()
        try:
            client = self.resources.client
            resumed = events.Resumed(limits, client.cluster, self.resources.problem.info.sandbox, client.models)
            await self.event_log.commit(resumed, events.StateChanged(State.RUNNING, WAITING_FOR_STEP))
            if client.models:
                await self._chooser.strategy.release()
                self._chooser = Chooser(self.event_log, self._sandboxes)
        finally:
            # A commit goes through even if the caller is cancelled, so only the ledger can say whether it did.
            if not self.ledger.state.settled:
                self._lifecycle.enter(Running())
                self._on_state(self)
                self.steering.start_rejudging()

    async def _recover(self, open_resources: OpenResources) -> None:
        async with self.event_log.lock:
            try:
                abandoned = abandon_attempts(self.ledger, "the daemon ended")
                await self.event_log.commit(*abandoned, events.Notice(_CRASH_NOTICE))
                self.resources = await self._lifecycle.run_unless(is_finishing, open_resources())
            except SkydError as error:
                self._begin_finishing(endings.parked_by(error))
        if self.resources:
            self.steering.start_rejudging()
        self._spawn(self._advance())
        # This comes last, so that the loop has its turn before the requests that waited for the recovery.
        if isinstance(self._lifecycle.phase, Recovering):
            self._lifecycle.enter(Running())

    # The loop.

    async def _start_loop(self) -> None:
        async with self.event_log.lock:
            if not self.ledger.state.settled and not self.ledger.driven:
                with contextlib.suppress(DiskFull):  # `_advance` finds the disk full too, and parks the search
                    await self.event_log.commit(events.StateChanged(State.RUNNING, "searching", driven=True))
        self._spawn(self._advance())

    async def _advance(self) -> None:
        """Start attempts while there is room for them, or settle the search if it is over."""
        async with self.event_log.lock:
            ledger = self.ledger
            reserve = self.event_log.journal.reserve
            if reserve.is_spent and not ledger.state.settled:
                self._begin_finishing(endings.parked_by(reserve.error))
            if self.steering.is_rejudging and not is_finishing(self._lifecycle.phase):
                return  # the best candidate may be about to lose its place
            while ledger.driven and len(self._attempts) < ledger.spec.parallel and budget.has_room(ledger):
                action = await self.propose()
                if action is None:
                    break
                await self._start_attempt(action, proposed=True)
            if self._attempts or ledger.state.settled:
                return
            if end := self._due_end():
                await self._settle(end)
            elif ledger.driven:
                await self._settle(endings.NO_IDEAS)

    async def _run_one(self, given: Action | None) -> Outcome | None:
        """Run the given action, or else the one that the algorithm proposes."""
        async with self.event_log.lock:
            action = given or await self.propose()
            attempt_or_rejection = await self._start_attempt(action, proposed=given is None) if action else None
        if isinstance(attempt_or_rejection, asyncio.Task):
            return await attempt_or_rejection
        await self._advance()
        return attempt_or_rejection

    async def _await_choice(self, choice: Coroutine[Any, Any, T]) -> T | None:
        """Wait for the selector or the policy, and park the search if it fails.

        One that lives in a client may never answer, so it is not waited for once the search is finishing.
        """
        try:
            if self.ledger.spec.clients_part:
                return await self._lifecycle.run_unless(is_finishing, choice)
            return await choice
        except NeedsUser as error:
            self.park(error.error)
            return None

    async def _start_attempt(self, action: Action, proposed: bool) -> asyncio.Task[Outcome] | Outcome:
        """Start an attempt and return its task, or else return the outcome that rejects the action."""
        ledger, chooser = self.ledger, self._chooser
        if reason := await self._reject(action, proposed):
            return Outcome(OutcomeKind.REJECTED, Ticket(None, action, rejected=reason), reason=reason)
        assert self.resources
        number = ledger.spend.attempts + 1
        model = None
        if ledger.spec.bandit and action.operator not in _OPERATORS_WITHOUT_BANDIT:
            model = await chooser.strategy.model(chooser.view("model"))
        started = events.AttemptStarted(number, _without_source(action), by_hand=not proposed, model=model)
        withdrawals = await chooser.strategy.withdrawals()
        await self.event_log.commit(*withdrawals, started)
        self._attempts[number] = Attempt(self.event_log, self.resources, chooser, replace(started, action=action))
        phase = self._lifecycle.phase
        if isinstance(phase, Finishing):  # the search was told to end during the awaits above
            self._abort_attempts(phase.end)
        return self._spawn(self._await_attempt(number))

    async def _reject(self, action: Action, proposed: bool) -> str | None:
        """Return why the action cannot start, if it cannot. Only a policy's mistakes count against the search."""
        if reason := self._closed_reason():
            return reason
        if objection := await self._chooser.objection(action, proposed):
            if proposed:
                await self.event_log.commit(events.ProposalRejected(_without_source(action), objection))
            return objection
        if self._attempts and self.ledger.started.problem.has_parts:
            return "each step builds on the last, and one is under way"
        if not budget.has_room(self.ledger):
            return "the attempts in flight have reserved the rest of the budget"
        return None

    async def _await_attempt(self, number: int) -> Outcome:
        attempt = self._attempts[number]
        try:
            outcome = await attempt.run()
        finally:
            del self._attempts[number]
        if attempt.parking_error:
            self._begin_finishing(endings.parked_by(attempt.parking_error))
        if not is_finishing(self._lifecycle.phase):
            self.steering.start_rejudging()
        await self.save()
        await self._advance()
        return outcome

    async def _after_rejudging(self) -> None:
        async with self.event_log.lock:
            await files.save(self.event_log, self.summary())
            self._saved_gains = len(self.ledger.population.history)
        await self._advance()

    # Ending.

    def _due_end(self) -> SearchEnd | None:
        """Return how the search is to end, if it has been told to or its budget says so."""
        phase = self._lifecycle.phase
        if isinstance(phase, Finishing):
            return phase.end
        return budget.due_end(self.ledger)

    def _closed_reason(self) -> str | None:
        """Return why no attempt may start, if none may."""
        if self.ledger.state.settled:
            return f"the search is {self.ledger.state}: {self.ledger.reason}"
        end = self._due_end()
        return end.reason if end else None

    async def _end_and_wait(self, end: SearchEnd, skip_holdouts: bool) -> None:
        if not self.ledger.state.settled:
            self._begin_finishing(budget.due_end(self.ledger) or end, skip_holdouts)
            self._spawn(self._advance())
        await self.steering.cancel_rejudging()
        await self._lifecycle.wait_until(has_ended)

    def _begin_finishing(self, end: SearchEnd, skip_holdouts: bool = False) -> None:
        """Decide how the search ends, unless that is decided already, and abort its attempts."""
        phase = self._lifecycle.phase
        if isinstance(phase, Recovering | Running):
            self._lifecycle.enter(Finishing(end, skip_holdouts))
        elif isinstance(phase, Finishing) and skip_holdouts:
            self._lifecycle.enter(dataclasses.replace(phase, skip_holdouts=True))
        self._abort_attempts(end)

    def _abort_attempts(self, end: SearchEnd) -> None:
        reason = "the search parked" if end.state is State.PARKED else "the search was stopped"
        for attempt in self._attempts.values():
            attempt.abort(reason)

    async def _settle(self, end: SearchEnd) -> None:
        """Let go of the resources, record the search's end, and write its results. No attempt may be running."""
        self._begin_finishing(end)
        if self.resources:
            if end.state is State.DONE:
                end = await self._finalize(self.resources) or end
            resources, self.resources = self.resources, None
            await resources.problem.aclose()
        await self._chooser.strategy.release()
        # If the journal still has an attempt in flight, committing that attempt's end must have failed.
        await self.event_log.commit(*abandon_attempts(self.ledger, end.reason), end.as_event())
        summary = self.summary()
        await summaries.keep(self.event_log.journal, summary)
        await files.save(self.event_log, summary)
        self._lifecycle.enter(Settled())
        self._on_state(self)

    async def _finalize(self, resources: SearchResources) -> SearchEnd | None:
        """Do the last steps of a search that is done. If they cannot be finished, return how it ends instead."""
        if resources.problem.info.holdout:
            holdout_runs = finalize.score_holdouts(self.event_log, resources.problem)
            try:
                await self._lifecycle.run_unless(skips_holdouts, holdout_runs)
            except NeedsUser as error:
                return endings.parked_by(error.error)
            if self.ledger.holdouts.due():
                return endings.HOLDOUT_INTERRUPTED
        if self.ledger.spec.learning:
            await finalize.leave_lessons(self.event_log, resources.problem)
        return None

    # Background tasks.

    def _spawn(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._on_task_done)
        return task

    def _on_task_done(self, task: asyncio.Task[Any]) -> None:
        """End the search if one of its own tasks has failed, since otherwise it would hang."""
        self._tasks.remove(task)
        error = None if task.cancelled() else task.exception()
        if error is None or self.ledger.state.settled:
            return
        phase: Finishing
        if isinstance(error, DiskFull):
            phase = WaitingForDisk(endings.parked_by(error))
        else:
            log.error("The loop of %s failed", self.ref, exc_info=error)
            phase = Finishing(endings.internal_error(error))
        self._lifecycle.enter(phase)  # this replaces any end that was decided before
        self._abort_attempts(phase.end)
        # The same fault may keep the end from being recorded, so pause before each try.
        asyncio.get_running_loop().call_later(_RETRY_SECONDS, self._retry_settling, phase)

    def _retry_settling(self, failed_in: Phase) -> None:
        """Try again to settle, unless something since, such as a later failure or a stop, has taken that over."""
        if self._lifecycle.phase is failed_in:
            self._spawn(self._advance())


def _without_source(action: Action) -> Action:
    """Return the action as the journal records it. An injected source is stored only once, as its candidate's."""
    return replace(action, source=None)
