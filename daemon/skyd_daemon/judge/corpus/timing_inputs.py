"""The inputs that are timed: groups of inputs that take about as long as each other, handed out in batches."""

import math
import random
from dataclasses import dataclass, replace

from msgspec import Struct

from skyd_daemon.execution.service import Service
from skyd_daemon.judge import worker_api
from skyd_daemon.judge.corpus import examples
from skyd_daemon.judge.corpus.oracle import Case, Traits, time_limit
from skyd_daemon.judge.pair import Version
from skyd_daemon.judge.worker_api import Growth
from skyd_daemon.runner.messages.calls import DEPTH, FULL_DEPTH, Batch

TARGET_SECONDS = 0.005
"""How long a batch should take: far longer than the clock's noise, and short enough for many rounds."""
FIRST_SIZE = 4
MOST_CALLS = 300
LARGEST_LENGTH = 8192

_LARGEST_SIZES = {Growth.SQUARES: 128, Growth.NUMBERS: 2**44, Growth.NESTING: 56}
_STEEP_SIZE = 48
_CHEAP_SECONDS = TARGET_SECONDS / 10
_WARM_UP_CALLS = 12
_KEPT_BATCHES = 40
# In a new fork, so short a pass is spent mostly on copying the pages that it touches, so it is repeated.
_QUICK_BATCH_SECONDS = 0.003
_QUICK_BATCH_PASSES = 6


class TimingSource(Struct, frozen=True):
    """What inputs to time can be made from."""

    cases: tuple[Case, ...]
    """The distinct cases on which the original returns."""
    growths: tuple[Growth, ...]
    """The ways in which its inputs can be made larger."""
    generator: str | None
    traits: Traits
    seed: str


@dataclass(frozen=True)
class TimingGroup:
    """One kind of input to time: inputs grown to a size, or like an example, or else drawn from the corpus."""

    description: str
    seconds: float
    """About how long one call takes."""
    count: int = MOST_CALLS
    """The calls in one batch."""
    growth: Growth | None = None
    size: int = 0
    is_bulky: bool = False
    """Whether its recipes are so long that no larger ones should be made."""
    example: str | None = None
    is_example_alone: bool = False
    """Whether the example is timed just as it is, rather than shuffled into new inputs."""

    @classmethod
    def of_size(cls, growth: Growth, size: int, seconds: float, count: int) -> "TimingGroup":
        description = f"size {size:,}"
        if growth is Growth.SQUARES:
            description = f"size {size} by {size}"
        elif growth is Growth.NESTING:
            description = f"depth {size} to {2 * size}"
        return cls(description, seconds, count, growth, size)

    @property
    def is_steep(self) -> bool:
        """Whether the original is slow on small inputs already."""
        return self.growth not in (None, Growth.SQUARES, Growth.NESTING) and self.size < _STEEP_SIZE


def largest_size(growth: Growth) -> int:
    return _LARGEST_SIZES.get(growth, LARGEST_LENGTH)


class TimingInputs:
    """Hands out numbered batches of distinct inputs. Every rewrite gets the same ones."""

    def __init__(self, original: Version, worker: Service, source: TimingSource) -> None:
        self.original = original
        self.source = source
        self._worker = worker
        slowest = max((case.expected.seconds for case in source.cases), default=0.0)
        self.checked = TimingGroup("the inputs that were checked", slowest)
        """The corpus's own inputs, which the original is known to answer."""
        self.main = self.checked
        """The group that decides the verdict. `calibrate.py` chooses it."""
        self._cheap_recipes = [case.input.recipe for case in source.cases if case.expected.seconds < _CHEAP_SECONDS]
        self._warm_up = _warm_up_recipes(source.cases)
        self._batches: dict[tuple[TimingGroup, int], list[str]] = {}
        self._passes: dict[TimingGroup, int] = {}

    async def batch(self, group: TimingGroup, number: int) -> Batch:
        """A batch, with a warm-up that takes first-call costs out of the timing and shares no input with it."""
        recipes = self._batches.get((group, number))
        if not recipes:
            recipes = await self.recipes(group, f"batch/{number}")
        if len(self._batches) < _KEPT_BATCHES:
            self._batches[group, number] = recipes
        warm_up = [recipe for recipe in self._warm_up if recipe not in recipes]
        depth = DEPTH if self.source.traits.has_endless_iterators else FULL_DEPTH
        batch = Batch(warm_up, recipes, time_limit(group.seconds * len(recipes)), depth)
        return replace(batch, passes=await self._passes_for(group, batch))

    def other_sizes(self, group: TimingGroup) -> list[TimingGroup]:
        """Groups that show how the speed-up on this one changes with size, the smallest first."""
        if group.example and len(self._cheap_recipes) > _WARM_UP_CALLS:
            return [TimingGroup("small inputs", _CHEAP_SECONDS, count=30)]
        if not group.growth:
            return []
        midway = 2 ** round(math.log2(FIRST_SIZE * group.size) / 2)
        sizes = {FIRST_SIZE, midway}
        if _STEEP_SIZE <= group.size < largest_size(group.growth) and not group.is_bulky:
            sizes.add(2 * group.size)
        groups = []
        for size in sorted(sizes - {group.size}):
            count = min(40, max(group.count, group.size // size))
            groups.append(TimingGroup.of_size(group.growth, size, 8 * group.seconds, count))
        return groups

    async def recipes(self, group: TimingGroup, purpose: str) -> list[str]:
        """Inputs of a group. The same `purpose` gives the same ones."""
        source, seed = self.source, f"{self.source.seed}/{purpose}"
        if group.example and group.is_example_alone:
            return [group.example]
        if group.example:
            return await self._worker.call(worker_api.Reshuffle(group.example, group.count, seed))
        if group.growth is Growth.GENERATED and source.generator:
            reply = await examples.generate(self.original, source.generator, [group.size] * group.count, seed)
            return examples.recipes_in(reply)
        if group.growth:
            return await self._worker.call(
                worker_api.Grow(source.traits.space, group.growth, group.size, group.count, seed)
            )
        pool = [case.input.recipe for case in source.cases] if group is self.checked else self._cheap_recipes
        pool = [recipe for recipe in pool if recipe not in self._warm_up]
        return random.Random(seed).sample(pool, min(group.count, len(pool)))

    async def _passes_for(self, group: TimingGroup, batch: Batch) -> int:
        """How many times over to run a batch. Only a group that can decide the verdict is worth repeating."""
        if group not in (self.main, self.checked) or group.example or not batch.inputs:
            return 1
        if group not in self._passes:
            is_quick = (await self.original.time(batch)).seconds < _QUICK_BATCH_SECONDS
            self._passes[group] = _QUICK_BATCH_PASSES if is_quick else 1
        return self._passes[group]


def _warm_up_recipes(cases: tuple[Case, ...]) -> list[str]:
    """A few cheap inputs, evenly spaced, which leave most of the cases to be timed."""
    cheap = [case for case in cases if case.expected.seconds < _CHEAP_SECONDS and not case.expected.cut_short]
    step = max(1, len(cheap) // _WARM_UP_CALLS)
    count = min(_WARM_UP_CALLS, len(cases) // 4)
    return [case.input.recipe for case in cheap[::step][:count]]
