"""The Greedy policy: draft from nothing, debug what failed, improve what works."""

import random

from skyd_daemon.strategies.population import Population
from skyd_protocol.records import Action, Operator, Selection, Status


class Greedy:
    def choose(self, selection: Selection | None, population: Population, rng: random.Random) -> Action | None:
        if selection is None:
            return None if population.is_exhausted(Operator.DRAFT) else Action(Operator.DRAFT)
        works = population.candidates[selection.target_id].status is Status.PASSING
        return Action(Operator.IMPROVE if works else Operator.DEBUG, selection.target_id, selection.inspiration_ids)
