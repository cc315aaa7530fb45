"""Words the evidence for a verdict: what was found, what was checked, and what was not."""

import shlex

from skyd._text.wording import Row, byte_size, count, duration, ratio
from skyd_protocol.phrases import some_of
from skyd_protocol.records import Summary
from skyd_protocol.verdicts import Counterexample, InputOrigin, Judgement, Scaling, Timing, Verdict

_MOST_UNREACHED_SHOWN = 5


def evidence_rows(judgement: Judgement) -> list[Row]:
    """Return the evidence as labelled lines, in the order in which every client shows them."""
    if judgement.command:
        return _workload_rows(judgement)
    rows = []
    if counterexample := judgement.counterexample:
        rows += counterexample_rows(counterexample)
    if judgement.error:
        rows.append(("Reason", judgement.error))
    if judgement.timing and judgement.speedup:
        rows += speed_rows(judgement.verdict, judgement.speedup, judgement.timing)
        rows += _cost_rows(judgement)
        rows += _check_rows(judgement)
    rows += [("Assumed", condition) for condition in judgement.assumptions]
    if judgement.changes:
        rows.append(("Changes", ", ".join(f"{row.target} ({row.verdict})" for row in judgement.changes)))
    if judgement.slight:
        rows.append(("Note", "It saves microseconds at most, for much more code. That pays only in a very busy loop."))
    rows += [("Note", note) for note in judgement.notes]
    return rows


def _workload_rows(judgement: Judgement) -> list[Row]:
    timing, speedup = judgement.timing, judgement.speedup
    assert timing
    assert speedup
    speed, (_, times) = speed_rows(judgement.verdict, speedup, timing)
    rows = [speed, ("A run", times)]
    for row in judgement.changes:
        rows.append(("Change", f"{row.target} saves {duration(row.saved_seconds or 0)}"))
    if judgement.changes:
        checked = f"each function by itself, on {count(judgement.inputs, 'input')} in all"
        checked += "; the whole has the same exit status, output and written files"
        if judgement.passed_tests:
            checked += f", and passes {count(judgement.passed_tests, 'test')} of the project's"
        rows += [("Checked", checked), ("Unchecked", "other inputs: this is testing, not proof")]
    rows += [("Assumed", condition) for condition in judgement.assumptions]
    return rows + [("Note", note) for note in judgement.notes]


def remaining_rows(summary: Summary) -> list[Row]:
    """Return where a workload's time still goes, and why."""
    return [
        (
            "Remains",
            f"{part.share:.0%} in {part.target}: {part.reason}" if part.target else f"{part.share:.0%} {part.reason}",
        )
        for part in summary.remains
    ]


def counterexample_rows(found: Counterexample) -> list[Row]:
    rows = [("Input", found.call), ("Original", found.original), ("Rewrite", found.candidate)]
    if found.origin is InputOrigin.REAL:
        rows.append(("Origin", "a real call"))
    elif found.real_call:
        rows.append(("Origin", f"made up, but the real call {found.real_call} differs too"))
    elif found.assumption:
        flag = f"--assume {shlex.quote(found.assumption)}"
        rows.append(("Origin", f"made up. The real calls agree; if all callers are like them in this, give {flag}"))
    elif found.origin:
        rows.append(("Origin", "made up"))
    return rows


def speed_rows(verdict: Verdict, speedup: float, timing: Timing) -> list[Row]:
    interval = f"95% interval {ratio(timing.low)} to {ratio(timing.high)}, {timing.rounds} rounds"
    times = f"{duration(timing.original_seconds)} before, {duration(timing.candidate_seconds)} after"
    if verdict is not Verdict.SAME:
        saved = timing.original_seconds - timing.candidate_seconds
        times += f", {duration(abs(saved))} {'saved' if saved > 0 else 'lost'}"
    return [("Speed-up", f"{ratio(speedup)} ({interval})"), ("A call", f"{times}, on {timing.workload}")]


def _cost_rows(judgement: Judgement) -> list[Row]:
    """Return what the gain may cost: queries, speed on other sizes, memory, lines of code and imports."""
    rows = []
    if queries := judgement.queries:
        numbers = f"{queries.original:,} before, {queries.candidate:,} after"
        rows.append(("Queries", f"{numbers}, in {count(queries.calls, 'real call')}"))
    if judgement.scaling:
        rows.append(("By size", ", ".join(_describe_scaling(scaling) for scaling in judgement.scaling)))
    if break_even := judgement.break_even:
        side = "larger" if break_even.gains_above else "smaller"
        rows.append(("Break-even", f"at about {break_even.size}: it clearly gains only on {side} inputs"))
    if memory := judgement.memory:
        rows.append(
            ("Memory", f"{byte_size(memory.original)} before, {byte_size(memory.candidate)} after, at the peak")
        )
    rows.append(("Length", f"{count(judgement.original_lines, 'line')} before, {judgement.candidate_lines} after"))
    if judgement.new_imports:
        rows.append(("Imports", f"adds {', '.join(judgement.new_imports)}"))
    return rows


def _describe_scaling(scaling: Scaling) -> str:
    if scaling.unclear:
        change = "no clear change"
    elif scaling.slower:
        change = f"{ratio(1 / scaling.speedup)} slower"
    elif scaling.speedup > 1:
        change = f"{ratio(scaling.speedup)} faster"
    else:
        change = "no gain"
    return f"{change} on {scaling.inputs}"


def _check_rows(judgement: Judgement) -> list[Row]:
    inputs = f"{count(judgement.inputs, 'input')} ({judgement.held_out:,} held out)"
    checked = f"same results, exceptions, arguments, state, files, logs and output on {inputs}"
    if judgement.passed_tests:
        checked += f"; passes {count(judgement.passed_tests, 'test')} of the project's"
    unchecked = "other inputs"
    if judgement.tolerance:
        unchecked += f", float differences under {judgement.tolerance:g}"
    return [
        ("Checked", checked),
        ("Inputs", f"from {', '.join(judgement.origins)}"),
        *_branch_rows(judgement),
        ("Unchecked", f"{unchecked}: this is testing, not proof"),
    ]


def _branch_rows(judgement: Judgement) -> list[Row]:
    counts = []
    unreached_rows = []
    for side, branches in (("original", judgement.original_branches), ("rewrite", judgement.candidate_branches)):
        if not branches:
            continue
        counts.append(f"{branches.reached} of {branches.total} in the {side}")
        if branches.unreached:
            unreached_rows.append(("Unreached", f"in the {side}, {some_of(branches.unreached, _MOST_UNREACHED_SHOWN)}"))
    if not counts:
        return []
    return [("Branches", f"reached {', '.join(counts)}"), *unreached_rows]
