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
        """The user's files that this code imports. Raises `BadProblem` if it cannot be loaded."""

    async def measure(self, program: CandidateCode, replicate: int, holdout: bool) -> ReplicateResult: ...

    async def close(self) -> None: ...


def crashed(error: str) -> ReplicateResult:
    return ReplicateResult(Status.BUGGY, error=error)


def measured(
    metrics: Mapping[str, Any], artifacts: Mapping[str, Any], key: str, features: Collection[str] = ()
) -> ReplicateResult:
    """The score is the metric `key`, or else the mean of the numbers. That leaves out `features`, unless all are."""
    numeric = [name for name, value in metrics.items() if is_number(value)]
    mean_of = () if key in metrics else tuple([name for name in numeric if name not in features] or numeric)
    numbers = [metrics[name] for name in numeric if name == key or name in mean_of]
    told = metrics.get("error")
    if not numbers:
        fault = f"its {key} is {metrics[key]!r}, not a number" if key in metrics else "it has no numeric metric"
    elif not all(abs(number) < 2**1023 for number in numbers):
        fault = "its score is not finite"
    elif metrics.get("validity") in (0, -1):
        fault = f"its validity is {metrics['validity']}"
    elif (score := float(statistics.mean(numbers))) == 0 and told:
        fault = "it scored 0 with an error"
    else:
        return ReplicateResult(Status.PASSING, score, None, metrics, artifacts, mean_of)
    return ReplicateResult(Status.FAILING, None, _failure(fault, told), metrics, artifacts)


def explained(evaluation: Evaluation) -> list[str]:
    """What the user must know of a score that skyd has made from the metrics."""
    names = evaluation.mean_of
    if not names:
        return []
    made_of = names[0] if len(names) == 1 else f"the mean of {', '.join(names[:-1])} and {names[-1]}"
    return [f"The evaluator gives no {COMBINED}, so the score is {made_of}, and higher is better."]


def comparable(evaluation: Evaluation, leader: Candidate | None) -> Evaluation:
    """An evaluator that gives an `error` in place of its usual score has failed, whatever numbers come with that."""
    metrics = evaluation.metrics
    is_usual = leader and COMBINED in leader.metrics
    if evaluation.score is None or not is_usual or COMBINED in metrics or "error" not in metrics:
        return evaluation
    error = _failure(f"it has no {COMBINED}, as the others do", metrics["error"])
    return replace(evaluation, status=Status.FAILING, score=None, error=error)


def _failure(fault: str, told: Any) -> str:
    return f"It failed: {fault}" + (f": {told}" if told else ".")


def is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)
