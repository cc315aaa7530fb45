"""Asks a search's model for a generator of inputs, before the search itself exists to be charged for it."""

from collections.abc import Awaitable, Callable, Sequence

from skyd_daemon.agents import replies
from skyd_daemon.agents.base import AgentFailed, ModelCall, OutOfBudget, RemainingBudget
from skyd_daemon.agents.model import ModelAgent
from skyd_daemon.errors import Unusable
from skyd_daemon.judge.corpus.build import GeneratorRequest
from skyd_daemon.search.state.budget import remaining
from skyd_protocol import events
from skyd_protocol.errors import SkydError
from skyd_protocol.records import Usage, hash_of
from skyd_protocol.specs import Budget


class GeneratorWriter:
    """It is the agent's secretary meanwhile. `events` hold the spend, as attempt 0's, and `texts` what they name."""

    def __init__(self, agent: ModelAgent, budget: Budget, tell: Callable[[str], Awaitable[None]] | None) -> None:
        self._tell = tell
        self._agent = agent
        self._budget = budget
        self._spent = Usage()
        self.events: list[events.Event] = []
        self.texts: list[str] = []

    async def __call__(self, request: GeneratorRequest) -> str | None:
        """Empty if the reply holds no generator, and None if the budget has no room to ask."""
        await self._agent.check(self._budget, None)
        if self.left().tokens < self._spent.tokens or self.left().usd < (self._spent.cost_usd or 0):
            return None
        try:
            answer = await self._agent.write_inputs(request, self)
            assert answer.call
            blocks = replies.code_blocks(answer.text, "", answer.call.cut_off)
        except OutOfBudget:
            return None
        except (AgentFailed, Unusable):
            return ""
        return next((each for each in reversed(blocks) if "def example" in each), "")

    def left(self) -> RemainingBudget:
        return remaining(self._budget, self._spent)

    async def stake(self, usage: Usage) -> None:
        """A search that the daemon dies before recording has nothing to charge."""

    async def notify(self, text: str) -> None:
        self.events.append(events.Notice(text))
        if self._tell:
            await self._tell(text)

    async def charge(self, call: ModelCall, reply: str, looks: Sequence[str] = ()) -> None:
        self._spent += call.usage
        self.events.append(events.AgentAnswered(0, call.model, call.usage, hash_of(call.prompt), hash_of(reply)))
        self.texts += [call.prompt, reply]

    async def lose(self, usage: Usage) -> None:
        self._spent += usage
        self.events.append(events.CallLost(0, usage))

    def charged(self, refusal: SkydError) -> SkydError:
        """A search that does not start has no journal, so its refusal must say what was spent."""
        if tokens := self._spent.tokens:
            refusal.args = (f"Asking the model for inputs took {tokens:,} tokens, and did not help. {refusal}",)
        return refusal
