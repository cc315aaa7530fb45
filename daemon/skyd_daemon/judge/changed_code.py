"""Makes sure that a compared input runs each statement and branch that a rewrite changes, adds or removes."""

import difflib
from collections import Counter
from collections.abc import Sequence

from skyd_daemon.judge.comparer import Comparer
from skyd_daemon.judge.corpus.costly_inputs import CostlyInputs
from skyd_daemon.judge.corpus.coverage import Coverage, CoverageSearch
from skyd_daemon.judge.corpus.oracle import PATIENT_SECONDS
from skyd_daemon.judge.evidence import CodeRuns, Place
from skyd_daemon.judge.forced_branches import ForcedRuns, force_branches
from skyd_daemon.judge.worker_api import Input, Origin
from skyd_daemon.runner.messages.units import CodeUnit, UnitKind
from skyd_protocol.phrases import some_of
from skyd_protocol.verdicts import Branches

_FIRST_ROUNDS = 4
_FURTHER_ROUNDS = 8
_TIMED_INPUTS = 3
_SHOWN_UNITS = 3


class ChangedCode:
    """Searches both versions for inputs: the original for the code that is removed, the rewrite for what is added."""

    def __init__(
        self,
        comparer: Comparer,
        costly_inputs: CostlyInputs,
        rewrite_units: Sequence[CodeUnit],
        sources: tuple[str, ...],
        seed: str,
    ) -> None:
        corpus, pair = comparer.corpus, comparer.pair
        removed, added = _diff_units(corpus.coverage.units, rewrite_units)
        self._comparer = comparer
        self._costly_inputs = costly_inputs
        self._original = CoverageSearch(pair.original, corpus.coverage, wanted=removed)
        self._rewrite = CoverageSearch(pair.rewrite, Coverage(tuple(rewrite_units)), wanted=added)
        self._sources = sources
        self._seed = seed
        self._forced = ForcedRuns()

    @property
    def branches(self) -> Branches:
        """The rewrite's branches that the compared inputs reach."""
        return self._rewrite.coverage.branches(self._inputs_run)

    async def run(self) -> str | None:
        """Look for the inputs, and compare the versions on them. Returns what could not be run, if anything.

        Each step costs more than the one before, so it is taken only if some changed code is still unreached.
        """
        await self._rewrite.survey_all(self._compared, self._comparer.corpus.cases)
        await self._explore(self._rewrite, _FIRST_ROUNDS, try_other_types=False)
        if self._unfinished_searches:
            await self._survey_patiently()
        if self._unfinished_searches:
            await self._add_large_inputs()
        if self._unfinished_searches:
            await self._explore_further()

        self._forced = await force_branches(self._comparer, self._original, self._rewrite)
        for search in self._unfinished_searches:
            await search.survey(self._forced.inputs_with_faults, patiently=True)

        if self._unreached_readers():
            await self._add_large_inputs()
            await self._rewrite.survey(self._inputs_run[::-1], patiently=True)
        if not self._comparer.corpus.is_boundary:
            return self._explain_unreached()
        # Another boundary may run what this one does not, so that is decided for the whole change.
        self._comparer.evidence.code_runs = self._code_runs()
        if self._forced.disagreement and not self._forced.disputed:
            return f"It affects code that no input reaches. {self._forced.disagreement}"
        return None

    def _code_runs(self) -> CodeRuns:
        runs, readers = CodeRuns(), self._unreached_readers()
        for search in (self._original, self._rewrite):
            is_in_head = search is self._rewrite
            reached = search.reached_by(self._inputs_run)
            counts: Counter[str] = Counter()
            for number, unit in enumerate(search.units):
                place = Place(unit.function, is_in_head, counts[unit.function])
                counts[unit.function] += 1
                runs.names.setdefault(unit.function, set()).update(unit.names)
                is_disputed = unit.conditions == self._forced.disputed
                if number in search.wanted or is_disputed or (is_in_head and number in readers):
                    runs.wanted[place] = unit
                if number in reached:
                    runs.reached[place] = unit
        return runs

    async def survey_again(self) -> None:
        """Measure the inputs that have been compared since, in case they reach more branches."""
        if self.branches.unreached:
            await self._rewrite.survey(self._compared[::-1])

    @property
    def _compared(self) -> list[Input]:
        return list(self._comparer.evidence.compared)

    @property
    def _inputs_run(self) -> list[Input]:
        return [*self._compared, *self._forced.inputs_with_faults]

    @property
    def _unfinished_searches(self) -> list[CoverageSearch]:
        return [search for search in (self._original, self._rewrite) if search.unreached(self._inputs_run)]

    async def _survey_patiently(self) -> None:
        for search in self._unfinished_searches:
            await search.survey(self._compared[::-1], patiently=True)

    async def _add_large_inputs(self) -> None:
        await self._comparer.check_new(await self._costly_inputs.large(self._comparer.oracle))
        timing_inputs = await self._costly_inputs.timing()
        if timing_inputs.grown:
            batch = await timing_inputs.batch(timing_inputs.grown, 0)
            await self._compare_on([Input(recipe, Origin.TIMING) for recipe in batch.inputs[:_TIMED_INPUTS]])
        await self._survey_patiently()

    async def _explore_further(self) -> None:
        for search in (self._original, self._rewrite):
            if search in self._unfinished_searches:
                search.count_only(self._compared)
                await self._explore(search, _FURTHER_ROUNDS, try_other_types=True)
                await self._survey_patiently()

    async def _explore(self, search: CoverageSearch, rounds: int, try_other_types: bool) -> None:
        if self._comparer.corpus.is_exhaustive:
            return
        seed = f"{self._seed}/{rounds}"
        await self._compare_on(
            await search.explore(self._comparer.oracle, self._sources, rounds, seed, try_other_types)
        )

    async def _compare_on(self, inputs: list[Input]) -> None:
        await self._comparer.check_new(await self._comparer.oracle.suite(inputs, PATIENT_SECONDS, misses=2))

    def _unreached_readers(self) -> list[int]:
        """Unchanged code that was neither run nor forced, and that reads a variable which the changed code sets."""
        changed_variables = self._original.variables_set_by_wanted() | self._rewrite.variables_set_by_wanted()
        reached = self._rewrite.reached_by(self._inputs_run)
        readers = []
        for number, unit in enumerate(self._rewrite.units):
            if unit.kind not in (UnitKind.STATEMENT, UnitKind.PART):
                continue
            if number in reached or number in self._rewrite.wanted or self._forced.covers(unit):
                continue
            if any((unit.function, name) in changed_variables for name in unit.reads):
                readers.append(number)
        return readers

    def _explain_unreached(self) -> str | None:
        if places := self._unreached_changes():
            sentences = [f"It changes code that no compared input runs: {'; '.join(places)}."]
        elif self._forced.disagreement:
            sentences = ["It affects code that no input reaches."]
        elif readers := self._unreached_readers():
            places = [describe(self._rewrite.units[number]) for number in readers]
            sentences = [f"It changes variables that unreached code reads: {some_of(places, _SHOWN_UNITS)}."]
        else:
            return None
        if self._forced.disagreement:
            sentences.append(self._forced.disagreement)
        if denial := self._comparer.oracle.traits.commonest_denial:
            sentences.append(f"Inputs on which it tries to {denial} have no answer.")
        sentences.append(
            "Give a --call or --tests that get there, or leave that code and what it works on as they are."
        )
        return " ".join(sentences)

    def _unreached_changes(self) -> list[str]:
        """One phrase for each version."""
        phrases = []
        for version, search in (("original", self._original), ("rewrite", self._rewrite)):
            if units := [search.units[number] for number in search.unreached(self._inputs_run)]:
                phrases.append(f"in the {version}, {describe_some(units)}")
        return phrases


