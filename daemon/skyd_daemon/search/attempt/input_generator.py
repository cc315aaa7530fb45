"""Asks a model to write a generator of inputs for a function, while that function's search is being opened."""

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
    """Asks for a generator when called, and acts as the agent's `UsageSink` meanwhile.

    The search has no journal yet. So the spend is kept in `events`, as that of attempt 0, with the `texts` that those
    name. Both go into the search's first commit.
    """

    def __init__(self, agent: ModelAgent, budget: Budget, tell: Callable[[str], Awaitable[None]] | None) -> None:
        self._tell = tell
        self._agent = agent
        self._budget = budget
        self._spent = Usage()
        self.events: list[events.Event] = []
        self.texts: list[str] = []

    async def __call__(self, request: GeneratorRequest) -> str | None:
        """Return the generator's source. It is empty if the reply holds none, and None if the budget has no room."""
        await self._agent.check(self._budget, None)
        left = self.left()
        if left.tokens < self._spent.tokens or left.usd < (self._spent.cost_usd or 0):
            return None  # over half of a cap has gone on inputs already
        try:
            answer = await self._agent.write_inputs(request, self)
            assert answer.call
            blocks = replies.code_blocks(answer.text, "", answer.call.cut_off)
        except OutOfBudget:
            return None
        except (AgentFailed, Unusable):
            return ""
        for block in reversed(blocks):
            if "def example" in block:
                return block
        return ""

    def left(self) -> RemainingBudget:
        return remaining(self._budget, self._spent)

    async def stake(self, usage: Usage) -> None:
        """Record nothing. If the daemon dies during this call, there will be no search to charge for it."""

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

    def add_spend_to(self, refusal: SkydError) -> None:
        """Make a refusal say what was spent, since a search that does not start leaves no other record of it."""
        if tokens := self._spent.tokens:
            cause = f"Asking the model for inputs took {tokens:,} tokens, and did not help. {refusal.cause}"
            refusal.args = (cause, *refusal.args[1:])
