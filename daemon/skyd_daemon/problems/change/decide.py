"""Turns the outcomes at a change's boundaries into a row for each change, and one verdict. It is pure."""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from skyd_daemon.judge.changed_code import describe_some
from skyd_daemon.judge.decide import AcceptanceRule
from skyd_daemon.problems.change.boundary import Outcome
from skyd_daemon.runner.messages.changes import Change, ChangeKind, ChangeStudy, Use
from skyd_protocol.verdicts import ChangeJudgement, ChangeRow, Judgement, Timing, Verdict

_OBJECTIONS = (Verdict.FAILED, Verdict.DIFFERENT, Verdict.UNVERIFIED)
"""The worst comes first."""
_ADVICE = "Give a --call or --tests that get there."


def target_of(change: Change) -> str:
    return f"{change.file}::{change.name}" if change.name else change.file


def row_for(change: Change, study: ChangeStudy, outcomes: Sequence[Outcome]) -> ChangeRow:
    own = [outcome for outcome in outcomes if change in outcome.plan.changes]
    counted = [outcome for outcome in own if outcome.counts]
    judgement = _worst([outcome.judgement for outcome in counted])
    if judgement is None and (unrun := _why_unrun(change, study, counted)):
        causes = [outcome.judgement.error for outcome in own if outcome not in counted and outcome.judgement.error]
        judgement = Judgement(Verdict.UNVERIFIED, error=" ".join([unrun, *causes[:1]]))
    if judgement is None and (unrun := _why_boundary_is_unrun(counted, outcomes)):
        judgement = Judgement(Verdict.UNVERIFIED, error=unrun)
    judgement = judgement or _speed([outcome for outcome in counted if _has_run(change, outcome)])
    through = tuple(outcome.plan.target for outcome in counted)
    return ChangeRow(target_of(change), judgement.verdict, judgement.speedup, change.line, _reason(judgement), through)


def verdict_of(rows: Sequence[ChangeRow], outcomes: Sequence[Outcome], others: Sequence[Judgement]) -> ChangeJudgement:
    """`others` are the objections that belong to no boundary, such as a failing test or a slower workload."""
    counted = [outcome for outcome in outcomes if outcome.counts]
    of_rows = [Judgement(row.verdict, error=row.reason and f"{row.target}: {row.reason}") for row in rows]
    definite = [outcome.judgement for outcome in counted if outcome.judgement.verdict is not Verdict.UNVERIFIED]
    judgement = _worst([*definite, *others, *of_rows, *(outcome.judgement for outcome in counted)])
    slower = next((other for other in others if other.verdict is Verdict.SLOWER), None)
    judgement = judgement or slower or _speed(counted)
    return ChangeJudgement(
        judgement.verdict,
        judgement.speedup,
        changes=tuple(rows),
        timing=judgement.timing,
        reason=_reason(judgement),
        reproducer=judgement.reproducer,
        counterexample=judgement.counterexample,
    )


class Undecided(NamedTuple):
    """The changes of which other inputs may yet show something."""

    changes: Sequence[Change] = ()
    needs_timing: bool = True


def undecided(changes: Sequence[Change], study: ChangeStudy, outcomes: Sequence[Outcome]) -> Undecided:
    """Those with unrun code come first. Otherwise it is all, if little is gained or few inputs could be made up."""
    counted = [outcome for outcome in outcomes if outcome.counts]
    if any(change.breakage for change in changes) or _worst([outcome.judgement for outcome in counted]):
        return Undecided()
    unrun = [change for change in changes if row_for(change, study, outcomes).verdict is Verdict.UNVERIFIED]
    if unrun or study.named:
        return Undecided(unrun)
    if _speed_at(counted).verdict is not Verdict.FASTER or _may_gain_more(counted):
        return Undecided(changes)
    if any(outcome.takes_objects for outcome in counted):
        return Undecided(changes, needs_timing=False)
    return Undecided()


def _may_gain_more(outcomes: Sequence[Outcome]) -> bool:
    timing = _speed_at(outcomes).timing
    return timing is None or AcceptanceRule().may_gain_more(timing, sum(each.working_calls for each in outcomes))


def _reason(judgement: Judgement) -> str | None:
    return str(judgement.counterexample) if judgement.counterexample else judgement.error


def _worst(judgements: Sequence[Judgement]) -> Judgement | None:
    objections = [judgement for judgement in judgements if judgement.verdict in _OBJECTIONS]
    return min(objections, key=lambda judgement: _OBJECTIONS.index(judgement.verdict), default=None)


def _speed(outcomes: Sequence[Outcome]) -> Judgement:
    """An entry's time holds that of the other boundaries, so it is never added to theirs, and a gain there decides."""
    inner = [outcome for outcome in outcomes if not outcome.plan.is_entry]
    within = _speed_at(inner)
    at_entry = _speed_at([outcome for outcome in outcomes if outcome.plan.is_entry])
    if within.timing is None or (at_entry.verdict is Verdict.FASTER and within.verdict is not Verdict.FASTER):
        return at_entry
    stretched = [outcome for outcome in outcomes if outcome.is_stretched]
    return _speed_at(stretched) if stretched and _may_gain_more(inner) else within


