"""The Improve policy, which does what its selector asks and nothing more."""

from msgspec.structs import replace

from skyd_daemon.strategies.base import View
from skyd_daemon.strategies.population import Population
from skyd_protocol.records import Action, Operator, Selection, Stance, Status


class ImprovePolicy:
    """A failed child is not repaired, unless it is selected. The next attempt is shown its error."""

    tunes = False

    def __init__(self, drafts: Stance | None = None) -> None:
        self._drafts = drafts

    def choose(self, selection: Selection | None, view: View) -> Action | None:
        population = view.population
        if selection is None:
            return None if population.is_exhausted(Operator.DRAFT) else Action(Operator.DRAFT, stance=self._drafts)
        if population.candidates[selection.target_id].status is not Status.PASSING:
            operator = Operator.DEBUG
        else:
            operator = Operator.ENSEMBLE if selection.stance is Stance.COMBINE else Operator.IMPROVE
        is_open = not population.is_exhausted(operator, selection.target_id)
        return Action.at(selection, operator) if is_open else elsewhere(selection, population)


def elsewhere(selection: Selection, population: Population) -> Action | None:
    """The agent has nothing more for this selection, so improve the best candidate for which it may."""
    for each in population.ranking():
        if each.source and not population.is_exhausted(Operator.IMPROVE, name := each.candidate_id):
            context = tuple(other for other in selection.inspiration_ids if other != name)
            moved = replace(selection, target_id=name, inspiration_ids=context, stance=None, instruction=None)
            return Action.at(moved, Operator.IMPROVE)
    return None
