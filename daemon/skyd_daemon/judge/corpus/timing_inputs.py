"""The inputs that are timed: the real calls, or groups of made-up inputs of one size, handed out in batches."""

import itertools
import math
import random
import statistics
from collections.abc import Sequence
from dataclasses import dataclass, replace

from msgspec import Struct

from skyd_daemon.execution.service import Service
from skyd_daemon.judge import worker_api
from skyd_daemon.judge.corpus import examples
from skyd_daemon.judge.corpus.oracle import Case, Traits, time_limit
from skyd_daemon.judge.pair import Version
from skyd_daemon.judge.worker_api import Growth
from skyd_daemon.runner.messages.calls import DEPTH, FULL_DEPTH, Batch, CallRequest, CallStatus

TARGET_SECONDS = 0.005
"""How long a batch should take: far longer than the clock's noise, and short enough for many rounds."""
WORKING_SECONDS = 0.0005
"""A call that takes this long is of a working size. A quicker one is a toy."""
FIRST_SIZE = 4
MOST_CALLS = 300
LARGEST_LENGTH = 8192

_LARGEST_SIZES = {Growth.SQUARES: 128, Growth.NUMBERS: 2**44, Growth.NESTING: 56}
_STEEP_SIZE = 48
_SLOW_BATCH_SECONDS = 1
_WARM_UP_CALLS = 12
_MOST_CALLS_AT_OTHER_SIZES = 40
_KEPT_BATCHES = 40
_MOST_COSTLY_CALLS = 3
_VARIATION_TRIES = 3
_DRAWS_FOR_AN_ASSUMED_INPUT = 3
# A batch is run over and over for about this long, and at least twice unless it is long.
_REPEATING_SECONDS = 0.008
_MOST_PASSES = 6
_LONGEST_REPEATED_SECONDS = 0.25


@dataclass(frozen=True)
class RealCall:
    """A call that a `--call`, a doctest or a test makes."""

    recipe: str
    count: int
    """How often it is made."""
    seconds: float
    """About how long the original takes."""


class TimingSource(Struct, frozen=True):
    """What inputs to time can be made from."""

    cases: tuple[Case, ...]
    """The distinct cases on which the original returns."""
    growths: tuple[Growth, ...]
    """The ways in which its inputs can be made larger."""
    generator: str | None
    traits: Traits
    seed: str
    counts: dict[str, int] = {}
    """How many real calls a recipe stands for, if not just one."""
    is_from_workload: bool = False
    """Whether only the recipes in `counts` are timed, however quick they are."""

    @property
    def real_calls(self) -> tuple[RealCall, ...]:
        return tuple(
            RealCall(case.input.recipe, self.counts.get(case.input.recipe, 1), case.expected.seconds)
            for case in self.cases
            if (case.input.recipe in self.counts if self.is_from_workload else case.input.is_example)
        )


@dataclass(frozen=True)
class TimingGroup:
    """One kind of input to time: the real `calls`, or inputs grown to a `size`, or else a sample of the corpus."""

    description: str
    seconds: float
    """About how long one call takes."""
    count: int
    """The calls in one batch."""
    calls: tuple[RealCall, ...] = ()
    growth: Growth | None = None
    size: int = 0
    """The size that is asked of the `growth`. A text or a set comes out longer or shorter."""
    size_name: str = ""
    """The size that its inputs really have, such as `size 1,024`, if a headline should give one."""
    is_bulky: bool = False
    """Whether its recipes are so long that no larger ones should be made."""

    @classmethod
    def of_size(cls, growth: Growth, size: int, seconds: float, count: int) -> "TimingGroup":
        return cls("made-up inputs", seconds, count, growth=growth, size=size)

    @classmethod
    def of_calls(cls, calls: Sequence[RealCall]) -> "TimingGroup":
        made = sum(call.count for call in calls)
        description = "the one real call" if made == 1 else f"the {made:,} real calls"
        if made > len(calls):
            description = f"{len(calls):,} of {description}, weighted to stand for all"
        return cls(description, statistics.mean(call.seconds for call in calls), len(calls), tuple(calls))

    @property
    def is_steep(self) -> bool:
        """Whether the original is slow on small inputs already."""
        return self.growth not in (None, Growth.SQUARES, Growth.NESTING) and self.size < _STEEP_SIZE

    @property
    def is_slow(self) -> bool:
        """Whether a batch takes so long that each one counts."""
        return self.seconds * self.count > _SLOW_BATCH_SECONDS

    @property
    def has_working_size(self) -> bool:
        return any(call.seconds >= WORKING_SECONDS for call in self.calls)


