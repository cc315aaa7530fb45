"""Compares the two versions in branches that no input reaches, by forcing a call to take them.

There are two ways to force one, and they prove different things:

- A *fault* makes a function that the code calls raise an exception. That could really happen, so a handler that is
  entered this way counts as run.
- A *forced condition* makes an `if` go the other way. The branch then meets values that were not meant for it, so this
  cannot vouch for a change in the branch. It only shows that an unchanged branch still fits the code around it.
"""

import builtins
import itertools
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from skyd_daemon.judge.comparer import Comparer
from skyd_daemon.judge.corpus.coverage import CoverageSearch
from skyd_daemon.judge.corpus.oracle import QUICK_SECONDS, Case, Oracle
from skyd_daemon.judge.pair import VersionPair
from skyd_daemon.judge.worker_api import Input, Origin
from skyd_daemon.runner.messages.calls import CallRequest, CallStatus, Observation
from skyd_daemon.runner.messages.units import CodeUnit, Conditions, UnitKind
from skyd_daemon.runner.wire import FAULT, FORCE

_INPUTS_FOR_A_PLAN = 16
_MOST_PLANS = 16
_THINNING_OF_COSTLY_INPUTS = 4
_LONGEST_RECIPE = 2000
_SELDOM_FAIL = {*vars(builtins), *vars(list), *vars(dict), *vars(set), *vars(str)} - {"open", "print"}

Fault = tuple[str, str]
"""The name of a function that the code calls, and the exception that it is to raise."""


@dataclass
class ForcedRuns:
    """What forcing showed."""

    inputs_with_faults: list[Input] = field(default_factory=list)
    """The inputs on which the two versions agreed while a fault was raised."""
    conditions: list[Conditions] = field(default_factory=list)
    """The forced conditions under which they agreed."""
    disagreement: str | None = None
    disputed: Conditions | None = None
    """The forced conditions under which they disagreed, unless that was under a fault."""

    def covers(self, unit: CodeUnit) -> bool:
        """Whether the unit lies in a branch that was forced."""
        return any(unit.conditions[: len(forced)] == forced for forced in self.conditions)


class _Plan(NamedTuple):
    """One way into a branch, tried on several inputs. Two plans with the same key do the same thing."""

    key: str
    inputs: list[Input]
    conditions: Conditions | None = None


class _Run(NamedTuple):
    input: Input
    expected: Observation
    seen: Observation

    @property
    def both_answered(self) -> bool:
        return self.expected.answered and self.seen.answered


async def force_branches(comparer: Comparer, original: CoverageSearch, rewrite: CoverageSearch) -> ForcedRuns:
    """Force each branch that the compared inputs do not reach, up to the first disagreement."""
    compared = list(comparer.evidence.compared)
    small_inputs = [given for given in compared if given.is_plain and len(given.recipe) < _LONGEST_RECIPE]
    all_plans = itertools.chain(
        _plans_for_lost_handlers(original, rewrite, small_inputs),
        _plans_for_unreached_branches(original, compared, small_inputs),
        _plans_for_unreached_branches(rewrite, compared, small_inputs),
    )
    plans = list({plan.key: plan for plan in all_plans}.values())

    result = ForcedRuns()
    for plan in plans[:_MOST_PLANS]:
        step = _THINNING_OF_COSTLY_INPUTS if comparer.oracle.space.has_costly_calls else 1
        runs = await _run_both(comparer.pair, plan.inputs[::step])
        result.disagreement = await _find_disagreement(comparer.oracle, runs)
        if result.disagreement:
            result.disputed = plan.conditions
            break
        if plan.conditions and runs:
            result.conditions.append(plan.conditions)
        result.inputs_with_faults += [run.input for run in runs if run.both_answered and run.input.is_under(FAULT)]
    return result


async def _run_both(pair: VersionPair, inputs: list[Input]) -> list[_Run]:
    """The runs in which both versions did meet the fault or the forced condition. The others show nothing."""
    all_expected = await pair.original.observe([CallRequest(given.recipe, QUICK_SECONDS) for given in inputs])
    inputs = inputs[: len(all_expected)]
    all_seen = await pair.rewrite.observe([CallRequest(given.recipe, 10 * QUICK_SECONDS) for given in inputs])
    runs = map(_Run, inputs, all_expected, all_seen)
    return [run for run in runs if run.expected.was_forced and run.seen.was_forced]


