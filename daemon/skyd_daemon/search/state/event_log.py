"""The one way that a search changes: an event is committed to the journal, and only then folded in."""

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
    """Hold `lock` from reading the ledger to committing what was decided from it."""

    def __init__(self, journal: Journal, history: Sequence[Event]) -> None:
        assert isinstance(history[0], Started)
        self.journal = journal
        self.ledger = Ledger(history[0])
        self.lock = asyncio.Lock()
        self.removed = False
        self._writing = asyncio.Lock()
        self._ticking_since: float | None = None
        for event in history[1:]:
            self.ledger.apply(event)

    @classmethod
    async def create(cls, journal: Journal, ref: str, events: Sequence[Event], texts: Sequence[str]) -> Self:
        history = _stamped(events, ref, 0, 0.0)
        await journal.append(history, texts, settled=False)
        return cls(journal, history)

    @property
    def clock(self) -> float:
        running = time.monotonic() - self._ticking_since if self._ticking_since else 0.0
        return self.ledger.spend.seconds + running

    async def commit(self, *events: Event, texts: Sequence[str] = ()) -> None:
        assert self.lock.locked()
        await _uncut(self._commit(events, texts))

    async def add(self, *events: Event, texts: Sequence[str] = ()) -> None:
        """Commit events that depend on no decision."""
        async with self.lock:
            await self.commit(*events, texts=texts)

    async def remark(self, event: Event) -> None:
        """Commit an event that may come at any time: while a policy holds `lock`, or once the search has settled."""
        await _uncut(self._commit([event], (), is_remark=True))

    async def remove(self) -> None:
        assert self.lock.locked()
        async with self._writing:
            await self.journal.remove(self.ledger.started.ref)
            self.removed = True

    async def definition(self) -> ProblemSpec:
        """The problem's spec, with the path that its file has now."""
        spec = _decode_definition(await self.journal.text(self.ledger.started.definition))
        return kind_of(spec).moved_to(self.ledger.started.problem.path)

    async def _commit(self, events: Sequence[Event], texts: Sequence[str], is_remark: bool = False) -> None:
        """A settled search's last event must always say that it has settled."""
        async with self._writing:
            ledger = self.ledger
            if self.removed:
                raise NotFound(f"{ledger.started.ref} has been removed.")
            if is_remark and ledger.state.settled:
                events = [*events, StateChanged(ledger.state, ledger.reason, cause=ledger.cause)]
            await self._write(events, texts, is_remark)

    async def _write(self, events: Sequence[Event], texts: Sequence[str], is_remark: bool) -> None:
        ledger, now = self.ledger, time.monotonic()
        stamped = _stamped(events, ledger.started.ref, ledger.seq, self.clock)
        state = ledger.state
        for event in events:
            if isinstance(event, StateChanged):
                assert state.may_become(event.state), f"{state} cannot become {event.state}"
                state = event.state
        await self.journal.append(stamped, texts, state.settled, quiet=is_remark)
        for event in stamped:
            ledger.apply(event)
        self._ticking_since = now if ledger.population.in_flight else None


async def _uncut(commit: Awaitable[None]) -> None:
    """Once begun, a commit is finished even if its caller is cancelled, or the ledger would fall behind."""
    committing = asyncio.ensure_future(commit)
    try:
        await asyncio.shield(committing)
    except asyncio.CancelledError:
        await asyncio.wait([committing])
        raise


def _stamped(events: Sequence[Event], ref: str, after: int, clock: float) -> list[Event]:
    now = time.time()
    return [replace(event, ref=ref, seq=seq, time=now, clock=clock) for seq, event in enumerate(events, after + 1)]
