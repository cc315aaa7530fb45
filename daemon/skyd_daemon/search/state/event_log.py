"""The only way to change a search: an event is committed to the journal, and only then applied to the ledger."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Sequence
from typing import Self

import msgspec
from msgspec.structs import replace

from skyd_daemon.problems.kinds import kind_of
from skyd_daemon.search.state.ledger import Ledger
from skyd_daemon.store.journal import Journal
from skyd_protocol.errors import NotFound
from skyd_protocol.events import Event, Started, StateChanged
from skyd_protocol.specs import ProblemSpec

_decode_definition: Callable[[str], ProblemSpec] = msgspec.json.Decoder(ProblemSpec).decode


class EventLog:
    """One search's events in the journal, and the ledger that is kept in step with them.

    Hold `lock` from reading the ledger until what was decided from it has been committed. An event names a long text,
    such as a source or a prompt, by its hash; pass the text itself among `texts`, to be stored in the same commit.
    """

    def __init__(self, journal: Journal, history: Sequence[Event]) -> None:
        assert isinstance(history[0], Started)
        self.journal = journal
        self.ledger = Ledger(history[0])
        self.lock = asyncio.Lock()
        self.removed = False
        self._write_lock = asyncio.Lock()
        """Keeps the writes in order, including those of `annotate`, which does not take `lock`."""
        self._clock_running_since: float | None = None
        for event in history[1:]:
            self.ledger.apply(event)

    @classmethod
    async def create(cls, journal: Journal, ref: str, events: Sequence[Event], texts: Sequence[str]) -> Self:
        """Commit the first events of a new search, and return its log."""
        history = _stamped(events, ref, last_seq=0, clock=0.0)
        await journal.append(history, texts, settled=False)
        return cls(journal, history)

    @property
    def clock(self) -> float:
        """The seconds that the search has run. The clock runs only while an attempt is in flight."""
        since_last_event = time.monotonic() - self._clock_running_since if self._clock_running_since else 0.0
        return self.ledger.spend.seconds + since_last_event

    async def commit(self, *events: Event, texts: Sequence[str] = ()) -> None:
        """Commit all the events or none. The caller holds `lock`."""
        assert self.lock.locked()
        await _finish_even_if_cancelled(self._commit(events, texts, is_annotation=False))

    async def add(self, *events: Event, texts: Sequence[str] = ()) -> None:
        """Take `lock` and commit. This suits events that were not decided from the ledger."""
        async with self.lock:
            await self.commit(*events, texts=texts)

    async def annotate(self, event: Event) -> None:
        """Commit an event that may come at any time: while a policy holds `lock`, or after the search has settled.

        It does not make this the most recently active search.
        """
        await _finish_even_if_cancelled(self._commit([event], (), is_annotation=True))

    async def remove(self) -> None:
        """Delete the search from the journal. The caller holds `lock`."""
        assert self.lock.locked()
        async with self._write_lock:
            await self.journal.remove(self.ledger.started.ref)
            self.removed = True

    async def definition(self) -> ProblemSpec:
        """Return the problem's spec, with its file's current path in case the file has been renamed."""
        spec = _decode_definition(await self.journal.text(self.ledger.started.definition))
        return kind_of(spec).moved_to(self.ledger.started.problem.path)

    async def _commit(self, events: Sequence[Event], texts: Sequence[str], is_annotation: bool) -> None:
        async with self._write_lock:
            ledger = self.ledger
            if self.removed:
                raise NotFound(f"{ledger.started.ref} has been removed.")
            if is_annotation and ledger.state.settled:
                # Readers rely on a settled search's last event to say that it has settled.
                repeated = StateChanged(
                    ledger.state,
                    ledger.reason,
                    cause=ledger.cause,
                    stop_reason=ledger.stop_reason,
                    explanation=ledger.explanation,
                )
                events = [*events, repeated]
            await self._write(events, texts, is_annotation)

    async def _write(self, events: Sequence[Event], texts: Sequence[str], is_annotation: bool) -> None:
        ledger, now = self.ledger, time.monotonic()
        stamped = _stamped(events, ledger.started.ref, ledger.seq, self.clock)
        state = ledger.state
        for event in events:
            if isinstance(event, StateChanged):
                assert state.may_become(event.state), f"{state} cannot become {event.state}"
                state = event.state
        await self.journal.append(stamped, texts, state.settled, is_activity=not is_annotation)
        for event in stamped:
            ledger.apply(event)
        self._clock_running_since = now if ledger.population.in_flight else None


async def _finish_even_if_cancelled(commit: Awaitable[None]) -> None:
    """Run a commit to its end before passing a cancellation on, or the ledger would fall behind the journal."""
    task = asyncio.ensure_future(commit)
    try:
        await asyncio.shield(task)
    except asyncio.CancelledError:
        await asyncio.wait([task])
        raise


def _stamped(events: Sequence[Event], ref: str, last_seq: int, clock: float) -> list[Event]:
    """Fill in the fields that every event has, numbering the events from `last_seq` + 1."""
    now = time.time()
    return [replace(event, ref=ref, seq=seq, time=now, clock=clock) for seq, event in enumerate(events, last_seq + 1)]
