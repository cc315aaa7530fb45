"""What the terminal shows of a candidate, and of a search's result."""

import os

from skyd._text import wording
from skyd.cli import terminal
from skyd.client import Client
from skyd_protocol.records import Source, Summary
from skyd_protocol.states import State
from skyd_protocol.verdicts import Judgement, Verdict

COLOURS = {Verdict.FASTER: "green", Verdict.DIFFERENT: "red", Verdict.FAILED: "red"}

Row = tuple[str, str]


def say_rows(*rows: Row) -> None:
    terminal.say_table([(f"  {label}", text) for label, text in rows if text], header=False)


def say_judgement(heading: str, judgement: Judgement, *more: Row) -> None:
    terminal.say(f"{heading}: {wording.verdict(judgement)}", bold=True, fg=COLOURS.get(judgement.verdict))
    say_rows(*wording.evidence(judgement), *more)


def say_candidate(found: Source, summary: Summary, *more: Row) -> None:
    candidate, problem = found.candidate, summary.problem
    if found.diff:
        terminal.say_diff(found.diff)
    else:
        terminal.say((found.source or "").rstrip())
    terminal.say()
    if candidate.judgement:
        say_judgement(
            candidate.candidate_id, candidate.judgement, ("In doubt", wording.doubt(candidate, summary)), *more
        )
        return
    metric = "" if candidate.val_score is None or wording.is_function(problem) else f"{problem.metric} "
    terminal.say(f"{candidate.candidate_id}: {metric}{wording.result(candidate, problem)}", bold=True)
    metrics = wording.other_metrics(candidate.metrics, problem.metric)
    say_rows(("Metrics", metrics), ("Parameters", wording.values(candidate.params)), *more)
    if candidate.error:
        terminal.say(candidate.error)


def has_gain(summary: Summary) -> bool:
    selected = summary.selected
    return selected is not None and (not selected.operator.is_floor or len(selected.trials) > 1)


def say_result(client: Client, summary: Summary) -> None:
    is_function, so_far = wording.is_function(summary.problem), "" if summary.state.settled else " so far"
    candidates = client.all_candidates(summary.ref)
    if has_gain(summary):
        given = [each for each in candidates if each.operator.is_floor and not is_function]
        rows = [
            *((each.operator.capitalize(), wording.result(each, summary.problem)) for each in given),
            *wording.within_noise(summary, candidates),
            *wording.overruled(summary),
            ("Spent", wording.spent(summary.spend)),
        ]
        say_candidate(client.source(summary.ref), summary, *rows)
    else:
        lack = "faster" if is_function else "better" if summary.selected else "valid"
        terminal.say(f"Nothing {lack} found for {summary.problem.name}{so_far}.", bold=True)
        terminal.say(f"Spent {wording.spent(summary.spend)}.")
        for _, note in (*wording.overruled(summary), *wording.too_quick(each.judgement for each in candidates)):
            terminal.say(note)
    terminal.say()
    terminal.say(f"The search is {summary.state}: {summary.reason.rstrip('.')}.")
    if not is_function and summary.selected and summary.selected.source:
        file = f"{summary.spec.output_dir or summary.folder}/best/solution{summary.problem.suffix}"
        terminal.say(f"The best program is in {shown_path(file)}")
    if summary.state in (State.PARKED, State.STOPPED):
        more = " --cost USD" * summary.reason.startswith("the cost cap")
        terminal.say(f"To go on:  skyd resume {wording.short_ref(summary)}{more}")
    elif is_function and not has_gain(summary) and summary.spec.is_offline:
        terminal.say("The offline rules know only common patterns; a model (--model) can try other algorithms.")


def shown_path(path: str) -> str:
    return path and min(path, os.path.relpath(path), key=len)
