"""The one place where metrics become a score, or a failure."""

import statistics
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol

from skyd_daemon.problems.base import Program
from skyd_protocol.records import Status


@dataclass(frozen=True)
class Measure:
    """One run of one program. Only a passing one has a score."""

    status: Status
    score: float | None = None
    error: str | None = None
    metrics: Mapping[str, Any] = field(default_factory=dict)
    artifacts: Mapping[str, Any] = field(default_factory=dict)


class Scorer(Protocol):
    """Runs one program at a time under a user's scoring code."""

    async def check(self) -> None:
        """Raise `BadProblem` if that code cannot be loaded."""

    async def measure(self, program: Program, replicate: int, holdout: bool) -> Measure: ...

    async def close(self) -> None: ...


def crashed(error: str) -> Measure:
    return Measure(Status.BUGGY, error=error)


def measured(metrics: Mapping[str, Any], artifacts: Mapping[str, Any], key: str) -> Measure:
    """The score is the metric `key`, or else the mean of the numbers."""
    numbers = [value for value in ([metrics[key]] if key in metrics else metrics.values()) if is_number(value)]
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
        return Measure(Status.PASSING, score, None, metrics, artifacts)
    return Measure(Status.FAILING, None, f"It failed: {fault}" + (f": {told}" if told else "."), metrics, artifacts)


def is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)