async def _find_disagreement(oracle: Oracle, runs: list[_Run]) -> str | None:
    answered = [run for run in runs if run.both_answered]
    cases = [Case(run.input, run.expected) for run in answered]
    comparison = await oracle.compare(cases, [run.seen for run in answered])
    if comparison.counterexample:
        return str(comparison.counterexample)
    # Where the sandbox cuts a forced branch short, the variables that it starts with are all that can be compared.
    for run in runs:
        was_denied = CallStatus.DENIED in (run.expected.status, run.seen.status)
        if was_denied and run.expected.locals != run.seen.locals:
            return f"On {await oracle.label(run.input)}, its variables are not as in the original."
    return None


def _plans_for_unreached_branches(
    search: CoverageSearch, compared: list[Input], small_inputs: list[Input]
) -> Iterator[_Plan]:
    reached = search.reached_by(compared)
    for number, unit in enumerate(search.units):
        if unit.kind is not UnitKind.BRANCH or number in reached:
            continue
        is_changed = number in search.wanted
        if unit.opposite is not None and not is_changed:
            nearby = _inputs_reaching(search, {unit.opposite}, small_inputs)
            inputs = [given.under(FORCE, [unit.conditions, unit.reads]) for given in nearby]
            yield _Plan(str(unit.conditions), inputs, unit.conditions)
        faults = _likely_faults(unit)
        if is_changed and not faults:
            faults = unit.faults  # a changed handler must be run somehow
        yield from _plans_for_faults(search, number, faults, small_inputs)


def _plans_for_lost_handlers(
    original: CoverageSearch, rewrite: CoverageSearch, small_inputs: list[Input]
) -> Iterator[_Plan]:
    """Plans for a `finally` that the rewrite lacks, and for an exception that its handlers no longer name."""
    rewrite_units = [unit for unit in rewrite.units if unit.kind is not UnitKind.GUIDE]
    kept_faults = {fault for unit in rewrite_units for fault in unit.faults}
    guarded_callees = {callee for unit in rewrite_units if unit.kind is UnitKind.BRANCH for callee, _ in unit.faults}
    for number, unit in enumerate(original.units):
        if unit.kind is UnitKind.CLEANUP:
            faults = _likely_faults(unit)
        elif unit.kind is UnitKind.BRANCH:
            faults = [(callee, exception) for callee, exception in unit.faults if callee in guarded_callees]
        else:
            continue
        lost_faults = [fault for fault in faults if fault not in kept_faults]
        yield from _plans_for_faults(original, number, lost_faults, small_inputs)


def _plans_for_faults(
    search: CoverageSearch, handler: int, faults: list[Fault], small_inputs: list[Input]
) -> Iterator[_Plan]:
    guarded_units = set(range(search.units[handler].first_guarded, handler))
    for callee, exception in faults:
        nearby = _inputs_reaching(search, guarded_units, small_inputs)
        failing_always = [given.under(FAULT, [callee, exception, True]) for given in nearby]
        failing_once = [given.under(FAULT, [callee, exception, False]) for given in nearby]
        yield _Plan(f"{callee} {exception}", failing_always + failing_once)


def _inputs_reaching(search: CoverageSearch, units: set[int], inputs: list[Input]) -> list[Input]:
    """A sample of the inputs that reach any of these units, or else of them all."""
    reaching = [given for given in inputs if units & search.reached_by([given])] or inputs
    step = len(reaching) // _INPUTS_FOR_A_PLAN + 1
    return [Input(given.recipe, Origin.AIMED) for given in reaching[::step]]


def _likely_faults(handler: CodeUnit) -> list[Fault]:
    """Built-in functions are left out, because a right rewrite may well move a `len` out of a `try`."""
    return [(callee, exception) for callee, exception in handler.faults if callee not in _SELDOM_FAIL]
