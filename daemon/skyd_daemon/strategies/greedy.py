"""The policy of the `greedy` algorithm, whose selector is in `best.py`."""

from skyd_daemon.strategies.base import View
from skyd_daemon.strategies.population import Population
from skyd_protocol import algorithms
from skyd_protocol.records import Action, Candidate, Operator, Selection, Status


class GreedyPolicy:
    """Drafts from nothing, combines several candidates, debugs one that failed, and tunes or improves any other."""

    def __init__(self, constants: algorithms.Greedy) -> None:
        self._constants = constants

    @property
    def tunes(self) -> bool:
        return self._constants.tune_budget > 0

    def choose(self, selection: Selection | None, view: View) -> Action | None:
        population = view.population
        if selection is None:
            return None if population.is_exhausted(Operator.DRAFT) else Action(Operator.DRAFT)
        target = population.candidates[selection.target_id]
        if selection.inspiration_ids:
            return Action.at(selection, Operator.ENSEMBLE)
        if target.status is not Status.PASSING:
            return Action.at(selection, Operator.DEBUG)
        if self._is_due_for_tuning(target, population):
            return Action.at(selection, Operator.TUNE)
        return Action.at(selection, Operator.IMPROVE)

    def _is_due_for_tuning(self, target: Candidate, population: Population) -> bool:
        """A candidate gets a burst of tuning trials before each attempt to improve it, up to its budget of trials."""
        if not target.parameters or population.is_exhausted(Operator.TUNE, target.candidate_id):
            return False
        bursts = population.attempts(Operator.IMPROVE, target.candidate_id) + 1
        allowed = min(self._constants.tune_budget, self._constants.tune_burst * bursts)
        return population.attempts(Operator.TUNE, target.candidate_id) < allowed
