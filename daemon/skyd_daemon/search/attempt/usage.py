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
    """An attempt's `UsageSink`. A charge is committed even if the attempt is aborted while that commit waits."""

    event_log: EventLog
    attempt: int

    def left(self) -> RemainingBudget:
        return budget.remaining(self.event_log.ledger.spec.budget, self.event_log.ledger.charged)

    async def notify(self, text: str) -> None:
        await self.event_log.add(events.Notice(text))

    async def stake(self, usage: Usage) -> None:
        """Record a call before it is sent. Without a cap, an earlier reply is estimate enough, which saves a commit."""
        ledger = self.event_log.ledger
        has_cap = ledger.spec.budget.tokens or ledger.spec.budget.cost_usd
        if has_cap or not ledger.costliest_attempt.tokens:
            await self.event_log.add(events.CallSent(self.attempt, usage))

    async def charge(self, call: ModelCall, reply: str, looks: Sequence[str] = ()) -> None:
        answered = events.AgentAnswered(
            self.attempt, call.model, call.usage, prompt=hash_of(call.prompt), reply=hash_of(reply), looked=tuple(looks)
        )
        await asyncio.shield(self.event_log.add(answered, texts=[call.prompt, reply]))

    async def lose(self, usage: Usage) -> None:
        await asyncio.shield(self.event_log.add(events.CallLost(self.attempt, usage)))
