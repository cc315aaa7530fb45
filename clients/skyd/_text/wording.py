"""Figures, scores and verdicts in words that are safe to print."""

import re
import shlex
from collections.abc import Iterable, Mapping

from skyd_protocol.phrases import some_of
from skyd_protocol.records import BASELINE_ID, Candidate, Evaluation, ProblemInfo, Spend, Status, Summary
from skyd_protocol.verdicts import Judgement, Scaling, Verdict

_UNITS = ((1.0, "s"), (1e-3, "ms"), (1e-6, "µs"), (1e-9, "ns"))
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def inert(text: str) -> str:
    """Control characters, and those that reorder text, written out as escapes."""
    return _CONTROLS.sub(lambda match: ascii(match[0])[1:-1], text)


def is_function(problem: ProblemInfo) -> bool:
    return problem.kind == "function"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def ratio(value: float) -> str:
    return f"{value:,.{0 if value >= 20 else 1 if value >= 2 else 2}f}×"


def duration(seconds: float) -> str:
    if seconds >= 120:
        return f"{seconds / 60:.0f} min"
    scale, unit = next((each for each in _UNITS if seconds >= each[0]), _UNITS[-1])
    return f"{seconds / scale:.{0 if seconds / scale >= 10 else 1}f} {unit}" if seconds else "0 s"


def short_ref(summary: Summary) -> str:
    """The run id, which is enough for any command, ready to paste into a shell."""
    return shlex.quote(summary.ref.partition("/")[0])


def dollars(amount: float | None) -> str:
    return "price unknown" if amount is None else f"${amount:.{4 if amount < 1 else 2}f}"


def cost(spend: Spend) -> str:
    if not spend.tokens and spend.cost_usd is None:
        return "cost unknown"
    return f"{count(spend.tokens, 'token')}, {dollars(spend.cost_usd)}" if spend.tokens else "no tokens"


def spent(spend: Spend) -> str:
    return f"{count(spend.evaluations, 'evaluation')} in {duration(spend.seconds)}; {cost(spend)}" + (
        f"; perhaps {spend.lost_tokens:,} more tokens in calls cut short" if spend.lost_tokens else ""
    )


def verdict(judgement: Judgement) -> str:
    if judgement.speedup and judgement.verdict is Verdict.FASTER:
        return f"{ratio(judgement.speedup)} faster"
    if judgement.speedup and judgement.verdict is Verdict.SLOWER:
        return f"{ratio(1 / judgement.speedup)} slower"
    return "same speed" if judgement.verdict is Verdict.SAME else judgement.verdict.value


def score(value: float) -> str:
    return f"{value:.8g}"


def values(named: Mapping[str, object]) -> str:
    shown = {name: f"{each:.6g}" if isinstance(each, float) else str(each)[:60] for name, each in named.items()}
    return ", ".join(f"{name} = {each}" for name, each in shown.items())


def other_metrics(metrics: Mapping[str, object], scored: str) -> str:
    """All but the score, which is shown apart."""
    return values({name: each for name, each in metrics.items() if name not in (scored, "score")})


def evaluation(result: Evaluation) -> str:
    if result.judgement:
        return verdict(result.judgement)
    return "failed" if result.score is None else score(result.score)


def result(candidate: Candidate, problem: ProblemInfo) -> str:
    if is_function(problem) and candidate.candidate_id == BASELINE_ID:
        return "the original"
    if candidate.judgement:
        return verdict(candidate.judgement)
    if candidate.val_score is None:
        return "failed" if candidate.status in (Status.BUGGY, Status.FAILING) else candidate.status.value
    held = "" if candidate.holdout_score is None else f" (holdout {score(candidate.holdout_score)})"
    return score(candidate.val_score) + held


def gist(error: str) -> str:
    """The first and last lines, which around a traceback say who failed, and how."""
    lines = error.strip().split("\n")
    return " ".join([lines[0], *lines[1:][-1:]])[:300]


def agent(summary: Summary) -> str:
    if command := summary.spec.command:
        return f"the command {command.name}"
    return ", ".join(each.name for each in summary.spec.models) or "the offline agent"


def best(summary: Summary) -> str:
    leader = summary.selected
    if is_function(summary.problem) and not (leader and leader.candidate_id != BASELINE_ID):
        return "nothing faster"
    if not leader:
        return "nothing valid"
    return f"{leader.candidate_id}, {result(leader, summary.problem)}{' (in doubt)' * bool(doubt(leader, summary))}"


def doubt(candidate: Candidate, summary: Summary) -> str:
    """That its verdict is older than an added call, or than a change in the code that it uses, if it is."""
    if summary.withdrawn and candidate.attempt and candidate.val_score is not None:
        return summary.withdrawn
    judgement = candidate.judgement if candidate.val_score is not None else None
    unmet = summary.added_calls[judgement.added_calls :] if judgement else ()
    return f"{candidate.candidate_id} has not yet been judged on {', '.join(unmet)}" if unmet else ""


def within_noise(summary: Summary, candidates: list[Candidate]) -> list[tuple[str, str]]:
    """Why a candidate with a better figure does not lead, if there is one."""
    sign = 1 if summary.problem.higher_is_better else -1
    scored = (each for each in candidates if each.val_score is not None)
    top = max(scored, key=lambda each: sign * (each.val_score or 0), default=None)
    if not (summary.best and top) or top.val_score == summary.best.val_score:
        return []
    return [("Note", f"{top.candidate_id} measured {result(top, summary.problem)}, but its lead is within the noise.")]


