"""Chooses what a search does next, by asking its algorithm. A selector or a policy may live in the client."""

import random
from collections.abc import Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from skyd_daemon.execution.sandbox import Sandboxes
from skyd_daemon.search.attempt.validate_action import objection
from skyd_daemon.search.resources import ClientLink
from skyd_daemon.search.state import budget
from skyd_daemon.search.state.event_log import EventLog
from skyd_daemon.store.journal import Journal
from skyd_daemon.store.snapshots import SnapshotKind
from skyd_daemon.strategies.base import View
from skyd_daemon.strategies.strategy import Strategy
from skyd_protocol.records import Action, Operator, Selection


@dataclass(frozen=True)
class JournalStore:
    """The journal, as the `Store` of one search's algorithm."""

    journal: Journal
    ref: str

    async def texts(self, digests: Sequence[str]) -> list[str]:
        return await self.journal.texts(digests)

    async def snapshot(self) -> bytes | None:
        return await self.journal.snapshot(self.ref, SnapshotKind.SELECTOR)

    async def keep_snapshot(self, body: bytes) -> None:
        await self.journal.keep_snapshot(self.ref, SnapshotKind.SELECTOR, body)


class Chooser:
    """Runs one search's algorithm. A method that takes a `client` raises `NeedsUser` if that fails or has gone."""

    def __init__(self, event_log: EventLog, sandboxes: Sandboxes) -> None:
        self._ledger = ledger = event_log.ledger
        started = replace(ledger.started, spec=replace(ledger.started.spec, models=ledger.spec.models))
        self.strategy = Strategy(started, ledger.population, sandboxes, JournalStore(event_log.journal, started.ref))

    def view(self, purpose: str) -> View:
        """Return what the algorithm may see when it makes a choice for the next turn."""
        population = self._ledger.population
        return View(population, budget.progress(self._ledger), self.generator(population.turns + 1, purpose))

    def generator(self, turn: int, purpose: str) -> random.Random:
        """Return the generator for one choice. It depends on no earlier draw, so a resumed search chooses alike."""
        return random.Random(f"{self._ledger.spec.seed}/{turn}/{purpose}")

    async def select(self, client: ClientLink | None) -> Selection | None:
        if self._ledger.spec.selector == "client":
            return await client.pick(self._ledger.started.ref) if client else None
        return await self.strategy.select(self.view("select"))

    async def propose(self, client: ClientLink) -> Action | None:
        population = self._ledger.population
        if population.unscored:  # an algorithm chooses only once it knows them all
            waiting = population.next_to_rescore()
            return Action(Operator.RESCORE, waiting.candidate_id) if waiting else None
        if advice := await self.strategy.advice():
            return advice
        selection = await self.select(client)
        if self._ledger.spec.policy == "client":
            return await client.choose(self._ledger.started.ref, selection)
        if selection and selection.target_id not in self._ledger.population.candidates:
            return Action.at(selection, Operator.IMPROVE)  # to be rejected, with the reason
        return await self.strategy.choose(selection, self.view("choose"))

    async def objection(self, action: Action, proposed: bool) -> str | None:
        """Return why an action cannot be run, if it cannot.

        Advice and an exhausted action cost no evaluation. A client that kept choosing one would never end its search.
        """
        population = self._ledger.population
        if proposed and self._ledger.spec.clients_part and population.is_exhausted(action.operator, action.target_id):
            return "the agent has said that it has nothing more to offer there"
        if action.operator == Operator.RESCORE:
            waiting = population.next_to_rescore()
            is_due = waiting and action == Action(Operator.RESCORE, waiting.candidate_id)
            return None if is_due else "a candidate is rescored only as propose gives it"
        if action.operator == Operator.ADVISE or action.topic:
            if action != await self.strategy.advice():
                return "advice is asked for only as propose gives it"
            return None
        return objection(action, population)
