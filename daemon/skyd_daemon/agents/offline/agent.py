"""The agent that speeds up a function with rewrite rules instead of a model."""

from skyd_daemon.agents.base import Answer, Task
from skyd_daemon.agents.offline.worker_api import Suggest
from skyd_daemon.execution.service import Service
from skyd_protocol import rewrites
from skyd_protocol.records import Operator
from skyd_protocol.specs import Budget


class RuleAgent:
    """Answers each attempt with one rule's rewrite of the parent.

    Rules combine through the search: when a rewrite becomes a parent, the other rules are applied to it.
    """

    def __init__(self, worker: Service) -> None:
        self._worker = worker
        self._offered_fingerprints: set[str] = set()

    async def check(self, budget: Budget, original: str | None) -> None:
        """Accept any budget, since the rules spend nothing."""

    async def answer(self, task: Task) -> Answer | None:
        """Return the most promising rewrite that has not been tried, or None if there is none left."""
        if task.action.operator == Operator.DEBUG:
            # A rule cannot learn from a counterexample. It offers its more careful forms as separate suggestions.
            return None
        suggestions = await self._worker.call(
            Suggest(rewrites.split(task.source)[0], task.info.name, task.prompt_context.taken)
        )
        for suggestion in suggestions:
            if suggestion.fingerprint in task.known or suggestion.fingerprint in self._offered_fingerprints:
                continue
            self._offered_fingerprints.add(suggestion.fingerprint)
            return Answer(suggestion.source, suggestion.summary)
        return None
