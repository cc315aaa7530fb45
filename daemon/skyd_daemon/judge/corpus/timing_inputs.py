"""Chooses what to time: inputs on which the original takes long enough to measure, and some of other sizes."""

import copy
import math
import random
import statistics
from dataclasses import dataclass, replace

from msgspec import structs

from skyd_daemon.judge import worker_api
from skyd_daemon.judge.corpus import examples
from skyd_daemon.judge.corpus.oracle import Oracle, Suite, distinct, patience
from skyd_daemon.judge.version import DEPTH, FULL_DEPTH, Batch, CallRequest, CallStatus
from skyd_daemon.judge.worker_api import Growth

_TARGET_SECONDS = 0.005
_MEASURABLE_SECONDS = _TARGET_SECONDS / 20
_PROBE_SECONDS = 0.15
_FIRST_SIZE = 4
_STEEP_SIZE = 48
_LARGEST = {Growth.SQUARES: 128, Growth.NUMBERS: 2**44, Growth.NESTING: 56}
_LARGEST_LENGTH = 8192
_LARGEST_RECIPE = 150_000
_MOST_CALLS = 300
_WARM_UP_CALLS = 12
_KEPT_BATCHES = 40
# In a new fork, so short a pass is spent mostly on copying the pages that it touches.
_QUICK_BATCH_SECONDS = 0.003
_QUICK_BATCH_PASSES = 6


@dataclass(frozen=True)
class TimingGroup:
    """Inputs of a `size`, or like an `example`, or else those that were checked. A call takes about `seconds`."""

    description: str
    seconds: float
    count: int = _MOST_CALLS
    growth: Growth | None = None
    size: int = 0
    example: str | None = None
    as_given: bool = False
    bulky: bool = False


