"""Turns paired timings into a speed-up with an interval, and says when there are enough of them."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass, field

from skyd_protocol.verdicts import Timing, Verdict

THRESHOLD = 1.05
MOST_ROUNDS = 20
SLOW_SECONDS = 20

_FEWEST_ROUNDS = 3
# A coarse clock, or one that a rewrite has tampered with, may not move at all.
_TICK_SECONDS = 1e-9

# Student's t, two-sided at 95%, for 1 to 19 degrees of freedom.
_T95 = (
    12.71, 4.30, 3.18, 2.78, 2.57, 2.45, 2.36, 2.31, 2.26, 2.23, 2.20, 2.18, 2.16, 2.14, 2.13, 2.12, 2.11, 2.10, 2.09,
)  # fmt: skip

# Looking after every round gives chance many tries, so stopping early takes a wider interval than the one shown.
_EARLY_WIDENING = 2.0


def margin(values: Sequence[float]) -> float:
    """Half the width of the 95% interval of their mean."""
    return _T95[min(len(values), MOST_ROUNDS) - 2] * statistics.stdev(values) / math.sqrt(len(values))


@dataclass
class Rounds:
    """The seconds that a call took, for the original and the candidate, on each batch of inputs."""

    pairs: list[tuple[float, float]] = field(default_factory=list)
    most: int = MOST_ROUNDS

    def add(self, original: float, candidate: float, calls: int) -> None:
        self.pairs.append((max(original, _TICK_SECONDS) / calls, max(candidate, _TICK_SECONDS) / calls))

    @property
    def speedup(self) -> float:
        return math.exp(statistics.mean(self._log_ratios))

    @property
    def saved(self) -> float:
        """The seconds that a call saves in the median round."""
        return statistics.median(original - candidate for original, candidate in self.pairs)

    @property
    def _log_ratios(self) -> list[float]:
        return [math.log(original / candidate) for original, candidate in self.pairs]

    def interval(self, widening: float = 1.0) -> tuple[float, float]:
        spread = math.exp(widening * margin(self._log_ratios))
        return self.speedup / spread, self.speedup * spread

    @property
    def verdict(self) -> Verdict:
        low, high = self.interval()
        return Verdict.FASTER if low > THRESHOLD else Verdict.SLOWER if high < 1 / THRESHOLD else Verdict.SAME

    def enough(self, fewest: int = _FEWEST_ROUNDS) -> bool:
        if len(self.pairs) < fewest:
            return False
        if len(self.pairs) >= self.most or sum(map(sum, self.pairs)) > SLOW_SECONDS:
            return True
        low, high = self.interval(_EARLY_WIDENING)
        no_gain = len(self.pairs) >= 6 and self.interval()[1] < THRESHOLD * 1.03 and self.speedup < THRESHOLD
        return low > THRESHOLD or high < 1 / THRESHOLD or no_gain

    def timing(self, workload: str) -> Timing:
        """Geometric means, like the speed-up, so that the three figures agree."""
        original, candidate = (statistics.geometric_mean(side) for side in zip(*self.pairs, strict=True))
        return Timing(*self.interval(), original, candidate, len(self.pairs), workload)
