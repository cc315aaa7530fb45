"""Chooses what to time: inputs on which the original takes long enough to measure."""

import math
import random
import statistics
from dataclasses import dataclass

from skyd_daemon.execution.service import Service
from skyd_daemon.problems.function import calls
from skyd_daemon.problems.function.calls import Domain, Growth
from skyd_daemon.problems.function.reference import Suite
from skyd_daemon.problems.function.subject import Fate, Subject

_TARGET_SECONDS = 0.005
_MEASURABLE_SECONDS = _TARGET_SECONDS / 20
_PROBE_SECONDS = 0.15
_FIRST_SIZE = 4
_LARGEST = {Growth.SQUARES: 128, Growth.LENGTHS: 8192, Growth.BOTH: 8192, Growth.NUMBERS: 2**44}
_LARGEST_RECIPE = 150_000
_MOST_CALLS = 300
_WARM_UP_CALLS = 12


@dataclass(frozen=True)
class _Probe:
    """The mean seconds of a call at one size. `uneven` inputs differ widely in how long they take."""

    growth: Growth
    size: int
    seconds: float
    uneven: bool
    bulky: bool


class Workload:
    """Hands out numbered batches of distinct inputs. Every candidate gets the same ones."""

    def __init__(self, worker: Service, domain: Domain, suite: Suite, seed: str) -> None:
        self._worker = worker
        self._domain = domain
        self._seed = seed
        self._cases = [case for case in suite if case.expected.status is Fate.RETURNED]
        self._batches: dict[int, list[str]] = {}
        self._example: str | None = None
        self._probe: _Probe | None = None
        self._count = _MOST_CALLS
        self.seconds = max((case.expected.seconds for case in self._cases), default=0.0)
        self.description = "the inputs that were checked"

    async def calibrate(self, original: Subject, growths: tuple[Growth, ...]) -> None:
        """A slow example is what the user cares about; failing that, inputs grow until they are slow."""
        slowest = max(
            (case for case in self._cases if case.input.is_example),
            key=lambda case: case.expected.seconds,
            default=None,
        )
        if slowest and slowest.expected.seconds >= _TARGET_SECONDS:
            self._example, self._count, self.seconds = slowest.input.recipe, 1, slowest.expected.seconds
            self.description = f"inputs like the slowest in {slowest.input.origin}"
            return
        probes = []
        for growth in growths:
            if probe := await self._grow(original, growth):
                probes.append(probe)
                if probe.seconds >= _MEASURABLE_SECONDS:
                    break
        best = max(probes, key=lambda probe: probe.seconds, default=None)
        # A function that takes no longer on large inputs is better timed on the varied small ones.
        if best and best.seconds > 4 * statistics.median(case.expected.seconds for case in self._cases):
            self._probe, self.seconds = best, best.seconds
            self._count = min(_MOST_CALLS, max(round(_TARGET_SECONDS / best.seconds), 24 if best.uneven else 1))
            self.description = f"inputs of size {best.size:,}" + (
                f" by {best.size}" if best.growth is Growth.SQUARES else ""
            )

    def says_more_than(self, other: "Workload") -> bool:
        """Whether it is a slow example, or else measurable where the other is not."""
        return self._example is not None or other.seconds < _MEASURABLE_SECONDS <= self.seconds

    async def batch(self, number: int) -> list[str]:
        if number not in self._batches:
            seed = f"{self._seed}/batch/{number}"
            if self._example:
                batch = await self._worker.call(calls.Reshuffle(self._example, self._count, seed))
            elif self._probe:
                batch = await self._worker.call(
                    calls.Grow(self._domain, self._probe.growth, self._probe.size, self._count, seed)
                )
            else:
                spared = {case.input for case in self._warm_up_cases}
                timed = [case.input.recipe for case in self._cases if case.input not in spared]
                batch = random.Random(seed).sample(timed, len(timed))
            self._batches[number] = batch
        return self._batches[number]

    def warm_up(self, batch: list[str]) -> list[str]:
        """Cheap inputs that are not in the batch, to take first-call costs out of the timing."""
        return [case.input.recipe for case in self._warm_up_cases if case.input.recipe not in batch]

    @property
    def _warm_up_cases(self) -> Suite:
        cheap = [case for case in self._cases if case.expected.seconds < _TARGET_SECONDS / 10]
        return cheap[:: max(1, len(cheap) // _WARM_UP_CALLS)][: min(_WARM_UP_CALLS, len(self._cases) // 4)]

    async def _grow(self, original: Subject, growth: Growth) -> _Probe | None:
        """Leap until the original is slow enough or fails, then bisect, since it may be exponential."""
        best, size, too_large = None, _FIRST_SIZE, None
        while True:
            probe = await self._measure(original, growth, size)
            if probe and probe.seconds <= 6 * _TARGET_SECONDS:
                best = probe
                if probe.seconds >= _TARGET_SECONDS or probe.bulky or size == _LARGEST[growth]:
                    return best
            elif best is None:
                return probe
            else:
                too_large = size
            if too_large:
                size = round(math.sqrt(best.size * too_large))
                if not best.size * 1.05 < size < too_large:
                    return best
            else:
                far = best.seconds < _TARGET_SECONDS / 10 and best.size != 16
                size = min(_LARGEST[growth], best.size * (16 if far and best.size > 10_000 else 4 if far else 2))

    async def _measure(self, original: Subject, growth: Growth, size: int) -> _Probe | None:
        # How long a number takes may hang on its factors rather than its size, so numbers get more tries.
        count = 16 if growth is Growth.NUMBERS and size > 1000 else 2
        recipes = await self._worker.call(calls.Grow(self._domain, growth, size, count, f"{self._seed}/probe"))
        results = await original.observe([(recipe, _PROBE_SECONDS) for recipe in recipes])
        times = [result.seconds for result in results if result.status is Fate.RETURNED]
        if not results[-1].answered or len(times) * 2 < len(recipes):
            return None
        uneven = len(times) > 2 and statistics.mean(times) > 3 * statistics.median(times)
        seconds = statistics.mean(times) if len(times) > 2 else min(times)
        return _Probe(growth, size, seconds, uneven, len(recipes[0]) > _LARGEST_RECIPE / 2)
