"""Words each tool's result for a model: what was found, and what to do next."""

from collections.abc import Iterable

import msgspec

from skyd._text import changes, evidence, wording
from skyd.client import Client
from skyd.mcp.fitting import Result
from skyd_protocol.profiles import Hotspot, Profile
from skyd_protocol.records import Candidate, Edit, Outcome, Summary
from skyd_protocol.specs import Workload
from skyd_protocol.verdicts import ChangeJudgement, Judgement, Verdict

_MOST_HOTSPOTS = 6
_MOST_CALLERS = 3
_LEAST_SHARE_TO_GO_ON = 0.1
_MOST_CANDIDATES = 4
_LEAST_SHARE = 0.02
_OF_A_CANDIDATE = ("trials", "metrics", "parameters", "params", "source", "prompt", "reply", "artifacts", "created")
_OF_A_SUMMARY = (*_OF_A_CANDIDATE, "spec", "best", "files", "folder", "started", "onDisk", "noise", "explanation")
_AFTER_A_VERDICT = {
    Verdict.SAME: "It is right, but no faster, so claim no gain. Undo it, or try another idea.",
    Verdict.SLOWER: "It is right, but slower. Undo it, or try another idea.",
    Verdict.DIFFERENT: "It changes behaviour. Fix it so that it agrees with the original on that input, and try again.",
    Verdict.FAILED: "It does not run. Fix the error, and try again.",
    Verdict.UNVERIFIED: (
        "It is not known to be right, so claim nothing. Remove what the reason names, or give `call` or `tests` "
        "that reach it, and try again."
    ),
}


def of_profile(profile: Profile, workload: Workload) -> Result:
    spots = [spot for spot in profile.hotspots[:_MOST_HOTSPOTS] if spot.share >= _LEAST_SHARE]
    lines = [f"{workload.name} took {wording.duration(profile.seconds)}."]
    for spot in spots:
        lines += _lines_of(spot, profile)
    lines += [f"{spot.share:.0%} {spot.target}" for spot in profile.top_level if spot.share >= _LEAST_SHARE]
    lines.append(f"{profile.elsewhere:.0%} outside the project")
    next_step = "No function of the project takes much of the time, so there is little to gain by rewriting one."
    if spots:
        next_step = (
            f"Read {spots[0].target}, or its caller if it is called too often, and write a faster version. Have that "
            "judged by `check`, with this command as its `workload`."
        )
    hotspots = [msgspec.to_builtins(spot) | {"calledFrom": _callers_of(spot, profile)} for spot in spots]
    record = {"seconds": profile.seconds, "hotspots": hotspots, "elsewhere": profile.elsewhere}
    return Result.of(record, lines, next_step)


def _lines_of(spot: Hotspot, profile: Profile) -> list[str]:
    calls = f", {wording.count(spot.calls, 'call')}" if spot.calls else ""
    waiting = ", mostly waiting" if spot.waiting > spot.share / 2 else ""
    costly = [f"    {line.share:.0%} line {line.line}: {line.text}" for line in spot.lines]
    callers = [f"    called from {names}"] if (names := _callers_of(spot, profile)) else []
    return [f"{spot.share:.0%} {spot.target}{calls}{waiting}", *costly, *callers]


def _callers_of(spot: Hotspot, profile: Profile) -> str:
    """Those of its costliest stack, the nearest first, each with the share of all that is under it."""
    totals = {each.target: each.total for each in profile.hotspots}
    stack = next((stack.targets for stack in profile.stacks if stack.targets[-1] == spot.target), ())
    file = spot.target.partition("::")[0]
    callers = [target for target in reversed(stack[:-1]) if target in totals][:_MOST_CALLERS]
    names = [f"{target.removeprefix(f'{file}::')} ({totals[target]:.0%} in all)" for target in callers]
    return ", from ".join(names)


def of_rewrite(judgement: Judgement) -> Result:
    lines = [f"Verdict: {wording.verdict(judgement)}.", *_as_lines(evidence.evidence_rows(judgement))]
    gain = (
        "It is verified, and no file has changed. Put it into the file yourself, just as it is, and report this gain."
    )
    if len(judgement.changes) > 1:
        targets = ", ".join(row.target for row in judgement.changes[:_MOST_HOTSPOTS])
        gain = f"Make sure that you meant to change each of {targets}. {gain}"
    return Result.of(judgement, lines, _AFTER_A_VERDICT.get(judgement.verdict, gain), script=judgement.reproducer)


