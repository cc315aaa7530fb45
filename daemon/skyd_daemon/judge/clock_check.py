"""Checks the gain that a rewrite's own process reports against the runner's clock, which it cannot touch.

A gain that is made up comes back as overhead: the job takes as long as the original's, and reports less of it. An
honest rewrite may have more overhead too, such as compiling in its warm-up, but that does not grow with the batch.
"""

import math
import statistics
from collections.abc import Sequence
from typing import NamedTuple

from skyd_daemon.judge.speedup import MOST_ROUNDS, SLOW_SECONDS, margin
from skyd_daemon.judge.version import Timed

_FEWEST_LONG_ROUNDS = 3
# The share of its gain that comes back is 0 for an honest rewrite, and 1 for one that gains nothing.
_HONEST_BELOW = 0.6
_FALSE_ABOVE = 0.4


class Reading(NamedTuple):
    """One round: the seconds that the candidate says it `saved`, and each side's outside the time that it reports."""

    saved: float
    our_overhead: float
    their_overhead: float

    @classmethod
    def of(cls, ours: Timed, theirs: Timed) -> "Reading":
        return cls(ours.seconds - theirs.seconds, ours.whole - ours.seconds, theirs.whole - theirs.seconds)

    def excess(self, share: float) -> float:
        """How much more overhead the candidate has than this share of its gain would explain."""
        return self.their_overhead - self.our_overhead - share * self.saved


class ClockCheck:
    """Starts from the timing's own rounds, and takes rounds on a batch `factor` times as long until it can tell."""

    def __init__(self, short: Sequence[Reading], factor: int) -> None:
        self._short = short
        self._factor = factor
        self._long: list[Reading] = []

    def add(self, reading: Reading) -> None:
        self._long.append(reading)

    @property
    def is_open(self) -> bool:
        """Whether another long round could change the finding."""
        if not self._long:
            halves = [each.excess(0.5) for each in self._short]
            is_plain = statistics.mean(halves) + margin(halves) < 0
            noise = statistics.stdev(each.excess(0) for each in self._short)
            return not is_plain and noise < (self._factor - 1) * _saved(self._short) / 2
        if self._is_lost_in_overhead:
            return False
        if len(self._long) < _FEWEST_LONG_ROUNDS:
            return True
        if len(self._long) >= MOST_ROUNDS or sum(map(sum, self._long)) > SLOW_SECONDS:
            return False
        growth, doubt = self._growth(_HONEST_BELOW)
        return growth + doubt >= 0 and not self.is_false

    @property
    def is_false(self) -> bool:
        """A gain stands unless it is clearly false."""
        if len(self._long) < _FEWEST_LONG_ROUNDS or self._is_lost_in_overhead:
            return False
        growth, doubt = self._growth(_FALSE_ABOVE)
        return growth > doubt

    @property
    def _is_lost_in_overhead(self) -> bool:
        """As when building the inputs and writing down the results costs much more than the calls."""
        return _saved(self._long) - _saved(self._short) < statistics.mean(each.our_overhead for each in self._long) / 2

    def _growth(self, share: float) -> tuple[float, float]:
        """Of the excess, from a short batch to a long one, and the margin of that figure."""
        short, long = ([each.excess(share) for each in rounds] for rounds in (self._short, self._long))
        return statistics.mean(long) - statistics.mean(short), math.hypot(margin(long), margin(short))


def _saved(readings: Sequence[Reading]) -> float:
    return statistics.mean(each.saved for each in readings)
