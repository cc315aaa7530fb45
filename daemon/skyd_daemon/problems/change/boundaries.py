"""Chooses the functions at which a change is compared, and the tests from which each takes its calls. It is pure."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from skyd_daemon.runner.messages.changes import Change, ChangeKind, Function
from skyd_protocol.specs import Tests

_MOST_CALLERS = 6
"""For one change. The tests still run through any others."""
_MOST_USERS_OF_A_CLASS = 3
_MOST_LIKELY_CALLERS = 2
_USUAL_TESTS = 24
_MOST_TESTS = 60
_SPARE_SECONDS = 1.0
"""A boundary runs its tests several times, so those that add no line get only this long in all."""


class Visit(NamedTuple):
    """A test has reached a watched function or file, by way of a function at which the trees can be compared."""

    tests: Tests
    test: str
    key: str
    lines: frozenset[tuple[bool, int]]
    """Those that it ran, each with whether that was in the head."""
    instructions: frozenset[tuple[bool, int]]
    boundary: Function
    entry: Function
    """The outermost public function on that way."""
    seconds: float


@dataclass
class BoundaryPlan:
    function: Function
    changes: list[Change] = field(default_factory=list)
    """Those that it may lead to."""
    is_required: bool = False
    """Whether it surely leads to one, so that the verdict is `unverified` if it cannot be judged."""
    tests: dict[Tests, list[str]] = field(default_factory=dict)
    """For each way of running tests, the ids of those to take calls from."""
    generator: str | None = None
    """One that a model has written for it."""
    is_entry: bool = False
    is_timed: bool = True

    @property
    def target(self) -> str:
        return f"{self.function.file}::{self.function.name}"

    @property
    def keys(self) -> set[str]:
        return {key for change in self.changes for key in keys_of(change)}


@dataclass(frozen=True)
class Plan:
    boundaries: list[BoundaryPlan]
    left_out: list[str]
    """The names of callers for which there was no room."""


def keys_of(change: Change) -> set[str]:
    return change.keys | ({change.file} if change.kind is ChangeKind.DATA else set())


def choose(changes: Sequence[Change], visits: Sequence[Visit], named: Function | None = None) -> Plan:
    """The function that a user has `named` is always a boundary, and comes first."""
    plans = {named: BoundaryPlan(named, is_required=True)} if named else {}
    left_out: set[Function] = set()
    for change in sorted(changes, key=lambda change: change.itself is None):
        if change.breakage:
            continue
        own_visits = [visit for visit in visits if visit.key in keys_of(change)]
        callers = [change.itself] if change.itself else _callers_of(change, own_visits, known=set(plans))
        visited = {visit.boundary for visit in own_visits}
        for number, function in enumerate(callers):
            if number >= (_MOST_USERS_OF_A_CLASS if change.is_class else _MOST_CALLERS) and function not in plans:
                left_out.add(function)
                continue
            plan = plans.setdefault(function, BoundaryPlan(function))
            if change not in plan.changes:
                plan.changes.append(change)
            plan.is_required |= function in (change.itself, *change.callers) or (
                function.is_public and function in visited
            )
    for plan in plans.values():
        own_visits = [visit for visit in visits if visit.boundary == plan.function]
        plan.tests = _tests_among([visit for visit in own_visits if visit.key in plan.keys], own_visits)
    return Plan(list(plans.values()), sorted(function.name for function in left_out - plans.keys()))


def entry_to(changes: Sequence[Change], visits: Sequence[Visit], judged: set[Function]) -> BoundaryPlan | None:
    """Of the functions by which the tests enter the project, the one that leads to the most of these changes' code.

    It tends to take plain data, such as a parser's text, where a boundary takes objects that are hard to vary or grow.
    """
    keys = {key for change in changes for key in keys_of(change)}
    by_entry: dict[Function, list[Visit]] = {}
    for visit in visits:
        if visit.key in keys:
            by_entry.setdefault(visit.entry, []).append(visit)

    def reach(entry: Function) -> tuple[int, int]:
        return len({place for visit in by_entry[entry] for place in _places_of(visit)}), len(by_entry[entry])

    best = max(by_entry, key=reach, default=None)
    if best is None or best in judged:
        return None
    reached = [change for change in changes if any(visit.key in keys_of(change) for visit in by_entry[best])]
    return BoundaryPlan(best, reached, tests=_tests_among(by_entry[best], by_entry[best]), is_entry=True)


def _places_of(visit: Visit) -> set[object]:
    return {(visit.key, place) for place in visit.lines | visit.instructions}


def _callers_of(change: Change, visits: list[Visit], known: set[Function]) -> list[Function]:
    """Those that the tests show come first, and of those the ones that run the most new lines."""
    public = [visit for visit in visits if visit.boundary.is_public]
    seen = {(visit.key, line) for visit in public for line in visit.lines}
    # A private function is compared only for the sake of lines that no public one runs.
    private = [visit for visit in visits if not seen.issuperset((visit.key, line) for line in visit.lines)]
    lines: dict[Function, set[object]] = {}
    for visit in (*public, *private):
        lines.setdefault(visit.boundary, set()).update((visit.key, line) for line in visit.lines)
    counts = Counter(visit.boundary for visit in visits)

    callers: list[Function] = []
    covered: set[object] = set()
    while lines:
        best = max(lines, key=lambda each: (each.is_public, len(lines[each] - covered), each in known, counts[each]))
        if best.is_public or not lines[best] <= covered:
            callers.append(best)
        covered |= lines.pop(best)
    callers += [function for function in (*change.callers, *change.indirect_callers) if function not in callers]
    return callers or change.likely_callers[:_MOST_LIKELY_CALLERS]


def _tests_among(reaching: list[Visit], calling: list[Visit]) -> dict[Tests, list[str]]:
    """First the tests that run new code, and then an even spread of the others."""
    lines: dict[tuple[Tests, str], set[object]] = {}
    seconds = {(visit.tests, visit.test): visit.seconds for visit in calling}
    for visit in reaching or calling:
        lines.setdefault((visit.tests, visit.test), set()).update(_places_of(visit))
    chosen: list[tuple[Tests, str]] = []
    covered: set[object] = set()
    while lines and len(chosen) < _MOST_TESTS:
        best = max(lines, key=lambda test: (len(lines[test] - covered), -seconds[test]))
        if lines[best] <= covered:
            break
        chosen.append(best)
        covered |= lines.pop(best)
    if len(chosen) < _USUAL_TESTS:
        seconds_left = _SPARE_SECONDS
        for test in list(lines)[:: len(lines) // (_USUAL_TESTS - len(chosen)) + 1]:
            if test[0].command or seconds[test] <= seconds_left:
                chosen.append(test)
                seconds_left -= seconds[test]

    by_run: dict[Tests, list[str]] = {}
    for tests, test_id in chosen:
        by_run.setdefault(tests, []).append(test_id)
    return by_run
