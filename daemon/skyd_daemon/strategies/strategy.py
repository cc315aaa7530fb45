"""Runs a search's algorithm: passes it the steps that it has not yet learned, and then asks it for a choice."""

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
    """One search's selector, policy and bandit. `read_text` returns a stored text, given its hash.

    They learn only when they are asked for a choice, so it costs nothing to open a finished search.
    """

    def __init__(
        self,
        started: events.Started,
        population: Population,
        sandboxes: Sandboxes,
        read_text: Callable[[str], Awaitable[str]],
    ) -> None:
        self._started = started
        self._population = population
        self._sandboxes = sandboxes
        self._read_text = read_text
        self._lock = asyncio.Lock()
        self._build_parts()

    @property
    def tunes(self) -> bool:
        """Whether the policy ever tunes parameters."""
        return self._algorithm.policy.tunes

    async def select(self, view: View) -> Selection | None:
        """Ask the selector where the next attempt starts."""
        async with self._up_to_date():
            return await self._algorithm.selector.select(view)

    async def choose(self, selection: Selection | None, view: View) -> Action | None:
        """Ask the policy what to do with a selection."""
        async with self._up_to_date():
            return self._algorithm.policy.choose(selection, view)

    async def model(self, view: View) -> str | None:
        """Return the name of the model that the bandit picks, or None if the search has no bandit."""
        async with self._up_to_date():
            if self._bandit is None:
                return None
            return self._bandit.choose(view.population.models_in_flight(), view.rng)

    async def advice(self) -> Action | None:
        """Return the request for advice that is due, if any. One is made at a time, while other attempts go on."""
        if not isinstance(self._algorithm.selector, WantsAdvice) or self._started.spec.is_offline:
            return None
        async with self._up_to_date():
            if self._population.count_in_flight(Operator.ADVISE):
                return None
            topic = self._advised_selector.wanted_topic()
            if topic is None:
                return None
            leader = next(self._population.possible_parents(), None)
            return Action(Operator.ADVISE, leader.candidate_id if leader else None, topic=topic)

    async def listings(self, topic: Topic, view: View) -> list[Listing]:
        """Return what a request for advice should show the model."""
        async with self._up_to_date():
            return self._advised_selector.listings(topic, view)

    async def vet(self, topic: Topic, pieces: Sequence[str]) -> list[str]:
        """Return the texts to record from the pieces of a model's advice, or raise `Unusable`."""
        return await self._advised_selector.vet(topic, pieces)

    async def withdrawals(self) -> list[events.AdviceWithdrawn]:
        """Return the failures of generated code that are not in the journal yet.

        They happen during a selection, which may not write to the journal. The next attempt to start records them.
        """
        async with self._up_to_date():
            return self._code_selector.failures() if self._code_selector else []

    async def release(self) -> None:
        """End the algorithm's processes and free its memory. If it is asked again, it learns every step again."""
        async with self._lock:
            await self._reset()

    @property
    def _advised_selector(self) -> WantsAdvice:
        assert isinstance(self._algorithm.selector, WantsAdvice)
        return self._algorithm.selector

    def _build_parts(self) -> None:
        spec = self._started.spec
        self._algorithm = catalogue.build(self._started, self._sandboxes)
        self._bandit = Bandit([model.name for model in spec.models]) if spec.bandit and spec.models else None
        selector = self._algorithm.selector
        self._code_selector = selector if isinstance(selector, RunsGeneratedCode) else None
        parts = (selector, self._algorithm.policy, self._bandit)
        self._learners = [part for part in parts if isinstance(part, Learner)]
        self._log = self._population.log
        self._entries_learned = 0

    async def _reset(self) -> None:
        old_selector = self._code_selector
        self._build_parts()
        if old_selector:
            await old_selector.close()

    @contextlib.asynccontextmanager
    async def _up_to_date(self) -> AsyncIterator[None]:
        """Hold the lock, with every entry of the population's log learned."""
        async with self._lock:
            while self._learners:
                if self._log is not self._population.log:  # a verdict was revised, so what was learned is wrong
                    await self._reset()
                elif self._entries_learned < len(self._log):
                    await self._learn(self._log[self._entries_learned])
                    self._entries_learned += 1
                else:
                    break
            yield

    async def _learn(self, entry: Step | events.AdviceWithdrawn) -> None:
        # Every text is read before any state changes, so that a cancelled call leaves nothing half learned.
        if isinstance(entry, events.AdviceWithdrawn):
            assert self._code_selector
            self._code_selector.withdraw(entry.text)
        elif entry.action.topic:
            texts = [await self._read_text(digest) for digest in entry.advice]
            self._advised_selector.learn_advice(entry.action.topic, texts)
        else:
            member = await self._member_from(entry)
            for learner in self._learners:
                learner.learn(entry, member)

    async def _member_from(self, step: Step) -> Member | None:
        """Return the step's candidate with its source, unless it has no score or tuning did not improve it."""
        candidate = step.candidate
        if candidate is None or not candidate.source or candidate.val_score is None:
            return None
        if step.action.operator == Operator.TUNE and step.fitness <= step.parent_fitness:
            return None
        return Member(candidate, step.fitness, await self._read_text(candidate.source))
