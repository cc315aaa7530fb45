"""Asks a search's model for a generator of inputs, before the search itself exists to be charged for it."""

from skyd_daemon.agents import replies
from skyd_daemon.agents.base import AgentFailed
from skyd_daemon.agents.model import ModelAgent
from skyd_daemon.problems.base import Plea, Unusable
from skyd_protocol import events
from skyd_protocol.errors import SkydError
from skyd_protocol.records import hash_of
from skyd_protocol.specs import Budget


class Pleader:
    """`events` hold the spend, as attempt 0's, and `texts` the prompts and replies that they name."""

    def __init__(self, agent: ModelAgent, budget: Budget) -> None:
        self._agent = agent
        self._budget = budget
        self.events: list[events.AgentAnswered] = []
        self.texts: list[str] = []

    async def __call__(self, plea: Plea) -> str | None:
        """Empty if the reply holds no generator, and None if the budget has no room to ask."""
        await self._agent.check(self._budget, None)
        if any(self._is_half_spent(each) for each in self.events):
            return None
        try:
            answer = await self._agent.write_inputs(plea)
            call = answer.call
            assert call
            self.events.append(
                events.AgentAnswered(0, call.model, call.usage, hash_of(call.prompt), hash_of(answer.text))
            )
            self.texts += [call.prompt, answer.text]
            blocks = replies.code_blocks(answer.text, "", call.cut_off)
        except (AgentFailed, Unusable):
            return ""
        return next((each for each in reversed(blocks) if "def example" in each), "")

    def charged(self, refusal: SkydError) -> SkydError:
        """A search that does not start has no journal, so its refusal must say what was spent."""
        if self.events:
            tokens = sum(each.usage.tokens for each in self.events)
            refusal.args = (f"Asking the model for inputs took {tokens:,} tokens, and did not help. {refusal}",)
        return refusal

    def _is_half_spent(self, answered: events.AgentAnswered) -> bool:
        usage, budget = answered.usage, self._budget
        pairs = ((usage.tokens, budget.tokens), (usage.cost_usd or 0, budget.cost_usd))
        return any(limit and 2 * spent > limit for spent, limit in pairs)
