"""Top-k: improve the best candidate, with the runners-up as context."""

import itertools

from msgspec import Struct

from skyd_daemon.strategies.base import View
from skyd_protocol import algorithms
from skyd_protocol.records import Action, Operator, Selection


class TopK(algorithms.TopK, frozen=True):
    def select(self, view: View) -> Selection | None:
        written = (each.candidate_id for each in view.population.ranking() if each.source)
        top = list(itertools.islice(written, self.num_context_programs + 1))
        return Selection(top[0], tuple(top[1:])) if top else None


class Improve(Struct, frozen=True):
    """A failed child is not repaired: the next attempt starts from the same parent, and is shown the error."""

    @property
    def tunes(self) -> bool:
        return False

    def choose(self, selection: Selection | None, view: View) -> Action | None:
        action = Action(Operator.DRAFT)
        if selection:
            action = Action(Operator.IMPROVE, selection.target_id, selection.inspiration_ids)
        return None if view.population.is_exhausted(action.operator, action.target_id) else action
