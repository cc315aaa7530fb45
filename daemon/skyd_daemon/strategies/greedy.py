"""The Greedy policy."""

from skyd_daemon.strategies.base import View
from skyd_protocol import algorithms
from skyd_protocol.records import Action, Operator, Selection, Status


class GreedyPolicy(algorithms.Greedy, frozen=True):
    @property
    def tunes(self) -> bool:
        return self.tune_budget > 0

    def choose(self, selection: Selection | None, view: View) -> Action | None:
        population = view.population
        if selection is None:
            return None if population.is_exhausted(Operator.DRAFT) else Action(Operator.DRAFT)
        name = selection.target_id
        target = population.candidates[name]
        if selection.inspiration_ids:
            return Action.at(selection, Operator.ENSEMBLE)
        if target.status is not Status.PASSING:
            return Action.at(selection, Operator.DEBUG)
        allowed = min(self.tune_budget, self.tune_burst * (population.attempts(Operator.IMPROVE, name) + 1))
        tunable = target.parameters and not population.is_exhausted(Operator.TUNE, name)
        tuning = tunable and population.attempts(Operator.TUNE, name) < allowed
        return Action.at(selection, Operator.TUNE if tuning else Operator.IMPROVE)
