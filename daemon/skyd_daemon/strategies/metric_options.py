"""Checks the constants that name metrics: each metric must exist, and an objective must have a clear direction."""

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
    """Raise `InvalidParams` if the algorithm's constants do not fit the problem's metrics.

    `sample` is a passing evaluation, if there has been one. `evaluator` is the scoring code, if that is known.
    """
    metrics = list(kind_named_in(problem).cost_metrics)
    if sample:
        metrics += [name for name, value in sample.metrics.items() if type(value) in (int, float)]
    constants = catalogue.selector_constants(spec)
    declared = spec.options.get("higher_is_better")
    _require_directions(spec.objectives, Objectives(problem, declared if isinstance(declared, dict) else {}))
    if sample:
        _require_metrics("pareto_objectives", spec.objectives, [problem.metric, *metrics], evaluator)
    if sample and spec.early_stopping and spec.early_stopping.metric:
        _require_metrics("early_stopping_metric", [spec.early_stopping.metric], [problem.metric, *metrics], evaluator)
    match constants:
        case algorithms.Gepa(candidate_selection_strategy="pareto"):
            _require_directions(metrics, Objectives(problem, constants.higher_is_better))
        case algorithms.OpenEvolve(feature_dimensions=axes) if sample:
            _require_metrics("feature_dimensions", axes, [*metrics, *_BUILT_IN_AXES], evaluator)


def _require_directions(names: Sequence[str], objectives: Objectives) -> None:
    doubtful = [name for name in names if objectives.higher_is_better(name) is None]
    if doubtful:
        example = ", ".join(f"{name}: false" for name in doubtful)
        raise InvalidParams(
            f"The objective {doubtful[0]} would be maximised, but its name suggests that lower is better. "
            f"Give its direction among the algorithm's constants, as in `higher_is_better: {{{example}}}`."
        )


def _require_metrics(option: str, names: Sequence[str], known: Collection[str], evaluator: str) -> None:
    for name in names:
        if name in known or _may_come_from_later_stage(name, evaluator):
            continue
        similar = difflib.get_close_matches(name, known, n=1)
        fix = f"Did you mean {similar[0]!r}?" if similar else f"Choose from: {', '.join(dict.fromkeys(known))}."
        raise InvalidParams(f"{option} names {name!r}, which is not among the metrics. {fix}")


def _may_come_from_later_stage(metric: str, evaluator: str) -> bool:
    """Return whether a metric may belong to a stage of the evaluator's cascade that no program has reached yet."""
    return "evaluate_stage2" in evaluator and (f"'{metric}'" in evaluator or f'"{metric}"' in evaluator)
