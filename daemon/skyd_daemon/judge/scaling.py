"""Finds how a rewrite's speed-up changes with the size of its inputs, and the size at which it breaks even."""

import itertools
import math

from skyd_daemon.judge.corpus.timing_inputs import TimingInputs
from skyd_daemon.judge.timer import Timed, Timer
from skyd_protocol.verdicts import BreakEven, Scaling, Verdict

# The break-even size is interpolated between two sizes that are at most this factor apart.
_WIDEST_GAP = 4
_MOST_BISECTIONS = 3
_LEAST_LIKELY_GAIN = 1.1


class SizeSurvey:
    """Starts from the groups that the benchmark has `timed`."""

    def __init__(self, timer: Timer, inputs: TimingInputs, timed: list[Timed]) -> None:
        self._timer = timer
        self._inputs = inputs
        self._timed = timed

    async def time_other_sizes(self) -> None:
        inputs = self._inputs
        if inputs.grown is not inputs.main and len(self._timed) > 1 and all(map(_gains, self._timed)):
            return  # the size matters to neither version
        for group in await inputs.other_sizes():
            if self._timer.first_calls_only and group.seconds <= inputs.main.seconds:
                continue  # a first call on a small input would measure little but the fork's cold memory
            if timed := await self._timer.look(group):
                self._timed.append(timed)

    def rows(self, without: Timed) -> tuple[Scaling, ...]:
        """A row for each other group, the smallest first."""
        rows = []
        for timed in sorted(self._timed, key=lambda timed: timed.group.size):
            group, rounds = timed.group, timed.rounds
            if timed is without or len(rounds.pairs) < 2:
                continue
            inputs = group.size_name if group.growth and group.size_name else group.description
            is_slower = rounds.is_clear and rounds.speedup < 1
            rows.append(Scaling(inputs, rounds.speedup, slower=is_slower, unclear=not rounds.is_clear))
        return tuple(rows)

    async def break_even(self) -> BreakEven | None:
        """Where the gain begins or ends, if it does so just once among the sizes that were timed."""
        grown = sorted((timed for timed in self._timed if timed.group.growth), key=lambda timed: timed.group.size)
        crossings = [pair for pair in itertools.pairwise(grown) if _gains(pair[0]) != _gains(pair[1])]
        if len(crossings) != 1:
            return None
        below, above = crossings[0]
        for _ in range(_MOST_BISECTIONS):
            if above.group.size <= _WIDEST_GAP * below.group.size:
                break
            size = round(math.sqrt(below.group.size * above.group.size))
            middle = await self._timer.look(await self._inputs.resized(size))
            if middle is None:
                return None
            if _gains(middle) == _gains(below):
                below = middle
            else:
                above = middle
        # A gain that ends mostly fades into the noise, so all that is known is a size by which it has gone.
        size = _interpolated_size(below, above) if _gains(above) or above.rounds.is_clear else above.group.size
        name = (await self._inputs.resized(size)).size_name
        return BreakEven(name, gains_above=_gains(above)) if name else None


def _gains(timed: Timed) -> bool:
    """Where a rough figure is high but unclear, the gain more likely holds than not."""
    return timed.rounds.speedup > _LEAST_LIKELY_GAIN or timed.rounds.verdict is Verdict.FASTER


def _interpolated_size(below: Timed, above: Timed) -> int:
    """The size at which a gain would just count, if the speed-up were a power of the size between these two."""
    low, high = (math.log(timed.rounds.speedup / timed.rounds.rule.min_speedup) for timed in (below, above))
    share = min(1, max(0, low / (low - high)))
    return round(below.group.size * math.pow(above.group.size / below.group.size, share))
