"""Turns paired timings into a speed-up with an interval, and says when there are enough of them."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass, field

from skyd_daemon.judge.decide import AcceptanceRule
from skyd_protocol.verdicts import Timing, Verdict

MOST_ROUNDS = 20
MOST_SECONDS = 20

_FEWEST_ROUNDS = 3
_ROUNDS_TO_RULE_OUT_A_GAIN = 6
# A gain is ruled out once the top of the interval is within this factor of the least gain that counts.
_NEAR_MISS = 1.03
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
    degrees_of_freedom = min(len(values), MOST_ROUNDS) - 1
    return _T95[degrees_of_freedom - 1] * statistics.stdev(values) / math.sqrt(len(values))


@dataclass
class Rounds:
    """The rounds of a benchmark so far. In each round, both versions are timed on the same inputs."""

    pairs: list[tuple[float, float]] = field(default_factory=list)
    """The seconds that one call took in each round, for the original and for the rewrite."""
    most: int = MOST_ROUNDS
    rule: AcceptanceRule = field(default_factory=AcceptanceRule)

    def add(self, original: float, rewrite: float, calls: int) -> None:
        self.pairs.append((max(original, _TICK_SECONDS) / calls, max(rewrite, _TICK_SECONDS) / calls))

    @property
    def speedup(self) -> float:
        """The geometric mean of the rounds' ratios."""
        return math.exp(statistics.mean(self._log_ratios))

    @property
    def median_seconds_saved(self) -> float:
        return statistics.median(original - rewrite for original, rewrite in self.pairs)

    @property
    def verdict(self) -> Verdict:
        return self.rule.verdict(self.timing())

    def interval(self, widening: float = 1.0) -> tuple[float, float]:
        """The 95% interval of the speed-up."""
        spread = math.exp(widening * margin(self._log_ratios))
        return self.speedup / spread, self.speedup * spread

    def enough(self, fewest: int = _FEWEST_ROUNDS) -> bool:
        """Whether to stop: at a limit, or once more rounds are unlikely to change the verdict."""
        if len(self.pairs) < fewest:
            return False
        seconds = sum(original + rewrite for original, rewrite in self.pairs)
        if len(self.pairs) >= self.most or seconds > MOST_SECONDS:
            return True
        if self.rule.verdict(self.timing(widening=_EARLY_WIDENING)) is not Verdict.SAME:
            return True
        if len(self.pairs) < _ROUNDS_TO_RULE_OUT_A_GAIN:
            return False
        _, high = self.interval()
        return self.speedup < self.rule.min_speedup and high < self.rule.min_speedup * _NEAR_MISS

    def timing(self, workload: str = "", widening: float = 1.0) -> Timing:
        """Return the figures so far. The times are geometric means, like the speed-up, so that the three agree."""
        original_seconds = statistics.geometric_mean(original for original, _ in self.pairs)
        rewrite_seconds = statistics.geometric_mean(rewrite for _, rewrite in self.pairs)
        low, high = self.interval(widening)
        return Timing(low, high, original_seconds, rewrite_seconds, len(self.pairs), workload)

    @property
    def _log_ratios(self) -> list[float]:
        return [math.log(original / rewrite) for original, rewrite in self.pairs]
