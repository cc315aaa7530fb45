"""The phases that a search goes through in memory, and waiting for a phase.

The journal knows only whether a search is running or has settled. The phase also covers the work in between:

    Recovering ──> Running ──> Finishing ──> Settled
                      ^            │            │
                      └────────────│────────────┘  resume
                                   v
                            WaitingForDisk ──> Settled

A search that is stopped or fails while it recovers goes straight to `Finishing`. A write that finds the disk full
leads to `WaitingForDisk` from any phase but `Settled`.
"""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import TypeVar

from skyd_daemon.search.state.endings import SearchEnd

T = TypeVar("T")


@dataclass(frozen=True)
class Recovering:
    """The previous daemon died under the search, and this one is reopening its problem."""


@dataclass(frozen=True)
class Running:
    """Attempts may start, from the daemon's loop or from a client's steps."""


@dataclass(frozen=True)
class Finishing:
    """The search's end is decided. Its attempts are aborted, and it settles once the last of them has ended."""

    end: SearchEnd
    skip_holdouts: bool = False
    """Whether it was told to stop without waiting for its holdout runs."""


@dataclass(frozen=True)
class WaitingForDisk(Finishing):
    """The search has parked, but the disk is too full even to record that. Clients are told so from memory."""


@dataclass(frozen=True)
class Settled:
    """The journal records the search's end, and its results folder has been written."""


Phase = Recovering | Running | Finishing | WaitingForDisk | Settled
Condition = Callable[[Phase], bool]


def has_recovered(phase: Phase) -> bool:
    return not isinstance(phase, Recovering)


def is_finishing(phase: Phase) -> bool:
    return isinstance(phase, Finishing)


def skips_holdouts(phase: Phase) -> bool:
    return isinstance(phase, Finishing) and phase.skip_holdouts


def has_ended(phase: Phase) -> bool:
    """Whether a client that waits for the search's end can be answered."""
    return isinstance(phase, Settled | WaitingForDisk)


class Lifecycle:
    """One search's current phase, and the tasks that wait for another."""

    def __init__(self, phase: Phase) -> None:
        self._phase = phase
        self._waiters: dict[asyncio.Future[None], Condition] = {}

    @property
    def phase(self) -> Phase:
        return self._phase

    def enter(self, phase: Phase) -> None:
        """Change the phase, and wake the tasks that were waiting for it. Every transition goes through here."""
        self._phase = phase
        for waiter, condition in self._waiters.items():
            if not waiter.done() and condition(phase):
                waiter.set_result(None)

    async def wait_until(self, condition: Condition) -> None:
        """Return once the phase has met the condition, even if it has moved on by the time that the caller runs."""
        if condition(self._phase):
            return
        waiter: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._waiters[waiter] = condition
        try:
            await waiter
        finally:
            del self._waiters[waiter]

    async def run_unless(self, condition: Condition, work: Awaitable[T]) -> T | None:
        """Return the work's result. If the phase meets the condition first, cancel the work and return None."""
        task = asyncio.ensure_future(work)
        interruption = asyncio.ensure_future(self.wait_until(condition))
        try:
            await asyncio.wait([task, interruption], return_when=asyncio.FIRST_COMPLETED)
        finally:
            interruption.cancel()
            task.cancel()
        await asyncio.wait([task])
        return None if task.cancelled() else task.result()