def _speed_at(outcomes: Sequence[Outcome]) -> Judgement:
    """The real calls decide, if they are of a working size. Otherwise any loss does, and failing that any gain."""
    timed = [outcome for outcome in outcomes if outcome.judgement.timing and outcome.judgement.speedup]
    working = [outcome for outcome in timed if outcome.working_calls]
    if len(working) > 1:
        return _in_total(working)
    judgements = [_with_place(outcome) for outcome in working or timed]
    if not judgements:
        return Judgement(Verdict.SAME)
    slowest = min(judgements, key=lambda judgement: (judgement.verdict is not Verdict.SLOWER, judgement.speedup or 1))
    fastest = max(judgements, key=lambda judgement: (judgement.verdict is Verdict.FASTER, judgement.speedup or 1))
    return slowest if slowest.verdict is Verdict.SLOWER else fastest


def _with_place(outcome: Outcome) -> Judgement:
    timing = outcome.judgement.timing
    assert timing
    return replace(
        outcome.judgement, timing=replace(timing, workload=f"{timing.workload}, at {outcome.plan.function.name}")
    )


def _in_total(outcomes: Sequence[Outcome]) -> Judgement:
    """Each end of the interval has every boundary at that end of its own."""
    before = after = least_after = most_after = 0.0
    rounds = []
    for outcome in outcomes:
        timing, speedup = outcome.judgement.timing, outcome.judgement.speedup
        assert timing
        assert speedup
        seconds = outcome.working_calls * timing.original_seconds
        before += seconds
        after += seconds / speedup
        least_after += seconds / timing.high
        most_after += seconds / timing.low
        rounds.append(timing.rounds)
    calls = sum(outcome.working_calls for outcome in outcomes)
    workload = f"the {calls:,} real calls of {len(outcomes)} functions"
    total = Timing(before / most_after, before / least_after, before / calls, after / calls, min(rounds), workload)
    return Judgement(AcceptanceRule().verdict(total), before / after, total)


def _has_run(change: Change, outcome: Outcome) -> bool:
    return change.file in outcome.reads or any(place.function in change.keys for place in outcome.code_runs.reached)


def _why_unrun(change: Change, study: ChangeStudy, outcomes: Sequence[Outcome]) -> str | None:
    if change.kind is ChangeKind.STATEMENTS:
        return "It changes what the module does when it is run, and no call shows that."
    if change.kind is ChangeKind.DATA:
        is_read = any(change.file in outcome.reads for outcome in outcomes)
        is_used = not change.uses or any(_has_used(use, outcome) for use in change.uses for outcome in outcomes)
        return None if is_read and is_used else f"No compared call uses it. {_ADVICE}"
    if change.kind is ChangeKind.VALUE:
        is_used = any(_has_used(use, outcome) for use in change.uses for outcome in outcomes)
        return None if is_used else f"No compared call uses it. {_ADVICE}"
    if not any(_has_run(change, outcome) for outcome in outcomes):
        return f"No compared call runs it. {_ADVICE}"

    reached = {place for outcome in outcomes for place in outcome.code_runs.reached}
    wanted = {place: unit for outcome in outcomes for place, unit in outcome.code_runs.wanted.items()}
    phrases = []
    for is_in_head, version, watched in ((False, "base", study.base), (True, "change", study.head)):
        spans = [span for function in watched if function.key == change.key for span in function.spans]
        units = [
            unit
            for place, unit in wanted.items()
            if (place.function, place.is_in_head) == (change.key, is_in_head)
            and place not in reached
            and any(first <= unit.line <= last for first, last in spans)
        ]
        if units:
            phrases.append(f"in the {version}, {describe_some(units)}")
    return f"No compared call runs all that it changes: {'; '.join(phrases)}. {_ADVICE}" if phrases else None


def _why_boundary_is_unrun(own: Sequence[Outcome], outcomes: Sequence[Outcome]) -> str | None:
    """An unchanged branch may have differed when it was forced, in a caller or in a function that uses a value."""
    reached = {place for outcome in outcomes for place in outcome.code_runs.reached if place.function}
    changed = {change.key for outcome in outcomes for change in outcome.plan.changes if change.key}
    for outcome in own:
        runs = outcome.code_runs
        unrun = runs.wanted.keys() - runs.reached.keys() - reached
        if units := [unit for place, unit in runs.wanted.items() if place in unrun and place.function not in changed]:
            return f"It affects code that no compared call runs: {describe_some(units)}. {_ADVICE}"
    return None


def _has_used(use: Use, outcome: Outcome) -> bool:
    """A name that no unit has is in the function's signature or its decorators, so any call of it will do."""
    units = [unit for place, unit in outcome.code_runs.reached.items() if place.function == use.key]
    if use.name in outcome.code_runs.names.get(use.key, ()):
        return any(use.name in unit.names for unit in units)
    return bool(units)