def largest_size(growth: Growth) -> int:
    return _LARGEST_SIZES.get(growth, LARGEST_LENGTH)


class TimingInputs:
    """Hands out numbered batches of distinct inputs. Every rewrite gets the same ones."""

    def __init__(self, original: Version, worker: Service, source: TimingSource) -> None:
        self.original = original
        self.worker = worker
        self.source = source
        seconds = statistics.mean([case.expected.seconds for case in source.cases] or [TARGET_SECONDS])
        count = min(MOST_CALLS, math.ceil(4 * TARGET_SECONDS / seconds))
        self.checked = TimingGroup("the inputs that were checked", seconds, count)
        """The corpus's own inputs, which the original is known to answer."""
        self.main = self.checked
        """The group that decides the verdict, unless the second shows more. `calibrate.py` chooses both."""
        self.second: TimingGroup | None = None
        """If the real calls are toys, one of the two groups is small and the other is `grown`."""
        self.grown: TimingGroup | None = None
        self._cheap = TimingGroup("small inputs", WORKING_SECONDS, _MOST_CALLS_AT_OTHER_SIZES)
        self._cheap_recipes = [case.input.recipe for case in source.cases if case.expected.seconds < WORKING_SECONDS]
        self._warm_up = _warm_up_recipes(source.cases)
        # A call that leaves a file behind may have less to do the next time, or more.
        self._can_repeat = not any(case.expected.leaves_files or case.expected.acts for case in source.cases)
        self._batches: dict[tuple[TimingGroup, int], list[str]] = {}
        self._sizes: dict[int, TimingGroup] = {}
        self._variations: dict[TimingGroup, TimingGroup | None] = {}

    async def batch(self, group: TimingGroup, number: int) -> Batch:
        """A batch, with a warm-up that takes first-call costs out of the timing and shares no input with it."""
        recipes = self._batches.get((group, number))
        if not recipes:
            recipes = await self.recipes(group, f"batch/{number}")
        if len(self._batches) < _KEPT_BATCHES and not group.calls:
            self._batches[group, number] = recipes
        seconds = group.seconds * len(recipes)
        return Batch(
            warm_up=[recipe for recipe in self._warm_up if recipe not in recipes],
            inputs=recipes,
            seconds=time_limit(seconds),
            depth=DEPTH if self.source.traits.has_endless_iterators else FULL_DEPTH,
            passes=_passes(seconds) if self._can_repeat else 1,
            separately=group.has_working_size or len({call.count for call in group.calls}) > 1,
        )

    async def recipes(self, group: TimingGroup, purpose: str) -> list[str]:
        """Inputs of a group. The same `purpose` gives the same ones."""
        if group.growth is None or not self.source.traits.space.assumptions:
            return await self._draw(group, purpose)
        recipes = await self._draw(replace(group, count=group.count * _DRAWS_FOR_AN_ASSUMED_INPUT), purpose)
        return list(itertools.compress(recipes, await self._are_assumed(recipes)))[: group.count]

    async def _are_assumed(self, recipes: list[str]) -> list[bool]:
        """Timed calls do not stop to check."""
        conditions = self.source.traits.space.assumptions
        return [met.issuperset(conditions) for met in await self.original.conditions_met(recipes, conditions)]

    async def _draw(self, group: TimingGroup, purpose: str) -> list[str]:
        source, seed = self.source, f"{self.source.seed}/{purpose}"
        is_cheap = group is self._cheap
        if group.calls:
            return [call.recipe for call in group.calls]
        if source.traits.space.has_costly_calls:
            group = replace(group, count=min(group.count, _MOST_COSTLY_CALLS))
        if group.growth is Growth.GENERATED and source.generator:
            reply = await examples.generate(self.original, source.generator, [group.size] * group.count, seed)
            return examples.recipes_in(reply)
        if group.growth:
            return await self.worker.call(
                worker_api.Grow(source.traits.space, group.growth, group.size, group.count, seed)
            )
        pool = self._cheap_recipes if is_cheap else [case.input.recipe for case in source.cases]
        pool = [recipe for recipe in pool if recipe not in self._warm_up]
        return random.Random(seed).sample(pool, min(group.count, len(pool)))

    async def named(self, group: TimingGroup) -> TimingGroup:
        """A grown group, described by the size that one of its inputs has."""
        assert group.growth
        recipes = await self.recipes(replace(group, count=1), "name")
        name = await self.worker.call(worker_api.NameGrownSize(recipes, group.growth, group.size))
        if not name:
            return group
        preposition = "with" if group.growth is Growth.NUMBERS else "of"
        return replace(group, description=f"inputs {preposition} {name}", size_name=name)

    async def resized(self, size: int) -> TimingGroup:
        """The grown group at another size."""
        grown = self.grown
        assert grown
        assert grown.growth
        if size not in self._sizes:
            factor = size / grown.size
            count = min(_MOST_CALLS_AT_OTHER_SIZES, max(grown.count, grown.size // size))
            seconds = grown.seconds * max(factor, factor**2)
            self._sizes[size] = await self.named(TimingGroup.of_size(grown.growth, size, seconds, count))
        return self._sizes[size]

    async def other_sizes(self) -> list[TimingGroup]:
        """Groups besides the main and the second that show how a speed-up changes with size."""
        if self.main.has_working_size and len(self._cheap_recipes) > _WARM_UP_CALLS:
            return [self._cheap]
        grown = self.grown
        if not (grown and grown.growth):
            return []
        midway = 2 ** round(math.log2(FIRST_SIZE * grown.size) / 2)
        sizes = {FIRST_SIZE, midway}
        if _STEEP_SIZE <= grown.size < largest_size(grown.growth) and not grown.is_bulky:
            sizes.add(2 * grown.size)
        sizes -= {grown.size, self.second.size if self.second else 0}
        return [await self.resized(size) for size in sorted(sizes)]

    async def variations_of(self, real: TimingGroup) -> TimingGroup | None:
        """The real calls, each changed slightly if that leaves it as much work. None if no call can be changed."""
        if real not in self._variations:
            calls = list(real.calls)
            for number in range(1 if real.is_slow else _VARIATION_TRIES):
                unvaried = [index for index, call in enumerate(calls) if call is real.calls[index]]
                varied = await self._vary([calls[index] for index in unvaried], f"{self.source.seed}/{number}")
                for index, call in zip(unvaried, varied, strict=True):
                    calls[index] = call
            group = replace(real, description=f"slight variations of {real.description}", calls=tuple(calls))
            self._variations[real] = None if group.calls == real.calls else group
        return self._variations[real]

    async def _vary(self, calls: list[RealCall], seed: str) -> list[RealCall]:
        """Not every call can be varied. A puzzle with one clue changed may fail at once."""
        recipes = await self.worker.call(worker_api.Reshuffle([call.recipe for call in calls], seed))
        changed = [index for index, call in enumerate(calls) if recipes[index] != call.recipe]
        requests = [CallRequest(recipes[index], time_limit(calls[index].seconds)) for index in changed]
        varied = list(calls)
        for index, result in zip(changed, await self.original.observe(requests), strict=False):
            call = calls[index]
            is_as_slow = call.seconds < WORKING_SECONDS or result.seconds + result.deferred > call.seconds / 10
            if result.status is CallStatus.RETURNED and is_as_slow:
                varied[index] = replace(call, recipe=recipes[index])
        return varied


def _passes(batch_seconds: float) -> int:
    if not 0 < batch_seconds < _LONGEST_REPEATED_SECONDS:
        return 1
    return min(_MOST_PASSES, max(2, round(_REPEATING_SECONDS / batch_seconds)))


def _warm_up_recipes(cases: tuple[Case, ...]) -> list[str]:
    """A few cheap inputs, evenly spaced, which leave most of the cases to be timed."""
    cheap = [case for case in cases if case.expected.seconds < WORKING_SECONDS and not case.expected.cut_short]
    step = max(1, len(cheap) // _WARM_UP_CALLS)
    count = min(_WARM_UP_CALLS, len(cases) // 4)
    return [case.input.recipe for case in cheap[::step][:count]]
