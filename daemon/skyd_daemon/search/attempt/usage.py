"""Records, for one attempt, what its agent spends and has to say."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass

from skyd_daemon.agents.base import ModelCall, RemainingBudget
from skyd_daemon.search.state import budget
from skyd_daemon.search.state.event_log import EventLog
from skyd_protocol import events
from skyd_protocol.records import Usage, hash_of


@dataclass(frozen=True)
class UsageRecorder:
    """What is paid for is recorded even if the attempt is aborted while it waits for its turn."""

    event_log: EventLog
    attempt: int

    def left(self) -> RemainingBudget:
        return budget.remaining(self.event_log.ledger.spec.budget, self.event_log.ledger.charged)

    async def notify(self, text: str) -> None:
        await self.event_log.add(events.Notice(text))

    async def stake(self, usage: Usage) -> None:
        """With no cap to keep, an earlier reply is estimate enough, which spares a commit."""
        ledger = self.event_log.ledger
        if ledger.spec.budget.tokens or ledger.spec.budget.cost_usd or not ledger.costliest_attempt.tokens:
            await self.event_log.add(events.CallSent(self.attempt, usage))

    async def charge(self, call: ModelCall, reply: str, looks: Sequence[str] = ()) -> None:
        hashes = hash_of(call.prompt), hash_of(reply)
        answered = events.AgentAnswered(self.attempt, call.model, call.usage, *hashes, tuple(looks))
        await asyncio.shield(self.event_log.add(answered, texts=[call.prompt, reply]))

    async def lose(self, usage: Usage) -> None:
        await asyncio.shield(self.event_log.add(events.CallLost(self.attempt, usage)))
