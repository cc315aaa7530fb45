"""Prints a judgement, a candidate, or the result of a search."""

import os

from skyd._text import wording
from skyd._text.evidence import evidence_rows, remaining_rows
from skyd.cli import terminal
from skyd.client import Client
from skyd.reporting import facts
from skyd_protocol.records import Candidate, Source, Summary
from skyd_protocol.states import State, StopReason
from skyd_protocol.verdicts import Judgement, Verdict

VERDICT_COLOURS = {Verdict.FASTER: "green", Verdict.DIFFERENT: "red", Verdict.FAILED: "red"}

_LONGEST_PRINTED_SCRIPT = 8000

Row = tuple[str, str]
"""A label and its text."""


def print_rows(*rows: Row) -> None:
    """Print labelled rows as an indented table. A row without text is left out."""
    terminal.print_table([(f"  {label}", text) for label, text in rows if text], header=False)


def print_judgement(heading: str, judgement: Judgement, *extra_rows: Row) -> None:
    colour = VERDICT_COLOURS.get(judgement.verdict)
    terminal.print_out(f"{heading}: {wording.verdict(judgement)}", bold=True, fg=colour)
    print_rows(*evidence_rows(judgement), *extra_rows)


def print_candidate(texts: Source, summary: Summary, *extra_rows: Row) -> None:
    """Print a candidate's diff, or its source if it has no diff, and then its judgement or score."""
    if texts.diff:
        terminal.print_diff(texts.diff)
    else:
        terminal.print_out((texts.source or "").rstrip())
    terminal.print_out()

    candidate = texts.candidate
    if candidate.judgement:
        doubt_row = ("In doubt", wording.doubt(candidate, summary))
        command = candidate.judgement.command
        heading = f"{command}, with {candidate.candidate_id}" if command else candidate.candidate_id
        print_judgement(heading, candidate.judgement, doubt_row, *extra_rows)
    else:
        _print_score(candidate, summary, *extra_rows)


def print_result(client: Client, summary: Summary) -> None:
    """Print what a search has found, how it stands, and what the user can do next."""
    candidates = client.all_candidates(summary.ref)
    if has_gain(summary):
        _print_winner(client, summary, candidates)
    else:
        _print_no_gain(summary, candidates)
    terminal.print_out()
    terminal.print_out(f"The search is {summary.state}: {summary.reason.rstrip('.')}.")
    _print_next_steps(summary)


def has_gain(summary: Summary) -> bool:
    """Whether the search has a result beyond what it was given: a new candidate, or a starting point that it tuned."""
    selected = summary.selected
    if selected is None:
        return False
    was_tuned = len(selected.trials) > 1
    return was_tuned or not selected.operator.is_starting_point


def display_path(path: str) -> str:
    """The path as it is or relative to the current folder, whichever is shorter."""
    if not path:
        return ""
    return min(path, os.path.relpath(path), key=len)


def _print_score(candidate: Candidate, summary: Summary, *extra_rows: Row) -> None:
    problem = summary.problem
    result = wording.result(candidate, problem)
    if candidate.val_score is not None and not wording.seeks_speed(problem):
        result = f"{problem.metric} {result}"
    terminal.print_out(f"{candidate.candidate_id}: {result}", bold=True)
    print_rows(
        ("Metrics", wording.other_metrics(candidate.metrics, problem.metric)),
        ("Parameters", wording.values(candidate.params)),
        *extra_rows,
    )
    if candidate.error:
        terminal.print_out(candidate.error)


def _print_winner(client: Client, summary: Summary, candidates: list[Candidate]) -> None:
    rows: list[Row] = []
    if not wording.seeks_speed(summary.problem):
        # The scores of the seed and the baseline, for comparison.
        for candidate in candidates:
            if candidate.operator.is_starting_point:
                rows.append((candidate.operator.capitalize(), wording.result(candidate, summary.problem)))
    rows += wording.within_noise(summary, candidates)
    rows += wording.overruled(summary)
    rows += remaining_rows(summary)
    rows += facts.front_rows(summary)
    rows.append(("Spent", wording.spent(summary.spend)))
    print_candidate(client.source(summary.ref), summary, *rows)


def _print_no_gain(summary: Summary, candidates: list[Candidate]) -> None:
    if wording.seeks_speed(summary.problem):
        sought = "faster"
    elif summary.selected:
        sought = "better"
    else:
        sought = "valid"
    so_far = "" if summary.state.settled else " so far"
    terminal.print_out(f"Nothing {sought} found for {summary.problem.name}{so_far}.", bold=True)
    print_rows(*remaining_rows(summary))
    terminal.print_out(f"Spent {wording.spent(summary.spend)}.")

    judgements = [candidate.judgement for candidate in candidates]
    for _, note in (*wording.overruled(summary), *wording.too_quick(judgements)):
        terminal.print_out(note)


def _print_next_steps(summary: Summary) -> None:
    seeks_speed = wording.seeks_speed(summary.problem)
    if not seeks_speed and summary.selected and summary.selected.source:
        name = "program" if summary.problem.is_folder else f"solution{summary.problem.suffix}"
        path = f"{summary.spec.output_dir or summary.folder}/best/{name}"
        terminal.print_out(f"The best program is in {display_path(path)}")

    if summary.state in (State.PARKED, State.STOPPED):
        command = f"skyd resume {wording.short_ref(summary)}"
        if summary.stop_reason is StopReason.COST_LIMIT:
            command += " --cost USD"
        terminal.print_out(f"To go on:  {command}")
    elif seeks_speed and not has_gain(summary) and summary.spec.is_offline:
        terminal.print_out("The offline rules know only common patterns; a model (--model) can try other algorithms.")


def print_reproducer(script: str | None) -> None:
    if script and len(script) > _LONGEST_PRINTED_SCRIPT:
        terminal.print_out(
            f"\nThe script that shows it has {len(script):,} characters. --json gives it as `reproducer`."
        )
    elif script:
        terminal.print_out(f"\nThis script shows it:\n\n{script.rstrip()}")
