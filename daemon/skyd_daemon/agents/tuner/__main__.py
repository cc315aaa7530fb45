"""Picks a trial's values with Optuna's TPE, from the trials so far. It keeps no state, so a search can resume.

It runs in a process of its own, so that searches which tune nothing never wait for Optuna's import.
"""

import contextlib
import warnings

import optuna
from optuna import distributions

from skyd_daemon.agents.tuner_api import Tune
from skyd_daemon.execution import service
from skyd_protocol.records import Parameter, Value

# A candidate gets only a few trials. Optuna's default of 10 random ones would never let it learn from them.
_RANDOM_TRIALS = 3
_MOST_DRAWS = 20
# If TPE proposes only values that have been tried this many times, the remaining draws are random.
_TPE_DRAWS = 5

optuna.logging.set_verbosity(optuna.logging.ERROR)
warnings.filterwarnings("ignore", module="optuna")


def tune(request: Tune) -> dict[str, Value] | None:
    """Return values that no earlier trial has had, or None if none can be found."""
    space = {name: _distribution(parameter) for name, parameter in request.parameters.items()}
    sampler = optuna.samplers.TPESampler(n_startup_trials=_RANDOM_TRIALS, seed=request.seed)
    study = optuna.create_study(direction="maximize", sampler=sampler)
    for trial in request.trials:
        fitness = float("-inf") if trial.fitness is None else trial.fitness
        with contextlib.suppress(ValueError):  # a default may lie between two steps
            study.add_trial(optuna.trial.create_trial(params=trial.values, distributions=space, value=fitness))
    for draw in range(_MOST_DRAWS):
        if draw == _TPE_DRAWS:
            study.sampler = optuna.samplers.RandomSampler(request.seed)
        values: dict[str, Value] = study.ask(space).params
        if all(values != trial.values for trial in request.trials):
            return values
    return None


def _distribution(parameter: Parameter) -> distributions.BaseDistribution:
    low, high = parameter.low or 0, parameter.high or 0
    if parameter.type == "categorical":
        return distributions.CategoricalDistribution(parameter.choices)
    if parameter.type == "int":
        return distributions.IntDistribution(int(low), int(high), parameter.log, int(parameter.step or 1))
    return distributions.FloatDistribution(low, high, parameter.log, parameter.step)


if __name__ == "__main__":
    service.serve(lambda: {Tune: tune})