def overruled(summary: Summary) -> list[tuple[str, str]]:
    """Why the candidate that ships is not the leader, if it is not."""
    leader, selected = summary.best, summary.selected
    if not (leader and selected) or leader.candidate_id == selected.candidate_id:
        return []
    if is_function(summary.problem):
        return [
            ("Note", f"{leader.candidate_id} is about as fast, at {result(leader, summary.problem)}, but changes more.")
        ]
    return [
        ("Note", f"{leader.candidate_id} scored {result(leader, summary.problem)}, but ranks lower over both splits.")
    ]


def too_quick(judgements: Iterable[Judgement | None]) -> list[tuple[str, str]]:
    """That a function was timed on calls which gave it next to nothing to do, if it was."""
    timings = [each.timing for each in judgements if each and each.timing]
    if not timings or timings[0].original_seconds > 50e-6:
        return []
    took = duration(timings[0].original_seconds)
    return [("Note", f"The timed calls took only {took} each. If yours are slower, give one with --call.")]


def staleness(reason: str | None) -> str:
    return f"Stale: {reason}." if reason else "No longer stale: the function is back as it was."


def steering(texts: Iterable[str], calls: Iterable[str]) -> str:
    return "; ".join([*(f'"{each}"' for each in texts), *(f"also judge on {each}" for each in calls)])


def steered(before: Summary, after: Summary, with_calls: bool = False) -> list[str]:
    """What has come of steering."""
    said = []
    if after.steering != before.steering:
        once = " once the search is resumed" if after.state.settled else ""
        unread = "It is recorded, but the offline agent cannot read: only a model can be steered with words."
        said.append(unread if after.spec.is_offline else f"Every later prompt carries that{once}.")
    if with_calls:
        was = "" if best(before) == best(after) else f" (before: {best(before)})"
        said.append(f"Best, with the added input: {best(after)}{was}.")
    return said


def regret(accepted: str, function: str, error: str) -> str:
    return f"{accepted}, which was accepted into {function}, is wrong on an added call. Undo it. {error}"


def standing(summary: Summary) -> str:
    return f"{summary.ref} is {summary.state}: {summary.reason.rstrip('.')}. Best: {best(summary)}."


def progress(summary: Summary) -> str:
    return f"Attempt {summary.spend.attempts} · best: {best(summary)} · {cost(summary.spend)}"


def evidence(judgement: Judgement) -> list[tuple[str, str]]:
    """What was found, what was checked and what was not, as labelled lines."""
    rows = []
    if found := judgement.counterexample:
        rows += [("Input", found.call), ("Original", found.original), ("Rewrite", found.candidate)]
    if judgement.error:
        rows.append(("Reason", judgement.error))
    if (timing := judgement.timing) and judgement.speedup:
        saved = timing.original_seconds - timing.candidate_seconds
        change = (
            "" if judgement.verdict is Verdict.SAME else f", {duration(abs(saved))} {'saved' if saved > 0 else 'lost'}"
        )
        interval = f"95% interval {ratio(timing.low)} to {ratio(timing.high)}, {timing.rounds} rounds"
        times = f"{duration(timing.original_seconds)} before, {duration(timing.candidate_seconds)} after"
        inputs = f"{count(judgement.inputs, 'input')} ({judgement.held_out:,} held out)"
        tolerance = f", float differences under {judgement.tolerance:g}" * bool(judgement.tolerance)
        tests = f"; passes {count(judgement.passed_tests, 'test')} of the project's" * bool(judgement.passed_tests)
        rows += [
            ("Speed-up", f"{ratio(judgement.speedup)} ({interval})"),
            ("A call", f"{times}{change}, on {timing.workload}"),
            *_costs(judgement),
            ("Checked", f"same results, exceptions, arguments, state, files, logs and output on {inputs}{tests}"),
            ("Inputs", f"from {', '.join(judgement.origins)}"),
            *_branches(judgement),
            ("Unchecked", f"other inputs{tolerance}: this is testing, not proof"),
        ]
    return rows + [("Note", note) for note in judgement.notes]


def _costs(judgement: Judgement) -> list[tuple[str, str]]:
    memory = judgement.memory
    rows = [
        ("By size", ", ".join(map(_scaling, judgement.scaling))),
        (
            "Memory",
            f"{_bytes(memory.original)} before, {_bytes(memory.candidate)} after, at the peak" if memory else "",
        ),
        ("Length", f"{count(judgement.original_lines, 'line')} before, {judgement.candidate_lines} after"),
        ("Imports", ", ".join(judgement.new_imports) and f"adds {', '.join(judgement.new_imports)}"),
    ]
    return [(label, text) for label, text in rows if text]


def _scaling(at: Scaling) -> str:
    change = f"{ratio(1 / at.speedup)} slower" if at.slower else ratio(at.speedup) if at.speedup > 1 else "no gain"
    return f"{change} on {at.inputs}"


def _branches(judgement: Judgement) -> list[tuple[str, str]]:
    both = (("original", judgement.original_branches), ("rewrite", judgement.candidate_branches))
    sides = [(side, each) for side, each in both if each]
    counts = ", ".join(f"{each.reached} of {each.total} in the {side}" for side, each in sides)
    rows = [("Branches", f"reached {counts}")] if sides else []
    for side, each in sides:
        rows += [("Unreached", f"in the {side}, {some_of(each.unreached, 5)}")] * bool(each.unreached)
    return rows


def _bytes(size: int) -> str:
    scale, unit = next((each for each in ((1e9, "GB"), (1e6, "MB"), (1e3, "kB")) if size >= each[0]), (1, "B"))
    return f"{size / scale:.{1 if scale > 1 and size < 10 * scale else 0}f} {unit}"
