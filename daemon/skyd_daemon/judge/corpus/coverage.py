"""Measures which statements and branches the inputs reach, and searches for inputs that reach the rest.

The runner numbers the *features* of a function that a call can hit. The first numbers are its units: statements and
branches. The rest are finer, such as which way a comparison fell, and only guide the search.
"""

import time
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from msgspec import Struct
from msgspec.structs import replace

from skyd_daemon.judge.corpus.oracle import Case, Oracle, distinct, time_limit
from skyd_daemon.judge.pair import Version
from skyd_daemon.judge.worker_api import DrawForBranches, Hint, Input, Origin
from skyd_daemon.runner.messages.calls import CallCoverage, CallRequest, CallStatus
from skyd_daemon.runner.messages.units import CodeUnit, UnitKind
from skyd_protocol.verdicts import Branches

Feature = int
"""The number of a feature."""
Unit = Feature
"""The number of a feature that is a unit. It is also the unit's index in `Coverage.units`."""

_CALL_SECONDS = 0.05
_EXAMPLE_CALL_SECONDS = 0.5
_PATIENT_CALL_SECONDS = 2
_SLOW_CALL_SECONDS = 0.25
_MOST_SLOW_CALLS = 5
_SURVEY_SECONDS = 1.5
_PATIENT_SURVEY_SECONDS = 6
_ROUND_SECONDS = 0.4
_MOST_SECONDS = 5
_TRIES_IN_A_ROUND = 240
_OPTIONAL_ROUNDS = 2
_MOST_CRASHES = 3
# A *start* is an input that later rounds mutate. While there are few, any input that returns is kept as one.
_MOST_STARTS = 60
_FEW_STARTS = 15
_LONGEST_START_CHARACTERS = 3000
# One input may agree by luck, so the search keeps this many for each unit.
_ENOUGH_INPUTS = 6
# A comparison has three features in a row: less, equal and greater.
_OUTCOMES_OF_A_COMPARISON = 3


class Coverage(Struct, frozen=True):
    """What is known of the code that inputs run in one version."""

    units: tuple[CodeUnit, ...]
    features_by_recipe: dict[str, frozenset[Feature]] = {}
    """The features that each input hit."""
    hits: dict[Feature, int] = {}
    """How often each feature was hit."""
    timed_out: frozenset[str] = frozenset()
    """The recipes that were cut off, and might hit more if they had more time."""
    hints: tuple[tuple[Feature, Hint], ...] = ()
    """The operands that a comparison saw, by the number of its first feature."""
    starts: tuple[str, ...] = ()
    """The recipes that are worth mutating."""

    def branches(self, inputs: Iterable[Input]) -> Branches:
        """How many of the branches these inputs reach."""
        reached = _features_hit(self.features_by_recipe, inputs)
        branches = {number: unit for number, unit in enumerate(self.units) if unit.kind is UnitKind.BRANCH}
        unreached = tuple(unit.unreached for number, unit in branches.items() if number not in reached)
        return Branches(len(branches) - len(unreached), len(branches), unreached)

    def joined(self, other: "Coverage") -> "Coverage":
        return replace(
            self,
            features_by_recipe=self.features_by_recipe | other.features_by_recipe,
            hits=dict(Counter(self.hits) + Counter(other.hits)),
            starts=self.starts + other.starts,
        )


