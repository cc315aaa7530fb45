"""Compares the two versions in branches that no input reaches, by making a callee fail or a condition hold.

A handler that is run so counts as run. A forced branch only shows that code which is unchanged still fits what is
around it: it meets values that are not its own, so it cannot vouch for a change.
"""

import builtins
import itertools
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from skyd_daemon.judge.corpus.corpus import Corpus
from skyd_daemon.judge.corpus.coverage import CoverageSearch
from skyd_daemon.judge.corpus.oracle import QUICK_SECONDS, Case
from skyd_daemon.judge.version import CallRequest, CallStatus, CodeUnit, Conditions, Observation, UnitKind
from skyd_daemon.judge.worker_api import Input, Origin
from skyd_daemon.runner.wire import FAULT, FORCE

_INPUTS_FOR_A_DETOUR = 16
_MOST_DETOURS = 16
_LONGEST_RECIPE = 2000
_SELDOM_FAIL = {*vars(builtins), *vars(list), *vars(dict), *vars(set), *vars(str)} - {"open", "print"}


@dataclass(frozen=True)
class Detours:
    """The inputs on which the two agreed while a callee failed, and the conditions under which they did when forced."""

    with_faults: list[Input] = field(default_factory=list)
    forced: list[Conditions] = field(default_factory=list)
    disagreement: str | None = None

    def have_forced(self, unit: CodeUnit) -> bool:
        return any(unit.conditions[: len(each)] == each for each in self.forced)


class _Plan(NamedTuple):
    inputs: list[Input]
    forces: Conditions | None = None


async def take_detours(
    bench: Corpus, explorers: tuple[CoverageSearch, CoverageSearch], compared: Collection[Input]
) -> Detours:
    """A detour counts only where both versions take it."""
    small = [each for each in compared if each.is_plain and len(each.recipe) < _LONGEST_RECIPE]
    plans = {key: plan for each in explorers for key, plan in _plans(each, compared, small)}
    plans = dict(_plans_for_lost_guards(*explorers, small)) | plans
    with_faults: list[Input] = []
    forced: list[Conditions] = []
    for inputs, forces in itertools.islice(plans.values(), _MOST_DETOURS):
        ours = await bench.original.observe([CallRequest(each.recipe, QUICK_SECONDS) for each in inputs])
        theirs = await bench.candidate.observe(
            [CallRequest(each.recipe, 10 * QUICK_SECONDS) for each in inputs[: len(ours)]]
        )
        runs = [run for run in zip(inputs, ours, theirs, strict=False) if run[1].took_detour and run[2].took_detour]
        if found := await _disagreement(bench, runs):
            return Detours(with_faults, forced, found)
        if forces and runs:
            forced.append(forces)
        with_faults += [each for each, old, new in runs if old.answered and new.answered and each.is_under(FAULT)]
    return Detours(with_faults, forced)


async def _disagreement(bench: Corpus, runs: list[tuple[Input, Observation, Observation]]) -> str | None:
    """Where the sandbox cuts a forced branch short, what it starts with is all that can be compared."""
    answered = [(Case(each, old), new) for each, old, new in runs if old.answered and new.answered]
    comparison = await bench.reference.compare([case for case, _ in answered], [new for _, new in answered])
    if comparison.counterexample:
        return str(comparison.counterexample)
    for each, old, new in runs:
        if CallStatus.DENIED in (old.status, new.status) and old.locals != new.locals:
            return f"On {await bench.reference.label(each)}, its variables are not as in the original."
    return None


def _plans(explorer: CoverageSearch, compared: Collection[Input], small: list[Input]) -> Iterator[tuple[str, _Plan]]:
    """For each way into an unreached branch, some of the inputs that come near it."""
    reached = explorer.reached_by(compared)
    for number, unit in enumerate(explorer.units):
        if unit.kind is not UnitKind.BRANCH or number in reached:
            continue
        if unit.opposite is not None and number not in explorer.wanted:
            near = _passing(explorer, {unit.opposite}, small)
            inputs = [each.under(FORCE, [unit.conditions, unit.reads]) for each in near]
            yield str(unit.conditions), _Plan(inputs, unit.conditions)
        yield from _fault_plans(explorer, number, _likely_faults(unit, number in explorer.wanted), small)


def _plans_for_lost_guards(
    original: CoverageSearch, rewrite: CoverageSearch, small: list[Input]
) -> Iterator[tuple[str, _Plan]]:
    """For a `finally` that the rewrite lacks, and for an exception that its handlers no longer name."""
    guards = [unit for unit in rewrite.units if unit.kind is not UnitKind.GUIDE]
    kept = {fault for unit in guards for fault in unit.faults}
    handled = {callee for unit in guards if unit.kind is UnitKind.BRANCH for callee, _ in unit.faults}
    for number, unit in enumerate(original.units):
        if unit.kind is UnitKind.CLEANUP:
            lost = [fault for fault in _likely_faults(unit, must_run=False) if fault not in kept]
            yield from _fault_plans(original, number, lost, small)
        elif unit.kind is UnitKind.BRANCH:
            lost = [fault for fault in unit.faults if fault not in kept and fault[0] in handled]
            yield from _fault_plans(original, number, lost, small)


def _fault_plans(
    explorer: CoverageSearch, guard: int, faults: list[tuple[str, str]], small: list[Input]
) -> Iterator[tuple[str, _Plan]]:
    guarded = set(range(explorer.units[guard].first_guarded, guard))
    for callee, exception in faults:
        near = _passing(explorer, guarded, small)
        inputs = [each.under(FAULT, [callee, exception, always]) for always in (True, False) for each in near]
        yield f"{callee} {exception}", _Plan(inputs)


def _passing(explorer: CoverageSearch, units: set[int], inputs: list[Input]) -> list[Input]:
    near = [each for each in inputs if units & explorer.reached_by([each])] or inputs
    return [Input(each.recipe, Origin.AIMED) for each in near[:: len(near) // _INPUTS_FOR_A_DETOUR + 1]]


def _likely_faults(handler: CodeUnit, must_run: bool) -> list[tuple[str, str]]:
    """A rewrite may well move a `len` out of a `try`."""
    likely = [(callee, exception) for callee, exception in handler.faults if callee not in _SELDOM_FAIL]
    return likely or (handler.faults if must_run else [])
