"""A search's algorithm at work: kept up to date with the steps so far, and asked what comes next."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence

from skyd_daemon.execution.sandbox import Sandboxes
from skyd_daemon.strategies import catalogue
from skyd_daemon.strategies.bandit import Bandit
from skyd_daemon.strategies.base import Learner, Listing, RunsGeneratedCode, View, WantsAdvice
from skyd_daemon.strategies.members import Member
from skyd_daemon.strategies.population import Population
from skyd_daemon.strategies.steps import Step
from skyd_protocol import events
from skyd_protocol.records import Action, Operator, Selection, Topic


class Strategy:
    """It learns only when it is asked, so reading a settled search costs nothing. `read` gives a text by its hash."""

    def __init__(
        self,
        started: events.Started,
        population: Population,
        sandboxes: Sandboxes,
        read: Callable[[str], Awaitable[str]],
    ) -> None:
        self._started = started
        self._population = population
        self._sandboxes = sandboxes
        self._read = read
        self._lock = asyncio.Lock()
        self._forget()

    @property
    def tunes(self) -> bool:
        return self._algorithm.policy.tunes

    async def select(self, view: View) -> Selection | None:
        async with self._up_to_date():
            return await self._algorithm.selector.select(view)

    async def choose(self, selection: Selection | None, view: View) -> Action | None:
        async with self._up_to_date():
            return self._algorithm.policy.choose(selection, view)

    async def advice(self) -> Action | None:
        """The request for advice that is due, if one is. Other attempts go on while it is in flight."""
        population = self._population
        if not self._takes_advice:
            return None
        async with self._up_to_date():
            if any(each.operator == Operator.ADVISE for each in population.in_flight.values()):
                return None
            leader = next((each.candidate_id for each in population.ranking() if each.source), None)
            topic = self._advisee.wanted()
            return Action(Operator.ADVISE, leader, topic=topic) if topic else None

    async def listings(self, topic: Topic, view: View) -> list[Listing]:
        async with self._up_to_date():
            return self._advisee.listings(topic, view)

    async def vet(self, topic: Topic, pieces: Sequence[str]) -> list[str]:
        return await self._advisee.vet(topic, pieces)

    async def model(self, view: View) -> str | None:
        """The bandit's pick, if there is a bandit."""
        async with self._up_to_date():
            return self._bandit.choose(view.population.models_in_flight(), view.rng) if self._bandit else None

    async def withdrawals(self) -> list[events.AdviceWithdrawn]:
        """What has failed since the last attempt started. A choice only reads, so it could not record that."""
        async with self._up_to_date():
            return self._host.failures() if self._host else []

    async def release(self) -> None:
        """End its processes and free its memory. It learns everything again if it is asked again."""
        async with self._lock:
            await self._release()

    @property
    def _advisee(self) -> WantsAdvice:
        assert isinstance(self._algorithm.selector, WantsAdvice)
        return self._algorithm.selector

    def _forget(self) -> None:
        spec = self._started.spec
        self._algorithm = catalogue.build(self._started, self._sandboxes)
        self._bandit = Bandit([each.name for each in spec.models]) if spec.bandit and spec.models else None
        selector = self._algorithm.selector
        self._takes_advice = isinstance(selector, WantsAdvice) and not spec.is_offline
        self._host = selector if isinstance(selector, RunsGeneratedCode) else None
        parts = (selector, self._algorithm.policy, self._bandit)
        self._learners = [each for each in parts if isinstance(each, Learner)]
        self._log, self._learned = self._population.log, 0

    async def _release(self) -> None:
        host = self._host
        self._forget()
        if host:
            await host.close()

    @contextlib.asynccontextmanager
    async def _up_to_date(self) -> AsyncIterator[None]:
        async with self._lock:
            while self._learners and (self._log is not self._population.log or self._learned < len(self._log)):
                if self._log is self._population.log:
                    await self._learn(self._log[self._learned])
                    self._learned += 1
                else:
                    await self._release()
            yield

    async def _learn(self, entry: Step | events.AdviceWithdrawn) -> None:
        """All reading comes first, so that a cancelled call leaves nothing half learned."""
        if isinstance(entry, events.AdviceWithdrawn):
            assert self._host
            self._host.withdraw(entry.text)
        elif topic := entry.action.topic:
            self._advisee.hear(topic, [await self._read(each) for each in entry.advice])
        else:
            member = await self._member(entry)
            for each in self._learners:
                each.learn(entry, member)

    async def _member(self, step: Step) -> Member | None:
        candidate = step.candidate
        if not (candidate and candidate.source) or candidate.val_score is None:
            return None
        if step.action.operator == Operator.TUNE and step.fitness <= step.before:
            return None
        return Member(candidate, step.fitness, await self._read(candidate.source))
