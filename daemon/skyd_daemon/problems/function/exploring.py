"""Measures which branches the inputs reach, and looks for inputs that reach the rest."""

import time
from collections.abc import Iterable, Sequence

from skyd_daemon.problems.function import calls
from skyd_daemon.problems.function.calls import Hint, Input, Origin
from skyd_daemon.problems.function.reference import Reference
from skyd_daemon.problems.function.subject import Covered, Fate, Subject
from skyd_protocol.verdicts import Branches

_CALL_SECONDS = 0.05
_EXAMPLE_SECONDS = 0.5
_PASS_SECONDS = 1.5
_ROUND_SECONDS = 0.4
_MOST_SECONDS = 5
_TRIES_IN_A_ROUND = 240
_MOST_CRASHES = 3
_MOST_STARTS = 60
_LONGEST_START = 3000


class Explorer:
    """For one version of the function. A feature is a branch, or something finer: see `runner.branches`."""

    def __init__(self, subject: Subject, branches: Sequence[str]) -> None:
        self._subject = subject
        self._branches = branches
        self._features: dict[str, frozenset[int]] = {}
        self._reached: set[int] = set()
        self._hints: list[tuple[int, Hint]] = []
        self._starts: list[str] = []

    def branches(self, checked: Iterable[Input]) -> Branches:
        """Only an input on which the two versions were compared counts as having reached anything."""
        reached = set().union(*(self._features.get(each.recipe, ()) for each in checked))
        unreached = tuple(text for number, text in enumerate(self._branches) if number not in reached)
        return Branches(len(self._branches) - len(unreached), len(self._branches), unreached)

    async def survey(self, inputs: Sequence[Input]) -> list[Input]:
        """Run those that are new, and return the ones that reach something first."""
        new = [each for each in inputs if each.recipe not in self._features]
        return [each for each, covered in await self._cover(new, _PASS_SECONDS) if self._take(each, covered)]

    async def explore(self, reference: Reference, sources: tuple[str, ...], rounds: int, seed: str) -> list[Input]:
        """Types that nothing promises are tried last, and only on the original, whose branches say what it takes."""
        found: list[Input] = []
        deadline = time.monotonic() + _MOST_SECONDS
        for number in range(rounds):
            lacking = not self._reached.issuperset(range(len(self._branches)))
            hints = [hint for site, hint in self._hints if not self._reached >= {site, site + 1, site + 2}]
            if not (lacking or (hints and number < 2)) or not self._starts or time.monotonic() > deadline:
                break
            daring = lacking and number >= rounds // 2 and self._subject is reference.original
            starts, self._hints = self._starts[-_MOST_STARTS:], []
            aim = calls.Aim(
                reference.domain, sources, starts, hints, lacking, False, _TRIES_IN_A_ROUND, f"{seed}/{number}"
            )
            found += await self._try(await reference.worker.call(aim), False)
            if daring and not self._reached.issuperset(range(len(self._branches))):
                aim = calls.Aim(reference.domain, sources, starts, [], False, True, _TRIES_IN_A_ROUND, aim.seed)
                found += await self._try(await reference.worker.call(aim), True)
        return found

    async def _try(self, recipes: Sequence[str], daring: bool) -> list[Input]:
        inputs = [Input(each, Origin.AIMED) for each in recipes if each not in self._features]
        found = []
        for each, covered in await self._cover(inputs, _ROUND_SECONDS):
            meant = not daring or any(feature >= 0 for feature in covered.features - self._reached)
            if meant and covered.status is not Fate.TIMED_OUT and self._take(each, covered):
                found.append(each)
        return found

    def _take(self, given: Input, covered: Covered) -> bool:
        """Note what an input did, and say whether any of it is new."""
        new = not covered.features <= self._reached
        self._features[given.recipe] = covered.features
        self._reached |= covered.features
        if len(given.recipe) < _LONGEST_START or not self._starts:
            self._hints += [(site, Hint(given.recipe, left, right)) for site, left, right in covered.hints]
            if new or (covered.status is Fate.RETURNED and len(self._starts) < _MOST_STARTS // 4):
                self._starts.append(given.recipe)
        return new

    async def _cover(self, inputs: Sequence[Input], seconds: float) -> list[tuple[Input, Covered]]:
        """A slow call is cut off, and has then reached what it reached so far."""
        pairs: list[tuple[Input, Covered]] = []
        for _ in range(_MOST_CRASHES):
            if not (left := inputs[len(pairs) :]):
                break
            limits = [(each.recipe, _EXAMPLE_SECONDS if each.is_example else _CALL_SECONDS) for each in left]
            results = await self._subject.cover(limits, self._reached, seconds)
            pairs += zip(left, results, strict=False)
            if results[-1].status is not Fate.CRASHED:
                break
        return pairs