class TimingInputs:
    """Hands out numbered batches of distinct inputs. Every candidate gets the same ones."""

    def __init__(
        self, reference: Oracle, suite: Suite, growths: tuple[Growth, ...], generator: str | None, seed: str
    ) -> None:
        self._growths: tuple[Growth, ...] | None = growths
        self._reference = reference
        self._generator = generator
        self._seed = seed
        self._cases = [case for case in distinct(suite) if case.expected.status is CallStatus.RETURNED]
        self._batches: dict[tuple[TimingGroup, int], list[str]] = {}
        self._passes: dict[TimingGroup, int] = {}
        self.fall_back()

    def fall_back(self) -> None:
        """To inputs that the original is known to answer."""
        slowest = max((case.expected.seconds for case in self._cases), default=0.0)
        self.main = TimingGroup("the inputs that were checked", slowest)

    def on(self, reference: Oracle) -> "TimingInputs":
        """For another original, when its own is closed."""
        moved = copy.copy(self)
        moved._reference = Oracle(reference.original, reference.worker, self._reference.domain)
        moved._reference.endless = self._reference.endless
        return moved

    @property
    def is_steep(self) -> bool:
        """Whether the original is slow on small inputs already."""
        return self.main.growth not in (None, Growth.SQUARES, Growth.NESTING) and self.main.size < _STEEP_SIZE

    @property
    def others(self) -> list[TimingGroup]:
        """Those that show how the speed-up changes with size, the smallest first."""
        main = self.main
        if main.example:
            return (
                [TimingGroup("small inputs", _TARGET_SECONDS / 10, count=30)]
                if self._cheap_cases[_WARM_UP_CALLS:]
                else []
            )
        if not main.growth:
            return []
        sizes = {_FIRST_SIZE, 2 ** round(math.log2(_FIRST_SIZE * main.size) / 2)}
        if _STEEP_SIZE <= main.size < _LARGEST.get(main.growth, _LARGEST_LENGTH) and not main.bulky:
            sizes.add(2 * main.size)
        return [
            _sized(main.growth, size, 8 * main.seconds, min(40, max(main.count, main.size // size)))
            for size in sorted(sizes - {main.size})
        ]

    async def calibrate(self) -> None:
        """Only when something is to be timed, as a wrong rewrite never is."""
        if self._growths is not None:
            await self._choose(self._growths)
            self._growths = None

    async def _choose(self, growths: tuple[Growth, ...]) -> None:
        """A slow example is what the user cares about; failing that, inputs grow until they are slow."""
        meant = (case for case in self._cases if case.input.is_example)
        slowest = max(meant, key=lambda case: case.expected.seconds, default=None)
        if slowest and slowest.expected.seconds >= _TARGET_SECONDS:
            description = f"inputs like the slowest in {slowest.input.origin}"
            self.main = TimingGroup(description, slowest.expected.seconds, 1, example=slowest.input.recipe)
            if not await self._bears_change(self.main):
                description = f"one input alone, the slowest in {slowest.input.origin}"
                self.main = replace(self.main, description=description, as_given=True)
            return
        loads = []
        for growth in (Growth.GENERATED,) * bool(self._generator) + growths:
            if load := await self._grow(growth):
                loads.append(load)
                if load.seconds >= (_TARGET_SECONDS if growth is Growth.SQUARES else _MEASURABLE_SECONDS):
                    break
        best = max(loads, key=lambda load: load.seconds, default=None)
        # A function that takes no longer on large inputs is better timed on the varied small ones.
        if best and best.seconds > 4 * statistics.median(case.expected.seconds for case in self._cases):
            self.main = replace(best, description=f"inputs of {best.description}")

    async def _bears_change(self, load: TimingGroup) -> bool:
        """Whether inputs like the example are still real work, as a puzzle with one clue changed is not."""
        for number in range(3 if load.seconds < 1 else 1):
            recipes = await self._inputs(load, f"{self._seed}/batch/{number}")
            (result,) = await self._reference.original.observe([CallRequest(recipes[0], patience(load.seconds))])
            if (
                recipes != [load.example]
                and result.status is CallStatus.RETURNED
                and result.seconds > load.seconds / 10
            ):
                return True
        return False

    async def beyond(self, factor: int) -> list[str]:
        """An input that is so many times larger than the timed ones, if it can be. Numbers are cheap, and get three."""
        main = self.main
        if not main.growth or main.bulky or self.is_steep or main.growth in (Growth.SQUARES, Growth.NESTING):
            return []
        size = main.size * factor
        if size > 4 * _LARGEST_LENGTH and main.growth is not Growth.NUMBERS:
            return []
        return await self._inputs(
            _sized(main.growth, size, 0, 3 if main.growth is Growth.NUMBERS else 1), f"{self._seed}/beyond"
        )

    def says_more_than(self, other: "TimingInputs") -> bool:
        """Whether it is a slow example, or else measurable where the other is not."""
        return self.main.example is not None or other.main.seconds < _MEASURABLE_SECONDS <= self.main.seconds

    async def batch(self, load: TimingGroup, number: int) -> Batch:
        """The warm-up takes first-call costs out of the timing, with cheap inputs that are not in the batch."""
        inputs = self._batches.get((load, number)) or await self._inputs(load, f"{self._seed}/batch/{number}")
        if len(self._batches) < _KEPT_BATCHES:
            self._batches[load, number] = inputs
        warm_up = [each for each in self._warm_up if each not in inputs]
        depth = DEPTH if self._reference.endless else FULL_DEPTH
        batch = Batch(warm_up, inputs, patience(load.seconds * len(inputs)), depth)
        if load is self.main and inputs and load not in self._passes:
            is_quick = not load.example and (await self._reference.original.time(batch)).seconds < _QUICK_BATCH_SECONDS
            self._passes[load] = _QUICK_BATCH_PASSES if is_quick else 1
        return structs.replace(batch, passes=self._passes.get(load, 1))

    async def _inputs(self, load: TimingGroup, seed: str) -> list[str]:
        reference = self._reference
        if load.example and load.as_given:
            return [load.example]
        if load.example:
            return await reference.worker.call(worker_api.Reshuffle(load.example, load.count, seed))
        if load.growth is Growth.GENERATED and self._generator:
            sizes = [load.size] * load.count
            return examples.recipes_in(await examples.generate(reference.original, self._generator, sizes, seed))
        if load.growth:
            return await reference.worker.call(
                worker_api.Grow(reference.domain, load.growth, load.size, load.count, seed)
            )
        spared = self._warm_up
        cases = self._cases if load is self.main else self._cheap_cases
        timed = [case.input.recipe for case in cases if case.input.recipe not in spared]
        return random.Random(seed).sample(timed, min(load.count, len(timed)))

    @property
    def _cheap_cases(self) -> Suite:
        return [case for case in self._cases if case.expected.seconds < _TARGET_SECONDS / 10]

    @property
    def _warm_up(self) -> list[str]:
        cheap = [case.input.recipe for case in self._cheap_cases if not case.expected.cut_short]
        return cheap[:: max(1, len(cheap) // _WARM_UP_CALLS)][: min(_WARM_UP_CALLS, len(self._cases) // 4)]

    async def _grow(self, growth: Growth) -> TimingGroup | None:
        """Leap until the original is slow enough or fails, then bisect, since it may be exponential."""
        best, size, too_large, largest = None, _FIRST_SIZE, None, _LARGEST.get(growth, _LARGEST_LENGTH)
        while True:
            load = await self._measure(growth, size)
            if load and load.seconds <= 6 * _TARGET_SECONDS:
                best = load
                if load.seconds >= _TARGET_SECONDS or load.bulky or size == largest:
                    return best
            elif best is None:
                return load
            else:
                too_large = size
            if too_large:
                size = round(math.sqrt(best.size * too_large))
                if not best.size * 1.05 < size < too_large:
                    return best
            else:
                far = best.seconds < _TARGET_SECONDS / 10 and best.size != 16
                size = min(largest, best.size * (16 if far and best.size > 10_000 else 4 if far else 2))

    async def _measure(self, growth: Growth, size: int) -> TimingGroup | None:
        # How long a number takes may hang on its factors rather than its size, so numbers get more tries.
        count = 16 if growth is Growth.NUMBERS and size > 1000 else 2
        recipes = await self._inputs(_sized(growth, size, 0, count), f"{self._seed}/probe")
        depth = DEPTH if self._reference.endless else FULL_DEPTH // 10
        results = await self._reference.original.observe([CallRequest(each, _PROBE_SECONDS, depth) for each in recipes])
        times = [each.seconds + each.deferred for each in results if each.status is CallStatus.RETURNED]
        # What lies beyond the end of the reading is work that a lazy rewrite would be spared.
        too_long = not self._reference.endless and any(each.cut_short for each in results)
        if not times or not results[-1].answered or len(times) * 2 < len(recipes) or too_long:
            return None
        uneven = len(times) > 2 and statistics.mean(times) > 3 * statistics.median(times)
        seconds = statistics.mean(times) if len(times) > 2 else min(times)
        count = min(_MOST_CALLS, max(round(_TARGET_SECONDS / seconds), 24 if uneven else 1))
        return replace(_sized(growth, size, seconds, count), bulky=len(recipes[0]) > _LARGEST_RECIPE / 2)


def _sized(growth: Growth, size: int, seconds: float, count: int) -> TimingGroup:
    named = {Growth.SQUARES: f"size {size} by {size}", Growth.NESTING: f"depth {size} to {2 * size}"}
    return TimingGroup(named.get(growth, f"size {size:,}"), seconds, count, growth, size)
