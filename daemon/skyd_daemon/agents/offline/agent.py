"""Offers each rule's rewrite of a parent, one an attempt. Rules compose as their children become parents."""

from msgspec import Struct

from skyd_daemon.agents.base import Answer, Task
from skyd_daemon.execution.service import Service, ServiceRequest
from skyd_protocol.records import Operator
from skyd_protocol.specs import Budget


class Suggestion(Struct, frozen=True):
    source: str
    fingerprint: str
    summary: str


class Suggest(ServiceRequest[list[Suggestion]], frozen=True):
    """Every rewrite of the function `name` in `source`, likeliest first, shadowing none of the names `taken`."""

    source: str
    name: str
    taken: tuple[str, ...]


class RuleAgent:
    def __init__(self, worker: Service) -> None:
        self._worker = worker
        self._offered: set[str] = set()

    async def check(self, budget: Budget, original: str | None) -> None:
        """It spends nothing, so any budget will do."""

    async def answer(self, task: Task) -> Answer | None:
        if task.action.operator == Operator.DEBUG:
            return None  # a rule cannot learn from a counterexample; its more careful forms come as other ideas
        for each in await self._worker.call(Suggest(task.source, task.info.name, task.prompt_context.taken)):
            if each.fingerprint not in task.known and each.fingerprint not in self._offered:
                self._offered.add(each.fingerprint)
                return Answer(each.source, each.summary)
        return None
