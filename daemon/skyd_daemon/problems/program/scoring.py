"""The one place where metrics become a score, or a failure."""

import statistics
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from msgspec.structs import replace

from skyd_daemon.candidate import CandidateCode
from skyd_protocol.records import Candidate, Evaluation, Status

COMBINED = "combined_score"
SHOWN_OUTPUT = 1500

_LARGEST_SCORE = 2**1023


@dataclass(frozen=True)
class ReplicateResult:
    """One run of one program. Only a passing one has a score."""

    status: Status
    score: float | None = None
    error: str | None = None
    metrics: Mapping[str, Any] = field(default_factory=dict)
    artifacts: Mapping[str, Any] = field(default_factory=dict)
    mean_of: tuple[str, ...] = ()
    reads: Sequence[str] = ()


class Scorer(Protocol):
    """Runs one program at a time under a user's scoring code."""

    async def check(self) -> list[str]:
        """Load the scoring code, and return the user's files that it imports. Raises `BadProblem`."""

    async def measure(self, program: CandidateCode, replicate: int, holdout: bool) -> ReplicateResult: ...

    async def close(self) -> None: ...


def crashed(error: str) -> ReplicateResult:
    return ReplicateResult(Status.BUGGY, error=error)


def measured(
    metrics: Mapping[str, Any], artifacts: Mapping[str, Any], key: str, features: Collection[str] = ()
) -> ReplicateResult:
    """The score is the metric `key`. Without one, it is the mean of the numbers that are not `features`."""
    numeric = [name for name, value in metrics.items() if is_number(value)]
    if key in metrics:
        mean_of: tuple[str, ...] = ()
        numbers = [metrics[key]] if key in numeric else []
    else:
        mean_of = tuple(name for name in numeric if name not in features) or tuple(numeric)
        numbers = [metrics[name] for name in mean_of]
    if fault := _why_no_score(metrics, key, numbers):
        return ReplicateResult(Status.FAILING, None, _failure(fault, metrics.get("error")), metrics, artifacts)
    return ReplicateResult(Status.PASSING, float(statistics.mean(numbers)), None, metrics, artifacts, mean_of)


def _why_no_score(metrics: Mapping[str, Any], key: str, numbers: list[float]) -> str | None:
    if not numbers and key in metrics:
        return f"its {key} is {metrics[key]!r}, not a number"
    if not numbers:
        return "it has no numeric metric"
    if not all(abs(number) < _LARGEST_SCORE for number in numbers):
        return "its score is not finite"
    if metrics.get("validity") in (0, -1):
        return f"its validity is {metrics['validity']}"
    if metrics.get("error") and float(statistics.mean(numbers)) == 0:
        return "it scored 0 with an error"
    return None


def explained(evaluation: Evaluation) -> list[str]:
    """What the user must know of a score that skyd has made from the metrics."""
    names = evaluation.mean_of
    if not names:
        return []
    made_of = names[0] if len(names) == 1 else f"the mean of {', '.join(names[:-1])} and {names[-1]}"
    return [f"The evaluator gives no {COMBINED}, so the score is {made_of}, and higher is better."]


def comparable(evaluation: Evaluation, leader: Candidate | None) -> Evaluation:
    """Fail an evaluation that has an `error` in place of the usual score, whatever other numbers come with it."""
    usually_has_score = leader is not None and COMBINED in leader.metrics
    has_error_instead = "error" in evaluation.metrics and COMBINED not in evaluation.metrics
    if evaluation.score is not None and usually_has_score and has_error_instead:
        error = _failure(f"it has no {COMBINED}, as the others do", evaluation.metrics["error"])
        return replace(evaluation, status=Status.FAILING, score=None, error=error)
    return evaluation


def _failure(fault: str, evaluators_error: Any) -> str:
    if evaluators_error:
        return f"It failed: {fault}: {evaluators_error}"
    return f"It failed: {fault}."


def is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)
