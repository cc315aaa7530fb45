"""Checks the gain that a rewrite's own process reports against the runner's clock, which the rewrite cannot touch.

Call a job's *overhead* its time by the runner's clock, less the time that it reports for its calls. If a rewrite fakes
a gain, its job takes as long as the original's but reports less, so the gain comes back as overhead. An honest rewrite
may have more overhead too, such as compiling during its warm-up, but that does not grow with the batch. So the check
times a longer batch, and asks whether the extra overhead grew along with the gain.
"""

import math
import statistics
from collections.abc import Sequence
from typing import NamedTuple, Self

from skyd_daemon.judge.speedup import MOST_ROUNDS, MOST_SECONDS, margin
from skyd_daemon.judge.version import BatchTiming

_FEWEST_LONG_ROUNDS = 3
# The share of the gain that comes back as overhead is 0 for an honest rewrite, and 1 for one that gains nothing.
_HONEST_BELOW = 0.6
_FALSE_ABOVE = 0.4
# A gain of this long dwarfs the noise in a job's overhead.
_PLAIN_GAIN_SECONDS = 0.25


class Reading(NamedTuple):
    """One round, in seconds. `saved` is the gain that the rewrite's process reports."""

    saved: float
    original_overhead: float
    rewrite_overhead: float

    @classmethod
    def of(cls, original: BatchTiming, rewrite: BatchTiming) -> Self:
        return cls(
            original.seconds - rewrite.seconds, original.whole - original.seconds, rewrite.whole - rewrite.seconds
        )

    def excess(self, share: float) -> float:
        """How much more overhead the rewrite has than this share of its gain would explain."""
        return self.rewrite_overhead - self.original_overhead - share * self.saved


class ClockCheck:
    """Starts from the benchmark's own rounds, and takes rounds on a batch `factor` times as long until it can tell."""

    def __init__(self, short_rounds: Sequence[Reading], factor: int) -> None:
        self._short_rounds = short_rounds
        self._factor = factor
        self._long_rounds: list[Reading] = []

    def add(self, reading: Reading) -> None:
        self._long_rounds.append(reading)

    @property
    def is_open(self) -> bool:
        """Whether another long round could change the finding."""
        if not self._long_rounds:
            return self._needs_long_rounds()
        if self._is_gain_lost_in_overhead():
            return False
        if len(self._long_rounds) < _FEWEST_LONG_ROUNDS:
            return True
        seconds = sum(sum(reading) for reading in self._long_rounds)
        if len(self._long_rounds) >= MOST_ROUNDS or seconds > MOST_SECONDS:
            return False
        growth, uncertainty = self._growth_of_excess(_HONEST_BELOW)
        is_clearly_honest = growth + uncertainty < 0
        return not is_clearly_honest and not self.is_false

    @property
    def is_false(self) -> bool:
        """Whether the gain is clearly faked. In doubt, it stands."""
        if len(self._long_rounds) < _FEWEST_LONG_ROUNDS or self._is_gain_lost_in_overhead():
            return False
        growth, uncertainty = self._growth_of_excess(_FALSE_ABOVE)
        return growth > uncertainty

    def _needs_long_rounds(self) -> bool:
        """Not if the short rounds already show the gain on the runner's clock, nor if noise would drown it anyway."""
        excesses = [reading.excess(0.5) for reading in self._short_rounds]
        if statistics.mean(excesses) + margin(excesses) < 0:
            return False
        if max(excesses) < 0 and _mean_saved(self._short_rounds) > _PLAIN_GAIN_SECONDS:
            return False
        noise = statistics.stdev(reading.excess(0) for reading in self._short_rounds)
        extra_gain = (self._factor - 1) * _mean_saved(self._short_rounds)
        return noise < extra_gain / 2

    def _is_gain_lost_in_overhead(self) -> bool:
        """This is so when building the inputs and writing down the results costs much more than the calls."""
        extra_gain = _mean_saved(self._long_rounds) - _mean_saved(self._short_rounds)
        return extra_gain < statistics.mean(reading.original_overhead for reading in self._long_rounds) / 2

    def _growth_of_excess(self, share: float) -> tuple[float, float]:
        """How much the excess grows from a short batch to a long one, and the margin of that figure."""
        short = [reading.excess(share) for reading in self._short_rounds]
        long = [reading.excess(share) for reading in self._long_rounds]
        return statistics.mean(long) - statistics.mean(short), math.hypot(margin(long), margin(short))


def _mean_saved(readings: Sequence[Reading]) -> float:
    return statistics.mean(reading.saved for reading in readings)
