"""What the terminal shows of a search: its progress as it runs, and its result."""

import os
from collections.abc import Iterator

import typer

from skyd._connection import Connection
from skyd.cli import terminal, wording
from skyd_protocol import events, methods
from skyd_protocol.methods import RefParams
from skyd_protocol.records import BASELINE_ID, OutcomeKind, Source, Summary
from skyd_protocol.states import State
from skyd_protocol.verdicts import Judgement, Verdict

_COLOURS = {Verdict.FASTER: "green", Verdict.DIFFERENT: "red", Verdict.FAILED: "red"}
_INTERRUPTED = 130


def until_settled(connection: Connection, ref: str | None, after: int = 0) -> Iterator[events.Event]:
    """A search's events up to the one that settles it. One that settled it before a resume does not count."""
    summary = connection.call(methods.SUBSCRIBE, methods.EventsParams(ref=ref, after=after))
    if summary.state.settled and after >= summary.seq:
        return
    for event in connection.events():
        yield event
        if event.seq >= summary.seq and isinstance(event, events.StateChanged) and event.state.settled:
            return


def follow(connection: Connection, summary: Summary, after: int = 0) -> Summary:
    """Show progress until the search settles. Ctrl-C leaves it running, and says so."""
    summaries: dict[str | int, str] = {}
    try:
        with terminal.activity("Searching") as update:
            for event in until_settled(connection, summary.ref, after):
                _tell_event(event, summaries)
                if event.seq > summary.seq:
                    summary = connection.call(methods.OPEN_SEARCH, RefParams(ref=summary.ref))
                    update(wording.progress(summary))
    except KeyboardInterrupt:
        terminal.tell(f"\n{goes_on(summary)}")
        raise typer.Exit(_INTERRUPTED) from None
    return summary


def goes_on(summary: Summary) -> str:
    ref = wording.short_ref(summary)
    return f"The search goes on in the daemon.\n  Watch it:  skyd attach {ref}\n  End it:    skyd stop {ref}"


def _tell_event(event: events.Event, summaries: dict[str | int, str]) -> None:
    match event:
        case events.AttemptStarted(action=action) if action.target_id:
            summaries[event.attempt] = f"from {action.target_id}: "
        case events.CandidateWritten():
            summaries[event.candidate_id] = (summaries.pop(event.attempt, "") + event.summary).rstrip(": ")
        case events.CandidateScored(evaluation=result) if result.judgement:
            detail = result.error or summaries.pop(event.candidate_id, "")
            line = f"  {event.candidate_id}  {wording.verdict(result.judgement):<14} {detail}"
            terminal.tell(line.rstrip(), fg=_COLOURS.get(result.judgement.verdict))
        case events.AttemptEnded(exhausted=False) if event.kind not in (OutcomeKind.EVALUATED, OutcomeKind.PARKED):
            terminal.tell(f"  ----  {event.kind.replace('_', ' '):<14} {event.reason}", dim=True)
        case events.Notice():
            terminal.tell(f"  {event.text}", fg="yellow")


def say_judgement(heading: str, judgement: Judgement, *more: tuple[str, str]) -> None:
    terminal.say(f"{heading}: {wording.verdict(judgement)}", bold=True, fg=_COLOURS.get(judgement.verdict))
    terminal.say_table([(f"  {label}", text) for label, text in (*wording.evidence(judgement), *more)], header=False)


def say_candidate(found: Source, *more: tuple[str, str]) -> None:
    candidate = found.candidate
    if found.diff:
        terminal.say_diff(found.diff)
    else:
        terminal.say((found.source or "").rstrip())
    terminal.say()
    if candidate.judgement:
        say_judgement(candidate.candidate_id, candidate.judgement, *more)
    else:
        terminal.say(
            f"{candidate.candidate_id}: {wording.result(candidate)}"
            + (f" ({candidate.error})" if candidate.error else ""),
            bold=True,
        )


def has_gain(summary: Summary) -> bool:
    return summary.selected is not None and summary.selected.candidate_id != BASELINE_ID


def say_result(connection: Connection, summary: Summary) -> None:
    if has_gain(summary):
        found = connection.call(methods.SOURCE, methods.SourceParams(ref=summary.ref))
        rivals = wording.within_noise(found.candidate, connection.candidates(summary.ref))
        say_candidate(found, *rivals, ("Spent", wording.spent(summary.spend)))
    else:
        terminal.say(
            f"Nothing faster found for {summary.problem.name}{'' if summary.state.settled else ' so far'}.", bold=True
        )
        terminal.say(f"Spent {wording.spent(summary.spend)}.")
    terminal.say()
    terminal.say(f"The search is {summary.state}: {summary.reason.rstrip('.')}.")
    if summary.state in (State.PARKED, State.STOPPED):
        terminal.say(f"To go on:  skyd resume {wording.short_ref(summary)}")
    elif not has_gain(summary) and not summary.spec.models:
        terminal.say("The offline rules know only common patterns; a model (--model) can try other algorithms.")


def say_how_to_accept(summary: Summary, candidate_id: str) -> None:
    terminal.say(f"To write it into {shown_path(summary)}:  skyd accept {wording.short_ref(summary)} {candidate_id}")


def shown_path(summary: Summary) -> str:
    return min(summary.problem.path, os.path.relpath(summary.problem.path), key=len)


def exit_for(summary: Summary) -> None:
    if summary.state in (State.PARKED, State.FAILED):
        raise typer.Exit(1)
