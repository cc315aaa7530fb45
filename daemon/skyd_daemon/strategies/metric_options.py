"""Checks the options that name metrics: each must exist, and an objective's direction must be beyond doubt."""

import difflib
from collections.abc import Collection, Sequence

from skyd_daemon.problems.kinds import kind_named_in
from skyd_daemon.strategies import catalogue
from skyd_daemon.strategies.objectives import Objectives
from skyd_protocol import algorithms
from skyd_protocol.errors import InvalidParams
from skyd_protocol.records import Evaluation, ProblemInfo
from skyd_protocol.specs import SearchSpec

_BUILT_IN_AXES = ("complexity", "diversity", "score")


def check(spec: SearchSpec, problem: ProblemInfo, sample: Evaluation | None, evaluator: str) -> None:
    """`sample` is a passing evaluation, if there has been one, and `evaluator` the scoring code, if that is known."""
    metrics = [*kind_named_in(problem).cost_metrics, *_numeric(sample)]
    match constants := catalogue.selector_constants(spec):
        case algorithms.AdaEvolve():
            _require_directions(constants.pareto_objectives, Objectives(problem, constants.higher_is_better))
            if sample:
                _require_metrics(
                    "pareto_objectives", constants.pareto_objectives, [problem.metric, *metrics], evaluator
                )
        case algorithms.Gepa(candidate_selection_strategy="pareto"):
            _require_directions(metrics, Objectives(problem, constants.higher_is_better))
        case algorithms.OpenEvolve() if sample:
            _require_metrics("feature_dimensions", constants.feature_dimensions, [*metrics, *_BUILT_IN_AXES], evaluator)


def _numeric(sample: Evaluation | None) -> list[str]:
    return [name for name, value in sample.metrics.items() if type(value) in (int, float)] if sample else []


def _require_directions(names: Sequence[str], objectives: Objectives) -> None:
    if doubtful := [name for name in names if objectives.rises(name) is None]:
        stated = ", ".join(f"{name}: false" for name in doubtful)
        raise InvalidParams(
            f"The objective {doubtful[0]} would be maximised, but its name suggests that lower is better. "
            f"Give its direction among the algorithm's constants, as in `higher_is_better: {{{stated}}}`."
        )


def _require_metrics(option: str, names: Sequence[str], known: Collection[str], evaluator: str) -> None:
    """A name in the evaluator's text may belong to a stage of its cascade that no program has reached yet."""
    for name in names:
        is_in_later_stage = "evaluate_stage2" in evaluator and any(f"{mark}{name}{mark}" in evaluator for mark in "'\"")
        if name not in known and not is_in_later_stage:
            close = difflib.get_close_matches(name, known, 1)
            fix = f"Did you mean {close[0]!r}?" if close else f"Choose from: {', '.join(dict.fromkeys(known))}."
            raise InvalidParams(f"{option} names {name!r}, which is not among the metrics. {fix}")