def describe_some(unreached: Sequence[CodeUnit]) -> str:
    """An unreached branch stands for the statements within it."""
    branches = [unit for unit in unreached if unit.kind is UnitKind.BRANCH]
    return some_of(list(dict.fromkeys(map(describe, branches or unreached))), _SHOWN_UNITS)


def describe(unit: CodeUnit) -> str:
    return f"{unit.unreached} (line {unit.line})"


def _diff_units(original: Sequence[CodeUnit], rewrite: Sequence[CodeUnit]) -> tuple[set[int], set[int]]:
    """The numbers of the units that only the original has, and of those that only the rewrite has."""
    removed, added = set(), set()
    for function in {unit.function for unit in (*original, *rewrite)}:
        old_numbers, new_numbers = _numbers_to_run(original, function), _numbers_to_run(rewrite, function)
        old_keys = [original[number].key for number in old_numbers]
        new_keys = [rewrite[number].key for number in new_numbers]
        matcher = difflib.SequenceMatcher(None, old_keys, new_keys, autojunk=False)
        for operation, old_start, old_end, new_start, new_end in matcher.get_opcodes():
            if operation != "equal":
                removed.update(old_numbers[old_start:old_end])
                added.update(new_numbers[new_start:new_end])
    return removed, added


def _numbers_to_run(units: Sequence[CodeUnit], function: str) -> list[int]:
    return [number for number, unit in enumerate(units) if unit.kind.must_run and unit.function == function]
