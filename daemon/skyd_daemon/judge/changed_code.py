"""Sees to it that a compared input runs each statement and branch that a rewrite changes, adds or removes."""

import difflib
from collections.abc import Awaitable, Callable, Collection, Sequence

from skyd_daemon.judge.corpus.corpus import Corpus
from skyd_daemon.judge.corpus.coverage import CoverageSearch
from skyd_daemon.judge.corpus.oracle import PATIENT_SECONDS, Suite
from skyd_daemon.judge.forced_branches import Detours, take_detours
from skyd_daemon.judge.version import CodeUnit, UnitKind
from skyd_daemon.judge.worker_api import Input, Origin
from skyd_protocol.phrases import some_of
from skyd_protocol.verdicts import Branches

_FIRST_ROUNDS = 4
_FURTHER_ROUNDS = 8
_SHOWN_UNITS = 3


class ChangedCode:
    """`check` compares the two versions on new inputs, which then appear in `compared`."""

    def __init__(
        self,
        bench: Corpus,
        units: Sequence[CodeUnit],
        sources: tuple[str, ...],
        seed: str,
        check: Callable[[Suite], Awaitable[None]],
        compared: Collection[Input],
    ) -> None:
        removed, added = _changed(bench.explorer.units, units)
        self._bench = bench
        self._original = bench.explorer.wanting(removed)
        self._rewrite = CoverageSearch(bench.candidate, units).wanting(added)
        self._rebound = {name for each in (self._original, self._rewrite) for name in each.wanted_bindings}
        self._sources = sources
        self._seed = seed
        self._check = check
        self._compared = compared
        self._with_faults: list[Input] = []

    @property
    def branches(self) -> Branches:
        return self._rewrite.branches(self._ran)

    async def run(self) -> str | None:
        """Returns what could not be run, and what to do about it. Each step costs more than the last."""
        await self._rewrite.survey(list(self._compared))
        await self._explore(self._rewrite, _FIRST_ROUNDS, daring=False)
        for step in (self._survey, self._add_large_inputs, self._explore_further):
            if not self._lacking:
                break
            await step()
        taken = await take_detours(self._bench, (self._original, self._rewrite), self._compared)
        self._with_faults = taken.with_faults
        for explorer in self._lacking:
            await explorer.survey(taken.with_faults, patiently=True)
        if self._dependants(taken):
            await self._add_large_inputs()
            await self._rewrite.survey(self._ran[::-1], patiently=True)
        return self._doubt(taken)

    async def survey_again(self) -> None:
        """For the evidence: later inputs may have reached branches that the rewrite did not change."""
        if self.branches.unreached:
            await self._rewrite.survey(list(self._compared)[::-1])

    @property
    def _ran(self) -> list[Input]:
        return [*self._compared, *self._with_faults]

    @property
    def _lacking(self) -> list[CoverageSearch]:
        return [each for each in (self._original, self._rewrite) if each.unreached(self._ran)]

    async def _survey(self) -> None:
        for explorer in self._lacking:
            await explorer.survey(list(self._compared)[::-1], patiently=True)

    async def _add_large_inputs(self) -> None:
        bench = self._bench
        await bench.workload.calibrate()
        await self._check(await bench.strain())
        batch = await bench.workload.batch(bench.workload.main, 0)
        await self._check_inputs([Input(each, Origin.TIMING) for each in batch.inputs[:3]])
        await self._survey()

    async def _explore_further(self) -> None:
        for explorer in (self._original, self._rewrite):
            if explorer in self._lacking:
                explorer.count_only(self._compared)
                await self._explore(explorer, _FURTHER_ROUNDS, daring=True)
                await self._survey()

    async def _explore(self, explorer: CoverageSearch, rounds: int, daring: bool) -> None:
        if self._bench.finite:
            return
        seed = f"{self._seed}/{rounds}"
        await self._check_inputs(await explorer.explore(self._bench.reference, self._sources, rounds, seed, daring))

    async def _check_inputs(self, inputs: list[Input]) -> None:
        await self._check(await self._bench.reference.suite(inputs, PATIENT_SECONDS, misses=2))

    def _dependants(self, taken: Detours) -> list[str]:
        """Unchanged code that was neither run nor forced, and reads a variable that the rewrite sets otherwise."""
        reached = self._rewrite.reached_by(self._ran)
        return [
            f"{unit.unreached} (line {unit.line})"
            for number, unit in enumerate(self._rewrite.units)
            if unit.kind in (UnitKind.STATEMENT, UnitKind.PART)
            and number not in reached | self._rewrite.wanted
            and self._rebound.intersection(unit.reads)
            and not taken.have_forced(unit)
        ]

    def _doubt(self, taken: Detours) -> str | None:
        if places := self._unreached_places():
            sentences = [f"It changes code that no compared input runs: {'; '.join(places)}."]
        elif taken.disagreement:
            sentences = ["It affects code that no input reaches."]
        elif places := self._dependants(taken):
            sentences = [f"It changes variables that unreached code reads: {some_of(places, _SHOWN_UNITS)}."]
        else:
            return None
        if taken.disagreement:
            sentences.append(taken.disagreement)
        if denied := self._bench.reference.denied.most_common(1):
            sentences.append(f"Inputs on which it tries to {denied[0][0]} have no answer.")
        sentences.append(
            "Give a --call or --tests that get there, or leave that code and what it works on as they are."
        )
        return " ".join(sentences)

    def _unreached_places(self) -> list[str]:
        places = []
        for version, explorer in (("original", self._original), ("rewrite", self._rewrite)):
            if units := [explorer.units[number] for number in explorer.unreached(self._ran)]:
                branches = [each for each in units if each.kind is UnitKind.BRANCH] or units
                lines = [f"{each.unreached} (line {each.line})" for each in branches]
                places.append(f"in the {version}, {some_of(list(dict.fromkeys(lines)), _SHOWN_UNITS)}")
        return places


def _changed(original: Sequence[CodeUnit], rewrite: Sequence[CodeUnit]) -> tuple[set[int], set[int]]:
    """The numbers of the units that only the original has, and of those that only the rewrite has."""
    old, new = (
        {number: unit.key for number, unit in enumerate(units) if unit.kind.must_run} for units in (original, rewrite)
    )
    old_numbers, new_numbers = list(old), list(new)
    removed, added = set(old), set(new)
    matcher = difflib.SequenceMatcher(None, list(old.values()), list(new.values()), autojunk=False)
    for old_start, new_start, length in matcher.get_matching_blocks():
        removed.difference_update(old_numbers[old_start : old_start + length])
        added.difference_update(new_numbers[new_start : new_start + length])
    return removed, added