class CoverageSearch:
    """A coverage-guided search for inputs to one version. It goes on while any of the `wanted` units is unreached."""

    def __init__(self, version: Version, known: Coverage, wanted: set[Unit] | None = None) -> None:
        if wanted is None:
            wanted = {number for number, unit in enumerate(known.units) if unit.kind.must_run}
        self.units = known.units
        self.wanted = wanted
        self._version = version
        self._features_by_recipe = dict(known.features_by_recipe)
        self._hits = Counter(known.hits)
        self._timed_out = set(known.timed_out)
        self._hints = list(known.hints)
        self._starts = list(known.starts)

    @property
    def coverage(self) -> Coverage:
        """What it knows now."""
        return Coverage(
            units=self.units,
            features_by_recipe=dict(self._features_by_recipe),
            hits=dict(self._hits),
            timed_out=frozenset(self._timed_out),
            hints=tuple(self._hints),
            starts=tuple(self._starts),
        )

    def variables_set_by_wanted(self) -> set[tuple[str, str]]:
        """Each with the key of its function."""
        return {(self.units[number].function, name) for number in self.wanted for name in self.units[number].binds}

    def reached_by(self, inputs: Iterable[Input]) -> set[Feature]:
        return _features_hit(self._features_by_recipe, inputs)

    def unreached(self, inputs: Iterable[Input]) -> list[Unit]:
        """The wanted units that none of these inputs reaches."""
        return sorted(self.wanted - self.reached_by(inputs))

    def count_only(self, inputs: Iterable[Input]) -> None:
        """Forget the hits of all other inputs, such as those without an answer, so as to search for them again."""
        self._hits = Counter(feature for given in inputs for feature in self._features_by_recipe.get(given.recipe, ()))

    async def survey(self, inputs: Sequence[Input], patiently: bool = False) -> list[Input]:
        """Measure the inputs that are new, and return those that were the first to hit something.

        `patiently` allows more time, and gives the inputs that timed out before one last try.
        """
        due = [given for given in inputs if given.recipe not in self._features_by_recipe]
        if patiently:
            due += [given for given in inputs if given.recipe in self._timed_out]
        results = await self._cover(due, _PATIENT_SURVEY_SECONDS if patiently else _SURVEY_SECONDS, patiently)
        pioneers = []
        for given, covered in results:
            if self._hits_something_new(covered):
                pioneers.append(given)
            self._record(given, covered)
            if patiently:
                self._timed_out.discard(given.recipe)
        return pioneers

    async def survey_all(self, inputs: Sequence[Input], known: Sequence[Case]) -> None:
        """Like `survey`, but an input on which the original is `known` to be slow gets the time that it needs.

        Those come last, the quickest first, and only while some code is unreached.
        """
        slow = [case for case in distinct(known) if case.expected.seconds > _SLOW_CALL_SECONDS]
        slow_recipes = {case.input.recipe for case in slow}
        await self.survey([given for given in inputs if given.recipe not in slow_recipes])
        all_code = {number for number, unit in enumerate(self.units) if unit.kind.must_run}
        for case in sorted(slow, key=lambda case: case.expected.seconds)[:_MOST_SLOW_CALLS]:
            reached = self.reached_by(inputs)
            if all_code <= reached:
                return
            request = CallRequest(case.input.recipe, time_limit(case.expected.seconds))
            for covered in await self._version.cover([request], reached, request.seconds):
                self._record(case.input, covered)

    async def explore(
        self, oracle: Oracle, sources: tuple[str, ...], rounds: int, seed: str, try_other_types: bool
    ) -> list[Input]:
        """Generate inputs aimed at the wanted units, and return the useful ones.

        With `try_other_types`, the later rounds also try types that no annotation or example promises. Such an input is
        kept only if it reaches a new unit, since only a branch can show that the function is meant to take it.
        """
        found: list[Input] = []
        deadline = time.monotonic() + _MOST_SECONDS
        for number in range(rounds):
            hints = self._open_hints()
            needs_more_inputs = any(self._hits[unit] < _ENOUGH_INPUTS for unit in self.wanted)
            optional_rounds = 1 if oracle.space.has_costly_calls else _OPTIONAL_ROUNDS
            could_improve = number < optional_rounds and (bool(hints) or needs_more_inputs)
            if not self._has_unreached_units() and not could_improve:
                break
            if not self._starts or time.monotonic() > deadline:
                break
            self._hints = []
            starts = self._starts[-_MOST_STARTS:]
            draw = DrawForBranches(oracle.space, sources, starts, _TRIES_IN_A_ROUND, f"{seed}/{number}")
            recipes = await oracle.worker.call(replace(draw, hints=hints, at_random=needs_more_inputs))
            found += await self._keep_useful(recipes)
            is_late_round = number >= rounds // 2
            if try_other_types and is_late_round and self._has_unreached_units():
                recipes = await oracle.worker.call(replace(draw, other_types=True))
                found += await self._keep_reaching_new_units(recipes)
        return found

    def _has_unreached_units(self) -> bool:
        return any(self._hits[unit] == 0 for unit in self.wanted)

    def _hits_something_new(self, covered: CallCoverage) -> bool:
        return any(self._hits[feature] == 0 for feature in covered.features)

    def _hits_unit_with_fewer_than(self, count: int, covered: CallCoverage) -> bool:
        return any(self._hits[unit] < count for unit in covered.features & self.wanted)

    def _open_hints(self) -> list[Hint]:
        """The hints from comparisons that have not yet fallen every way."""
        return [
            hint
            for first_feature, hint in self._hints
            if any(self._hits[first_feature + outcome] == 0 for outcome in range(_OUTCOMES_OF_A_COMPARISON))
        ]

    async def _keep_useful(self, recipes: Sequence[str]) -> list[Input]:
        kept = []
        for given, covered in await self._cover_new(recipes):
            is_useful = self._hits_something_new(covered) or self._hits_unit_with_fewer_than(_ENOUGH_INPUTS, covered)
            if is_useful and covered.status is not CallStatus.TIMED_OUT:
                self._record(given, covered)
                kept.append(given)
            elif self._may_start_from(given):
                self._record_hints(given, covered)
        return kept

    async def _keep_reaching_new_units(self, recipes: Sequence[str]) -> list[Input]:
        kept = []
        for given, covered in await self._cover_new(recipes):
            if self._hits_unit_with_fewer_than(1, covered) and covered.status is not CallStatus.TIMED_OUT:
                self._record(given, covered)
                kept.append(given)
        return kept

    def _record(self, given: Input, covered: CallCoverage) -> None:
        if self._may_start_from(given):
            self._record_hints(given, covered)
            has_few_starts = len(self._starts) < _FEW_STARTS
            if self._hits_something_new(covered) or (has_few_starts and covered.status is CallStatus.RETURNED):
                self._starts.append(given.recipe)
        self._features_by_recipe[given.recipe] = covered.features
        self._hits.update(covered.features)
        if covered.status is CallStatus.TIMED_OUT:
            self._timed_out.add(given.recipe)
        else:
            self._timed_out.discard(given.recipe)

    def _record_hints(self, given: Input, covered: CallCoverage) -> None:
        for operands in covered.hints:
            self._hints.append((operands.site, Hint(given.recipe, operands.left, operands.right)))

    def _may_start_from(self, given: Input) -> bool:
        return given.is_plain and (len(given.recipe) < _LONGEST_START_CHARACTERS or not self._starts)

    async def _cover_new(self, recipes: Sequence[str]) -> list[tuple[Input, CallCoverage]]:
        inputs = [Input(recipe, Origin.AIMED) for recipe in recipes if recipe not in self._features_by_recipe]
        return await self._cover(inputs, _ROUND_SECONDS, patiently=False)

    async def _cover(
        self, inputs: Sequence[Input], seconds: float, patiently: bool
    ) -> list[tuple[Input, CallCoverage]]:
        """Run inputs for about `seconds`, going on after a crash. A slow call is cut off, and keeps its hits."""
        results: list[tuple[Input, CallCoverage]] = []
        already_hit = {feature for feature, count in self._hits.items() if count}
        for _ in range(_MOST_CRASHES):
            remaining = inputs[len(results) :]
            if not remaining:
                break
            calls = [CallRequest(given.recipe, _call_limit(given, patiently)) for given in remaining]
            covered = await self._version.cover(calls, already_hit, seconds)
            results += zip(remaining, covered, strict=False)
            if covered[-1].status is not CallStatus.CRASHED:
                break
        return results


def _features_hit(features: Mapping[str, frozenset[Feature]], inputs: Iterable[Input]) -> set[Feature]:
    hit: set[Feature] = set()
    for given in inputs:
        hit.update(features.get(given.recipe, ()))
    return hit


def _call_limit(given: Input, patiently: bool) -> float:
    if patiently:
        return _PATIENT_CALL_SECONDS
    return _EXAMPLE_CALL_SECONDS if given.is_example else _CALL_SECONDS
