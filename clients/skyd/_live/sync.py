"""Keeps the viewer's state up to date. Events only say what to read again, so the viewer holds no search logic."""

import asyncio
import contextlib
from collections.abc import Callable

from skyd._live.state import ViewerState
from skyd._text.event_lines import Narrator
from skyd._transport.connect import as_stopped
from skyd.client import AsyncClient, Disconnected
from skyd_protocol import events
from skyd_protocol.errors import NotFound, SkydError
from skyd_protocol.records import Status, Summary

_REPLAYED_EVENTS = 2000
"""How many past events are read to fill the log."""
_SECONDS_BETWEEN_REFRESHES = 0.15
_RETRY_SECONDS = 0.5
_POLL_SECONDS = 1
"""The summary is read this often even without an event, since the number of viewers changes without one."""


class StateSync:
    """Follows a search, and calls `on_change` after each update of the state."""

    def __init__(self, state: ViewerState, on_change: Callable[[], None]) -> None:
        self.client = AsyncClient(launch=False)
        """It never starts a daemon, or an open viewer would undo `skyd daemon stop`."""
        self._state = state
        self._on_change = on_change
        self._narrator = Narrator()
        self._applied_seq = state.summary.seq
        """The last event whose effects the state is known to hold."""
        self._received_seq = max(0, state.summary.seq - _REPLAYED_EVENTS)
        self._queued_events: list[events.Event] = []
        self._has_new_events = asyncio.Event()
        self._shows_holdout = state.summary.state.settled

    async def follow(self) -> None:
        """Follow the search until it is removed, and reconnect whenever the daemon goes away."""
        state = self._state
        with contextlib.closing(self.client):
            while True:
                try:
                    async with asyncio.TaskGroup() as group:
                        group.create_task(self._receive_events())
                        group.create_task(self._keep_refreshing())
                except* NotFound:
                    state.removed = True
                except* Disconnected:
                    state.sync_error = "The daemon has gone. This view catches up when it is back: skyd daemon start"
                    if self.client.address.was_stopped():
                        state.summary = as_stopped(state.summary)
                except* SkydError as errors:
                    state.sync_error = str(errors.exceptions[0])
                self._on_change()
                if state.removed:
                    return
                await asyncio.sleep(_RETRY_SECONDS)
                await self._restart_daemon_if_crashed()

    async def _restart_daemon_if_crashed(self) -> None:
        if self.client.address.was_stopped():
            return
        with contextlib.suppress(SkydError), contextlib.closing(AsyncClient()) as launching_client:
            await launching_client.initialize()

    async def _receive_events(self) -> None:
        ref = self._state.summary.ref
        async with contextlib.aclosing(self.client.events(ref, self._received_seq, endless=True)) as stream:
            async for event in stream:
                self._queued_events.append(event)
                self._received_seq = event.seq
                self._has_new_events.set()
        raise NotFound(f"{ref} has been removed.")

    async def _keep_refreshing(self) -> None:
        while True:
            self._has_new_events.clear()
            await self._refresh()
            self._on_change()
            await asyncio.sleep(_SECONDS_BETWEEN_REFRESHES)
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._has_new_events.wait(), _POLL_SECONDS)

    async def _refresh(self) -> None:
        """Read what has changed. Events leave the queue only after that, so that a lost connection loses none."""
        state = self._state
        batch = list(self._queued_events)
        summary = await self.client.open_search(state.summary.ref)
        if batch or summary.seq > self._applied_seq:
            state.history, state.in_flight = await asyncio.gather(
                self.client.history(summary.ref), self.client.in_flight(summary.ref)
            )
            await self._refresh_candidates(summary, batch)
        state.summary = summary
        state.sync_error = ""
        for event in batch:
            self._log_event(event)
        del self._queued_events[: len(batch)]

    async def _refresh_candidates(self, summary: Summary, batch: list[events.Event]) -> None:
        state = self._state
        show_holdout = summary.state.settled
        for index in self._changed_indexes(batch):
            changed = await self.client.candidates(summary.ref, offset=index, limit=1, holdout=show_holdout)
            state.update_candidates(changed)

        must_read_all = summary.problem.holdout and show_holdout != self._shows_holdout
        offset = 0 if must_read_all else len(state.candidates)
        while offset < summary.candidates:
            page = await self.client.candidates(summary.ref, offset=offset, holdout=show_holdout)
            state.update_candidates(page)
            offset += len(page)
        self._shows_holdout = show_holdout

    def _changed_indexes(self, batch: list[events.Event]) -> set[int]:
        """Return the positions of the known candidates that these events may have changed."""
        state = self._state
        new_events = [event for event in batch if event.seq > self._applied_seq]
        ids = {getattr(event, "candidate_id", "") for event in new_events}
        # The end of an attempt can leave its candidate abandoned, without naming it.
        if any(isinstance(event, events.AttemptEnded) for event in new_events):
            ids.update(candidate.candidate_id for candidate in state.candidates if candidate.status is Status.PENDING)
        return {state.index_by_id[candidate_id] for candidate_id in ids if candidate_id in state.index_by_id}

    def _log_event(self, event: events.Event) -> None:
        state = self._state
        self._applied_seq = max(self._applied_seq, event.seq)
        if line := self._narrator.line(event, state.summary):
            state.log.append(line)
        if isinstance(event, events.Notice):
            state.notice = event.text
        elif isinstance(event, events.AgentAnswered | events.AttemptEnded):
            state.notice = ""
