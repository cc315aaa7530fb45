"""Words figures, scores, verdicts and a search's standing, so that all clients say them in the same way."""

import re
import shlex
from collections.abc import Iterable, Mapping

from skyd_protocol.records import BASELINE_ID, Candidate, Evaluation, ProblemInfo, Spend, Status, Summary, is_picture
from skyd_protocol.verdicts import Judgement, Verdict

Row = tuple[str, str]
"""A label and its text."""

_TIME_UNITS = ((1.0, "s"), (1e-3, "ms"), (1e-6, "µs"), (1e-9, "ns"))
_SIZE_UNITS = ((1e9, "GB"), (1e6, "MB"), (1e3, "kB"))
_CONTROL_CHARACTER = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
_LONGEST_VALUE = 60
_LONGEST_GIST = 300
_TRIVIAL_CALL_SECONDS = 50e-6


def inert(text: str) -> str:
    """Make text safe to print, by escaping control characters and those that reorder text."""
    return _CONTROL_CHARACTER.sub(lambda match: ascii(match[0])[1:-1], text)


def is_function(problem: ProblemInfo) -> bool:
    return problem.kind == "function"


def is_workload(problem: ProblemInfo) -> bool:
    return problem.kind == "workload"


def seeks_speed(problem: ProblemInfo) -> bool:
    """Whether its candidates have verdicts, and go into the user's files on accept."""
    return is_function(problem) or is_workload(problem)


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def ratio(value: float) -> str:
    """Return a factor such as `1.25×`. The larger it is, the fewer decimals it has."""
    if value >= 20:
        return f"{value:,.0f}×"
    if value >= 2:
        return f"{value:.1f}×"
    return f"{value:.2f}×" if value >= 0.1 else f"{value:.2g}×"


def duration(seconds: float) -> str:
    if not seconds:
        return "0 s"
    if seconds >= 120:
        return f"{seconds / 60:.0f} min"
    for scale, unit in _TIME_UNITS:
        if seconds >= scale:
            return _with_unit(seconds / scale, unit)
    scale, unit = _TIME_UNITS[-1]
    return _with_unit(seconds / scale, unit)


def byte_size(size: int) -> str:
    for scale, unit in _SIZE_UNITS:
        if size >= scale:
            return _with_unit(size / scale, unit)
    return f"{size} B"


def _with_unit(amount: float, unit: str) -> str:
    decimals = 0 if amount >= 10 else 1
    return f"{amount:.{decimals}f} {unit}"


def short_ref(summary: Summary) -> str:
    """Return the run id, which is enough for any command, quoted for a shell."""
    return shlex.quote(summary.ref.partition("/")[0])


def dollars(amount: float | None) -> str:
    if amount is None:
        return "price unknown"
    return f"${amount:.4f}" if amount < 1 else f"${amount:.2f}"


def cost(spend: Spend) -> str:
    if spend.tokens:
        return f"{count(spend.tokens, 'token')}, {dollars(spend.cost_usd)}"
    return "cost unknown" if spend.cost_usd is None else "no tokens"


def spent(spend: Spend) -> str:
    text = f"{count(spend.evaluations, 'evaluation')} in {duration(spend.seconds)}; {cost(spend)}"
    if spend.lost_tokens:
        text += f"; perhaps {spend.lost_tokens:,} more tokens in calls cut short"
    return text


def verdict(judgement: Judgement) -> str:
    """Return the headline, such as `40× faster at size 1,024`."""
    if judgement.command and judgement.timing and judgement.verdict is Verdict.FASTER:
        return f"{duration(judgement.timing.original_seconds)} to {duration(judgement.timing.candidate_seconds)}"
    at_size = f" at {judgement.timing.size}" if judgement.timing and judgement.timing.size else ""
    if judgement.speedup and judgement.verdict is Verdict.FASTER:
        slight = " (a slight gain)" if judgement.slight else ""
        return f"{ratio(judgement.speedup)} faster{at_size}{slight}"
    if judgement.speedup and judgement.verdict is Verdict.SLOWER:
        return f"{ratio(1 / judgement.speedup)} slower{at_size}"
    if judgement.command and judgement.verdict is Verdict.SAME:
        return "no gain"
    return "same speed" if judgement.verdict is Verdict.SAME else judgement.verdict.value


def score(value: float) -> str:
    return f"{value:.8g}"


def values(named: Mapping[str, object]) -> str:
    """Return parameters or metrics as `a = 1, b = 2`."""
    assignments = []
    for name, value in named.items():
        text = f"{value:.6g}" if isinstance(value, float) else str(value)[:_LONGEST_VALUE]
        assignments.append(f"{name} = {'[a picture]' if is_picture(value) else text}")
    return ", ".join(assignments)


def other_metrics(metrics: Mapping[str, object], scored: str) -> str:
    """Return the metrics other than the `scored` one, which is shown separately."""
    return values({name: value for name, value in metrics.items() if name not in (scored, "score")})


def evaluation(result: Evaluation) -> str:
    if result.judgement:
        return verdict(result.judgement)
    return "failed" if result.score is None else score(result.score)


