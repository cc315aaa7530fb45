"""Records, for one attempt, what its agent spends and has to say."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, field

from skyd_daemon.agents.base import ModelCall, RemainingBudget
from skyd_daemon.search.state import budget
from skyd_daemon.search.state.event_log import EventLog
from skyd_protocol import events
from skyd_protocol.records import Usage, hash_of


@dataclass
class UsageRecorder:
    """An attempt's `UsageSink`. A charge is committed even if the attempt is aborted while that commit waits.

    With `may_hold`, the attempt commits again within a moment of its reply. Unless a cap must know of the charge at
    once, it is then held for that commit, which saves a sync of the disk. The attempt takes it with `release`.
    """

    event_log: EventLog
    attempt: int
    may_hold: bool = False
    _held_events: list[events.Event] = field(default_factory=list)
    _held_texts: list[str] = field(default_factory=list)

    def left(self) -> RemainingBudget:
        return budget.remaining(self.event_log.ledger.spec.budget, self.event_log.ledger.charged)

    async def notify(self, text: str) -> None:
        await self._commit(events.Notice(text))

    async def stake(self, usage: Usage) -> None:
        """Record a call before it is sent. Without a cap, an earlier reply is estimate enough, which saves a commit."""
        if self._has_cap or not self.event_log.ledger.costliest_attempt.tokens:
            await self._commit(events.CallSent(self.attempt, usage))

    async def charge(self, call: ModelCall, reply: str, looks: Sequence[str] = ()) -> None:
        answered = events.AgentAnswered(
            self.attempt, call.model, call.usage, prompt=hash_of(call.prompt), reply=hash_of(reply), looked=tuple(looks)
        )
        self._held_events.append(answered)
        self._held_texts += [call.prompt, reply]
        if looks or self._has_cap or not self.may_hold:
            await self._commit()

    async def lose(self, usage: Usage) -> None:
        self._held_events.append(events.CallLost(self.attempt, usage))
        await self._commit()

    def release(self) -> tuple[list[events.Event], list[str]]:
        """Return the events that are held and the texts that they name, which the caller must commit."""
        held = self._held_events, self._held_texts
        self._held_events, self._held_texts = [], []
        return held

    @property
    def _has_cap(self) -> bool:
        limits = self.event_log.ledger.spec.budget
        return bool(limits.tokens or limits.cost_usd)

    async def _commit(self, *new_events: events.Event) -> None:
        held_events, texts = self.release()
        adding = self.event_log.add(*held_events, *new_events, texts=texts)
        if held_events:
            await asyncio.shield(adding)
        else:
            await adding
