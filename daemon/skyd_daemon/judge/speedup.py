"""Turns paired timings into a speed-up with an interval, and says when there are enough of them.

Timings have outliers: a burst of other work, or a process whose layout in memory happens to be bad. So the speed-up is
a trimmed mean of the logarithms of the rounds' ratios, and its margin is Tukey and McLaughlin's. That margin covers
what varies from round to round. It is widened for what all the rounds share, which no number of them would show.
"""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass, field

from skyd_daemon.judge.decide import AcceptanceRule
from skyd_protocol.verdicts import Timing, Verdict

MOST_ROUNDS = 20
MOST_SECONDS = 20

_COSTLY_SECONDS = 10
_MOST_COSTLY_ROUNDS = 6
# Two processes that run the same code can differ by nearly this factor, through their layout in memory alone.
_LAYOUT_FACTOR = 2
# Noise seldom makes this much difference, the same way, in every round.
_PLAIN_FACTOR = 1.2
# What the rounds share, as a share of the speed-up: if each has new processes, and if all have the same two.
_SHARED_ERROR = 0.015
_SHARED_ERROR_IN_ONE_PAIR = 0.05
# Making a call costs about this much more or less, depending on the code that makes it.
_CALLING_SECONDS = 25e-9
# A gain is ruled out once the top of the interval is within this factor of the least gain that counts.
_NEAR_MISS = 1.04
# A coarse clock, or one that a rewrite has tampered with, may not move at all.
_TICK_SECONDS = 1e-9

# Student's t, two-sided at 95%, for 1 to 19 degrees of freedom.
_T95 = (
    12.71, 4.30, 3.18, 2.78, 2.57, 2.45, 2.36, 2.31, 2.26, 2.23, 2.20, 2.18, 2.16, 2.14, 2.13, 2.12, 2.11, 2.10, 2.09,
)  # fmt: skip

# Looking after every round gives chance many tries, so stopping early takes a wider interval than the one shown.
_EARLY_WIDENING = 2.0


def margin(values: Sequence[float], trimmed: int = 0) -> float:
    """Half the width of the 95% interval of their mean, with so many of them `trimmed` from each end."""
    ordered = sorted(values)
    count, kept = len(ordered), len(ordered) - 2 * trimmed
    winsorised = [min(max(value, ordered[trimmed]), ordered[-1 - trimmed]) for value in ordered]
    standard_error = statistics.stdev(winsorised) * math.sqrt((count - 1) / (kept * (kept - 1)))
    return t_quantile(kept - 1) * standard_error


def t_quantile(degrees_of_freedom: int) -> float:
    """How many standard errors make half of a 95% interval."""
    return _T95[min(max(degrees_of_freedom, 1), len(_T95)) - 1]


@dataclass
class Rounds:
    """The rounds of a benchmark so far. In each round, both versions are timed on the same inputs."""

    pairs: list[tuple[float, float]] = field(default_factory=list)
    """The seconds that one call took in each round, for the original and for the rewrite."""
    rule: AcceptanceRule = field(default_factory=AcceptanceRule)
    in_new_processes: bool = False
    """Whether each round has a new pair of processes."""

    def add(self, original: float, rewrite: float, calls: int) -> None:
        self.pairs.append((max(original, _TICK_SECONDS) / calls, max(rewrite, _TICK_SECONDS) / calls))

    @property
    def seconds(self) -> tuple[float, float]:
        """The geometric mean of each version's times, over the rounds that are not trimmed."""
        originals, rewrites = zip(*self._kept_pairs, strict=True)
        return statistics.geometric_mean(originals), statistics.geometric_mean(rewrites)

    @property
    def speedup(self) -> float:
        original, rewrite = self.seconds
        return original / rewrite

    @property
    def verdict(self) -> Verdict:
        return self.rule.verdict(self.timing())

    @property
    def is_beyond_layout(self) -> bool:
        """Whether every round shows a gain, or every round a loss, too large to lie between the two processes."""
        return self._all_differ_by(_LAYOUT_FACTOR)

    @property
    def is_clear(self) -> bool:
        """Whether there is a gain or a loss, as far as a rough figure can tell."""
        all_agree = len(self.pairs) > 2 and self._all_differ_by(_PLAIN_FACTOR)
        return all_agree or self.is_beyond_layout or self.verdict is not Verdict.SAME

    @property
    def is_flat(self) -> bool:
        """Whether the rounds agree that there is no gain or loss that could count."""
        difference = abs(math.log(self.speedup))
        least_gain = math.log(self.rule.min_speedup)
        return difference < least_gain and difference + self._noise < 2 * least_gain

    @property
    def may_differ(self) -> bool:
        """Whether the figure would count as a gain or a loss, and is more than noise."""
        difference = abs(math.log(self.speedup))
        return difference > max(math.log(self.rule.min_speedup) + _SHARED_ERROR, self._noise)

    def interval(self, widening: float = 1.0) -> tuple[float, float]:
        """The 95% interval of the speed-up."""
        original, rewrite = self.seconds
        with_dearer_calls = (original + _CALLING_SECONDS) / (rewrite + _CALLING_SECONDS)
        calling_error = math.log(self.speedup / with_dearer_calls)
        shared_error = _SHARED_ERROR if self.in_new_processes else _SHARED_ERROR_IN_ONE_PAIR
        spread = math.exp(math.hypot(widening * self._noise, shared_error, calling_error))
        return self.speedup / spread, self.speedup * spread

    def enough(self, fewest: int, seconds_spent: float) -> bool:
        """Whether to stop: at a limit, or once more rounds are unlikely to change the verdict.

        Rounds that cost many seconds may be fewer than `fewest`.
        """
        count = len(self.pairs)
        if count < 2 or (count < fewest and seconds_spent < _COSTLY_SECONDS):
            return False
        if count == 2:
            return self.is_beyond_layout and self.verdict is not Verdict.SAME
        if count >= MOST_ROUNDS or self.rule.verdict(self.timing(widening=_EARLY_WIDENING)) is not Verdict.SAME:
            return True
        if seconds_spent > MOST_SECONDS:
            return count >= _MOST_COSTLY_ROUNDS or 1 / self.rule.min_slowdown < self.speedup < self.rule.min_speedup
        _, high = self.interval()
        return self.speedup < self.rule.min_speedup and high < self.rule.min_speedup * _NEAR_MISS

    def timing(self, workload: str = "", size: str = "", widening: float = 1.0) -> Timing:
        low, high = self.interval(widening)
        original, rewrite = self.seconds
        return Timing(low, high, original, rewrite, len(self.pairs), workload, size)

    def _all_differ_by(self, factor: float) -> bool:
        ratios = [original / rewrite for original, rewrite in self._kept_pairs]
        return min(ratios) > factor or max(ratios) < 1 / factor

    @property
    def _kept_pairs(self) -> list[tuple[float, float]]:
        by_ratio = sorted(self.pairs, key=lambda pair: pair[0] / pair[1])
        return by_ratio[self._trimmed : len(by_ratio) - self._trimmed]

    @property
    def _trimmed(self) -> int:
        """How many rounds are left out at each end: none of five, and about a fifth of more."""
        return max(0, len(self.pairs) - 2) // 4

    @property
    def _noise(self) -> float:
        if len(self.pairs) < 2:
            return math.inf
        return margin([math.log(original / rewrite) for original, rewrite in self.pairs], self._trimmed)