def result(candidate: Candidate, problem: ProblemInfo) -> str:
    """Return a candidate's verdict, or else its score, or else its status."""
    if seeks_speed(problem) and candidate.candidate_id == BASELINE_ID:
        return "the original"
    if candidate.judgement:
        return verdict(candidate.judgement)
    if candidate.val_score is None:
        return "failed" if candidate.status in (Status.BUGGY, Status.FAILING) else candidate.status.value
    if candidate.holdout_score is None:
        return score(candidate.val_score)
    return f"{score(candidate.val_score)} (holdout {score(candidate.holdout_score)})"


def gist(error: str) -> str:
    """Shorten an error to its first and last lines. Around a traceback, those say what failed and how."""
    lines = error.strip().split("\n")
    text = lines[0] if len(lines) == 1 else f"{lines[0]} {lines[-1]}"
    return text[:_LONGEST_GIST]


def agent(summary: Summary) -> str:
    if command := summary.spec.command:
        return command.name if command.known else f"the command {command.name}"
    return ", ".join(model.name for model in summary.spec.models) or "the offline agent"


def best(summary: Summary) -> str:
    """Return the selected candidate and its result."""
    selected = summary.selected
    if seeks_speed(summary.problem) and (not selected or selected.candidate_id == BASELINE_ID):
        return "nothing faster"
    if not selected:
        return "nothing valid"
    text = f"{selected.candidate_id}, {result(selected, summary.problem)}"
    if doubt(selected, summary):
        text += " (in doubt)"
    return text


def doubt(candidate: Candidate, summary: Summary) -> str:
    """Say why a candidate's verdict may no longer hold, or return "" if it holds.

    It may not if code that the candidate uses has changed, or a call has been added, since it was judged.
    """
    if candidate.val_score is None:
        return ""
    if summary.withdrawn and candidate.attempt:
        return summary.withdrawn
    if not candidate.judgement:
        return ""
    unjudged_calls = summary.added_calls[candidate.judgement.added_calls :]
    if not unjudged_calls:
        return ""
    return f"{candidate.candidate_id} has not yet been judged on {', '.join(unjudged_calls)}"


def within_noise(summary: Summary, candidates: list[Candidate]) -> list[Row]:
    """Return a note if some candidate has a better score than the leader, but only by less than the noise."""
    scored = [candidate for candidate in candidates if candidate.val_score is not None]
    if not summary.best or not scored:
        return []
    pick = max if summary.problem.higher_is_better else min
    top = pick(scored, key=lambda candidate: candidate.val_score or 0)
    if top.val_score == summary.best.val_score:
        return []
    return [("Note", f"{top.candidate_id} measured {result(top, summary.problem)}, but its lead is within the noise.")]


def overruled(summary: Summary) -> list[Row]:
    """Return a note if the selected candidate is not the one with the best score."""
    leader, selected = summary.best, summary.selected
    if not leader or not selected or leader.candidate_id == selected.candidate_id:
        return []
    leaders_result = result(leader, summary.problem)
    if is_function(summary.problem):
        return [("Note", f"{leader.candidate_id} is about as fast, at {leaders_result}, but changes more.")]
    return [("Note", f"{leader.candidate_id} scored {leaders_result}, but ranks lower over both splits.")]


def too_quick(judgements: Iterable[Judgement | None]) -> list[Row]:
    """Return a note if the function was timed on calls that gave it almost nothing to do."""
    timings = [judgement.timing for judgement in judgements if judgement and judgement.timing]
    if not timings or timings[0].original_seconds > _TRIVIAL_CALL_SECONDS:
        return []
    took = duration(timings[0].original_seconds)
    return [("Note", f"The timed calls took only {took} each. If yours are slower, give one with --call.")]


def staleness(reason: str | None) -> str:
    return f"Stale: {reason}." if reason else "No longer stale: the function is back as it was."


def steering(texts: Iterable[str | None], calls: Iterable[str]) -> str:
    """List the words and the calls with which a search was steered."""
    parts = [f'"{text}"' for text in texts if text]
    parts += [f"also judge on {call}" for call in calls]
    return "; ".join(parts)


def steered(before: Summary, after: Summary, with_calls: bool = False) -> list[str]:
    """Say in sentences what effect steering has had."""
    sentences = []
    if after.steering != before.steering:
        if after.spec.is_offline:
            sentences.append(
                "It is recorded, but the offline agent cannot read: only a model can be steered with words."
            )
        elif after.state.settled:
            sentences.append("Every later prompt carries that once the search is resumed.")
        else:
            sentences.append("Every later prompt carries that.")
    if with_calls:
        earlier = "" if best(before) == best(after) else f" (before: {best(before)})"
        sentences.append(f"Best, with the added input: {best(after)}{earlier}.")
    return sentences


def regret(accepted: str, function: str, error: str) -> str:
    """Warn that a candidate which is already in the user's file has proved to be wrong."""
    return f"{accepted}, which was accepted into {function}, is wrong on an added call. Undo it. {error}"


def standing(summary: Summary) -> str:
    return f"{summary.ref} is {summary.state}: {summary.reason.rstrip('.')}. Best: {best(summary)}."


def progress(summary: Summary) -> str:
    return f"Attempt {summary.spend.attempts} · best: {best(summary)} · {cost(summary.spend)}"
