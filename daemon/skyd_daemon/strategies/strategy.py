"""Runs a search's algorithm: passes it the steps that it has not yet learned, and then asks it for a choice."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Mapping, Sequence
from typing import Protocol

import msgspec

from skyd_daemon.execution.sandbox import Sandboxes
from skyd_daemon.strategies import catalogue
from skyd_daemon.strategies.bandit import Bandit
from skyd_daemon.strategies.base import Learner, Listing, RunsGeneratedCode, Saveable, View, WantsAdvice
from skyd_daemon.strategies.members import Member
from skyd_daemon.strategies.population import Population
from skyd_daemon.strategies.steps import Step
from skyd_protocol import events
from skyd_protocol.records import Action, Candidate, Operator, Selection, Topic

_STEPS_READ_AT_ONCE = 200
_STEPS_BETWEEN_SNAPSHOTS = 100

_Entry = Step | events.AdviceWithdrawn


class Store(Protocol):
    """What a search's algorithm needs of the journal."""

    async def texts(self, digests: Sequence[str]) -> list[str]: ...

    async def snapshot(self) -> bytes | None: ...

    async def keep_snapshot(self, body: bytes) -> None: ...


class _Snapshot(msgspec.Struct):
    """What a selector had learned from the first `entries` of the population's log, at that revision of it."""

    revisions: int
    entries: int
    saved: bytes


class Strategy:
    """One search's selector, policy and bandit.

    They learn only when they are asked for a choice, so it costs nothing to open a finished search.
    """

    def __init__(self, started: events.Started, population: Population, sandboxes: Sandboxes, store: Store) -> None:
        self._started = started
        self._population = population
        self._sandboxes = sandboxes
        self._store = store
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
        """End the algorithm's processes and free its memory. If it is asked again, it has to learn again."""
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
        self._learners = [part for part in (selector, self._algorithm.policy) if isinstance(part, Learner)]
        policy_learns = isinstance(self._algorithm.policy, Learner)
        self._saveable = selector if isinstance(selector, Saveable) and not policy_learns else None
        self._revisions = self._population.revisions
        self._entries_learned = 0
        self._entries_saved = 0
        self._may_have_snapshot = self._saveable is not None

    async def _reset(self) -> None:
        old_selector = self._code_selector
        self._build_parts()
        if old_selector:
            await old_selector.close()

    @contextlib.asynccontextmanager
    async def _up_to_date(self) -> AsyncIterator[None]:
        """Hold the lock, with every entry of the population's log learned."""
        async with self._lock:
            while self._learners or self._bandit:
                if self._revisions != self._population.revisions:  # a verdict was revised, so what was learned is wrong
                    await self._reset()
                elif self._entries_learned == len(self._population.log):
                    break
                elif self._may_have_snapshot:
                    await self._restore()
                else:
                    await self._learn_some()
            yield

    async def _learn_some(self) -> None:
        start = self._entries_learned
        entries = dict(enumerate(self._population.log[start : start + _STEPS_READ_AT_ONCE], start))
        members = await self._members_of(entries) if self._learners else {}
        for position, entry in entries.items():
            await self._learn(entry, members.get(position))
            self._entries_learned += 1
            if len(entries) > 1:
                await asyncio.sleep(0)  # a selector may take milliseconds over each, and the daemon has other work
        if self._saveable and self._entries_learned - self._entries_saved >= _STEPS_BETWEEN_SNAPSHOTS:
            self._entries_saved = self._entries_learned
            snapshot = _Snapshot(self._revisions, self._entries_learned, self._saveable.save())
            await self._store.keep_snapshot(msgspec.msgpack.encode(snapshot))

    async def _learn(self, entry: _Entry, member: Member | None) -> None:
        # Every text is read before any state changes, so that a cancelled call leaves nothing half learned.
        if isinstance(entry, events.AdviceWithdrawn):
            assert self._code_selector
            self._code_selector.withdraw(entry.text)
        elif entry.action.topic:
            texts = await self._store.texts(entry.advice)
            self._advised_selector.learn_advice(entry.action.topic, texts)
        else:
            for learner in self._learners:
                learner.learn(entry, member)
            if self._bandit:
                self._bandit.learn(entry)

    async def _restore(self) -> None:
        """Put the selector in its saved state, if it has one that still holds."""
        body = await self._store.snapshot()
        try:
            if body:
                await self._restore_from(msgspec.msgpack.decode(body, type=_Snapshot))
        except msgspec.DecodeError:
            self._build_parts()
        except BaseException:
            self._build_parts()  # it may be half restored
            raise
        self._may_have_snapshot = False

    async def _restore_from(self, snapshot: _Snapshot) -> None:
        assert self._saveable
        if snapshot.revisions != self._revisions:
            return
        log = self._population.log
        known: dict[int, Member] = {}

        async def members_at(positions: Sequence[int]) -> list[Member]:
            known.update(await self._members_of({each: log[each] for each in positions if each not in known}))
            return [known[position] for position in positions]

        await self._saveable.restore(snapshot.saved, members_at)
        for entry in log[: snapshot.entries]:
            if self._bandit and isinstance(entry, Step) and not entry.action.topic:
                self._bandit.learn(entry)
        self._entries_learned = self._entries_saved = snapshot.entries

    async def _members_of(self, entries: Mapping[int, _Entry]) -> dict[int, Member]:
        """Return the candidates of these entries with their sources, by position.

        One that has no score, or that tuning did not improve, is left out.
        """
        scored: list[tuple[int, Candidate, float]] = []
        for position, step in entries.items():
            if not isinstance(step, Step) or not step.candidate:
                continue
            is_tuned_in_vain = step.action.operator == Operator.TUNE and step.fitness <= step.parent_fitness
            if step.candidate.source and step.candidate.val_score is not None and not is_tuned_in_vain:
                scored.append((position, step.candidate, step.fitness))
        sources = await self._store.texts([candidate.source or "" for _, candidate, _ in scored])
        return {
            position: Member(candidate, fitness, source, position)
            for (position, candidate, fitness), source in zip(scored, sources, strict=True)
        }
