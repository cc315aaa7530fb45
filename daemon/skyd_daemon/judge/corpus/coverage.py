"""Measures which statements and branches the inputs reach, and looks for inputs that reach the rest."""

import copy
import time
from collections import Counter
from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from skyd_daemon.judge import worker_api
from skyd_daemon.judge.corpus.oracle import Oracle
from skyd_daemon.judge.version import CallStatus, CodeUnit, Covered, FunctionVersion, UnitKind
from skyd_daemon.judge.worker_api import Hint, Input, Origin
from skyd_protocol.verdicts import Branches

_CALL_SECONDS = 0.05
_EXAMPLE_SECONDS = 0.5
_PATIENT_CALL_SECONDS = 2
_PASS_SECONDS = 1.5
_PATIENT_PASS_SECONDS = 6
_ROUND_SECONDS = 0.4
_MOST_SECONDS = 5
_TRIES_IN_A_ROUND = 240
_MOST_CRASHES = 3
_MOST_STARTS = 60
_LONGEST_START = 3000
# One input may agree by luck, so a search keeps this many for each unit.
_ENOUGH_INPUTS = 6


class CoverageSearch:
    """For one version of the function. A feature is a unit, or something finer: see `runner.branches`.

    It keeps on while any of the `wanted` units is unreached.
    """

    def __init__(self, subject: FunctionVersion, units: Sequence[CodeUnit]) -> None:
        self.units = units
        self.wanted = {number for number, unit in enumerate(units) if unit.kind.must_run}
        self._subject = subject
        self._features: dict[str, frozenset[int]] = {}
        self._cut_off: set[str] = set()
        self._hits: Counter[int] = Counter()
        self._hints: list[tuple[int, Hint]] = []
        self._starts: list[str] = []

    def wanting(self, wanted: set[int]) -> "CoverageSearch":
        """One that starts from what this one knows, and leaves it as it is."""
        other = copy.copy(self)
        other.wanted = wanted
        other._features, other._cut_off, other._hits = dict(self._features), set(self._cut_off), self._hits.copy()
        other._hints, other._starts = list(self._hints), list(self._starts)
        return other

    @property
    def wanted_bindings(self) -> set[str]:
        return {name for number in self.wanted for name in self.units[number].binds}

    def learn_from(self, other: "CoverageSearch") -> None:
        self._features |= other._features
        self._hits += other._hits
        self._starts += other._starts

    def reached_by(self, inputs: Iterable[Input]) -> set[int]:
        return set().union(*(self._features.get(each.recipe, ()) for each in inputs))

    def unreached(self, compared: Iterable[Input]) -> list[int]:
        """Only an input on which the two versions were compared counts as having reached anything."""
        return sorted(self.wanted - self.reached_by(compared))

    def branches(self, compared: Iterable[Input]) -> Branches:
        reached = self.reached_by(compared)
        branches = {number: unit for number, unit in enumerate(self.units) if unit.kind is UnitKind.BRANCH}
        unreached = tuple(unit.unreached for number, unit in branches.items() if number not in reached)
        return Branches(len(branches) - len(unreached), len(branches), unreached)

    def count_only(self, compared: Iterable[Input]) -> None:
        """Look again for what was reached only by inputs on which the original has no answer."""
        self._hits = Counter(feature for each in compared for feature in self._features.get(each.recipe, ()))

    async def survey(self, inputs: Sequence[Input], patiently: bool = False) -> list[Input]:
        """Run those that are new, and return the ones that reach something first."""
        due = [each for each in inputs if each.recipe not in self._features]
        if patiently:
            due += [each for each in inputs if each.recipe in self._cut_off]
        covered = await self._cover(due, _PATIENT_PASS_SECONDS if patiently else _PASS_SECONDS, patiently)
        found = [each for each, result in covered if self._take(each, result)]
        if patiently:  # they will get no more time than this
            self._cut_off -= {each.recipe for each, _ in covered}
        return found

    async def explore(
        self, reference: Oracle, sources: tuple[str, ...], rounds: int, seed: str, daring: bool
    ) -> list[Input]:
        """With `daring`, types that nothing promises are tried last. Only a branch can say that it takes them."""
        found: list[Input] = []
        deadline = time.monotonic() + _MOST_SECONDS
        for number in range(rounds):
            hints = [hint for site, hint in self._hints if not all(self._hits[site + way] for way in range(3))]
            is_thin = any(self._hits[unit] < _ENOUGH_INPUTS for unit in self.wanted)
            if not (self._is_lacking or (number < 2 and (hints or is_thin))):
                break
            if not self._starts or time.monotonic() > deadline:
                break
            starts, self._hints = self._starts[-_MOST_STARTS:], []
            aim = worker_api.DrawForBranches(reference.domain, sources, starts, _TRIES_IN_A_ROUND, f"{seed}/{number}")
            hinted = replace(aim, hints=hints, blindly=is_thin)
            found += await self._try(await reference.worker.call(hinted), daring=False)
            if daring and number >= rounds // 2 and self._is_lacking:
                odd = replace(aim, daring=True)
                found += await self._try(await reference.worker.call(odd), daring=True)
        return found

    @property
    def _is_lacking(self) -> bool:
        return not all(self._hits[unit] for unit in self.wanted)

    async def _try(self, recipes: Sequence[str], daring: bool) -> list[Input]:
        inputs = [Input(each, Origin.AIMED) for each in recipes if each not in self._features]
        found = []
        for each, covered in await self._cover(inputs, _ROUND_SECONDS, False):
            fewest = min((self._hits[unit] for unit in covered.features & self.wanted), default=_ENOUGH_INPUTS)
            is_new = not all(self._hits[feature] for feature in covered.features)
            is_useful = fewest == 0 if daring else is_new or fewest < _ENOUGH_INPUTS
            if is_useful and covered.status is not CallStatus.TIMED_OUT:
                self._take(each, covered)
                found.append(each)
            elif not daring:
                self._take_hints(each, covered)
        return found

    def _take(self, given: Input, covered: Covered) -> bool:
        """Note what an input did, and say whether any of it is new."""
        is_new = not all(self._hits[feature] for feature in covered.features)
        self._features[given.recipe] = covered.features
        self._hits.update(covered.features)
        self._cut_off.discard(given.recipe)
        if covered.status is CallStatus.TIMED_OUT:
            self._cut_off.add(given.recipe)
        if self._may_start_from(given):
            self._take_hints(given, covered)
            if is_new or (covered.status is CallStatus.RETURNED and len(self._starts) < _MOST_STARTS // 4):
                self._starts.append(given.recipe)
        return is_new

    def _take_hints(self, given: Input, covered: Covered) -> None:
        if self._may_start_from(given):
            self._hints += [(site, Hint(given.recipe, left, right)) for site, left, right in covered.hints]

    def _may_start_from(self, given: Input) -> bool:
        return given.is_plain and (len(given.recipe) < _LONGEST_START or not self._starts)

    async def _cover(self, inputs: Sequence[Input], seconds: float, patiently: bool) -> list[tuple[Input, Covered]]:
        """A slow call is cut off, and has then reached what it reached so far."""
        pairs: list[tuple[Input, Covered]] = []
        for _ in range(_MOST_CRASHES):
            if not (left := inputs[len(pairs) :]):
                break
            limits = [(each.recipe, _limit(each, patiently)) for each in left]
            results = await self._subject.cover(limits, set(+self._hits), seconds)
            pairs += zip(left, results, strict=False)
            if results[-1].status is not CallStatus.CRASHED:
                break
        return pairs


def _limit(given: Input, patiently: bool) -> float:
    if patiently:
        return _PATIENT_CALL_SECONDS
    return _EXAMPLE_SECONDS if given.is_example else _CALL_SECONDS