def of_change(result: ChangeJudgement) -> Result:
    lines = [f"Verdict: {changes.headline(result)}.", *_as_lines(changes.evidence(result))]
    lines += [f"{row.target}: {changes.verdict_of(row)}" for row in result.changes]
    lines += _as_lines(changes.other_reasons(result))
    gain = "Keep the change, and report this gain. `profile` again to find the next hot spot."
    next_step = _AFTER_A_VERDICT.get(result.verdict, gain) if result.changes else "Edit the code, and then check."
    return Result.of(result, lines, next_step, ["boundaries"], result.reproducer)


def of_search(client: Client, ref: str) -> Result:
    summary = client.open_search(ref)
    is_waiting = not (summary.driven or summary.state.settled)
    standing = f"It waits for `submit`. Best: {wording.best(summary)}." if is_waiting else wording.standing(summary)
    lines = [f"Ref: {summary.ref}", standing, f"Spent {wording.spent(summary.spend)}."]
    latest = client.candidates(ref, offset=max(1, summary.candidates - _MOST_CANDIDATES))
    lines += [_line_of(candidate, summary) for candidate in latest]
    lines += _as_lines(evidence.remaining_rows(summary))
    if summary.withdrawn:
        lines.append(f"In doubt: {summary.withdrawn}")
    if best := _gain_of(summary):
        lines += client.source(ref, best.candidate_id).diff.splitlines()
    return Result.of(summary, lines, _next_in(summary), _OF_A_SUMMARY)


def _line_of(candidate: Candidate, summary: Summary) -> str:
    detail = wording.gist(candidate.error or candidate.summary)
    return f"{candidate.candidate_id}: {wording.result(candidate, summary.problem)}. {detail}"


def of_submission(outcome: Outcome, summary: Summary) -> Result:
    candidate = outcome.candidate
    record = {"ref": summary.ref, "kind": outcome.kind, "reason": outcome.reason, "candidate": candidate}
    if candidate is None or candidate.judgement is None:
        next_step = _next_in(summary) if summary.driven else "Mend what the reason names, and `submit` again."
        return Result.of(record, [f"It was not judged: {outcome.reason}"], next_step, _OF_A_CANDIDATE)
    judgement = candidate.judgement
    lines = [f"Verdict on {candidate.candidate_id}: {judgement.verdict}. Best so far: {wording.best(summary)}."]
    lines += _as_lines(evidence.evidence_rows(judgement))
    if judgement.verdict is Verdict.FASTER:
        lines += _as_lines(evidence.remaining_rows(summary))
    next_step = _next_in(summary) if judgement.timing else _AFTER_A_VERDICT[judgement.verdict]
    record["verdict"] = judgement.verdict
    return Result.of(record, lines, next_step, _OF_A_CANDIDATE, judgement.reproducer)


def of_accept(edit: Edit, summary: Summary) -> Result:
    paths = [file.path for file in edit.files]
    record = {"path": summary.problem.path, "candidateId": edit.candidate_id, "judgement": edit.judgement}
    lines = [f"Wrote {edit.candidate_id} into {', '.join(paths)}: {wording.verdict(edit.judgement)}."]
    lines += _as_lines(evidence.evidence_rows(edit.judgement))
    return Result.of(
        record, lines, "Report this gain as it is given here. Read those files again before you edit them."
    )


def of_unfinished(ref: str, activity: str, seconds: float) -> Result:
    next_step = f"Call `status` with the ref {ref}, which waits for the result."
    return Result.of(
        {"ref": ref, "state": "running"}, [f"It is still under way after {seconds:.0f} s: {activity}"], next_step
    )


def of_stopped(ref: str) -> Result:
    return Result.of({"ref": ref, "state": "stopped"}, [f"{ref} was stopped."], "It has no result, so claim none.")


def _next_in(summary: Summary) -> str:
    if summary.driven and not summary.state.settled:
        return "The search goes on. Call `status` with its ref, which waits for its end."
    if summary.accepted:
        return f"Nothing: {summary.accepted} is in the files."
    rewritten = {row.target for row in summary.changes}
    large = [part.target for part in summary.remains if part.share >= _LEAST_SHARE_TO_GO_ON]
    targets = [target for target in large if target not in rewritten and not target.endswith("<module>")]
    what = next(filter(None, targets), None) if summary.remains else summary.problem.name
    steps = [f"`submit` your own faster version of {what}"] if what else []
    if (best := _gain_of(summary)) and not summary.withdrawn:
        steps.append(f"`accept`, which writes {best.candidate_id} into the files")
    return f"{', or '.join(steps)}." if steps else "No one function takes much of the time. Try a caller of several."


def _gain_of(summary: Summary) -> Candidate | None:
    return summary.selected if summary.selected and summary.selected.attempt else None


def _as_lines(rows: Iterable[wording.Row]) -> list[str]:
    return [f"{label}: {text}" for label, text in rows]
