"""The policy of most algorithms, which leaves every real choice to the selector."""

from msgspec.structs import replace

from skyd_daemon.strategies.base import View
from skyd_daemon.strategies.population import Population
from skyd_protocol.records import Action, Operator, Selection, Stance, Status


class ImprovePolicy:
    """Improves the selected candidate, or combines it with its context if the selection's stance says so.

    A failed child is repaired only if it is selected. Otherwise the next attempt is just shown its error.
    """

    tunes = False

    def __init__(self, draft_stance: Stance | None = None) -> None:
        self._draft_stance = draft_stance

    def choose(self, selection: Selection | None, view: View) -> Action | None:
        population = view.population
        if selection is None:
            if population.is_exhausted(Operator.DRAFT):
                return None
            return Action(Operator.DRAFT, stance=self._draft_stance)

        if population.candidates[selection.target_id].status is not Status.PASSING:
            operator = Operator.DEBUG
        elif selection.stance is Stance.COMBINE:
            operator = Operator.ENSEMBLE
        else:
            operator = Operator.IMPROVE
        if population.is_exhausted(operator, selection.target_id):
            return improve_another(selection, population)
        return Action.at(selection, operator)


def improve_another(selection: Selection, population: Population) -> Action | None:
    """Return a stand-in for a selection that the agent has exhausted: to improve the best candidate that it has not."""
    for candidate in population.possible_parents():
        target_id = candidate.candidate_id
        if not population.is_exhausted(Operator.IMPROVE, target_id):
            context = tuple(other_id for other_id in selection.inspiration_ids if other_id != target_id)
            moved = replace(selection, target_id=target_id, inspiration_ids=context, stance=None, instruction=None)
            return Action.at(moved, Operator.IMPROVE)
    return None
