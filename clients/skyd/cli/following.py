"""Follows a running search in the terminal, to its result."""

import contextlib
from collections.abc import Iterator

import typer

from skyd import _wording as wording
from skyd.cli import accepting, reports, terminal
from skyd.client import Client
from skyd_protocol import events
from skyd_protocol.records import OutcomeKind, Summary
from skyd_protocol.states import State

_INTERRUPTED = 130
_UNREMARKABLE = (OutcomeKind.EVALUATED, OutcomeKind.TUNED, OutcomeKind.PARKED)


@contextlib.contextmanager
def preparing(doing: str) -> Iterator[None]:
    try:
        with terminal.activity(doing):
            yield
    except KeyboardInterrupt:
        terminal.tell("\nInterrupted before any search had started.")
        raise typer.Exit(_INTERRUPTED) from None


def announce(summary: Summary) -> None:
    models = f" with {wording.agent(summary)}" if summary.spec.models else ""
    terminal.tell(f"Evolving {summary.problem.name}{models}: {summary.ref}", bold=True)


def set_going(client: Client, summary: Summary, offline: str) -> Summary:
    """`offline` says who writes the candidates if no model does."""
    summary = client.finish(summary.ref, wait=False)
    announce(summary)
    if not summary.spec.models:
        terminal.tell(f"No model is set, so {offline}. To use one, pass --model or set SKYD_MODEL.")
    return summary


def see_through(
    client: Client, summary: Summary, *, detach: bool, as_json: bool, accept: bool = False, after: int = 0
) -> None:
    """Follow a running search to its end, show the result, and offer it if it is a function."""
    if not detach:
        summary = _follow(client, summary, after)
    offered = wording.is_function(summary.problem) and reports.has_gain(summary)
    best = summary.selected.candidate_id if summary.selected and offered else None
    if as_json:
        if accept and best:
            accepting.write(client, summary, best)
        terminal.emit(summary)
    elif detach:
        terminal.say(summary.ref)
        terminal.tell(_goes_on(summary))
    else:
        terminal.tell("")
        reports.say_result(client, summary)
        if best:
            accepting.offer(client, summary, best, agreed=accept)
    if summary.state in (State.PARKED, State.FAILED):
        raise typer.Exit(1)


def _follow(client: Client, summary: Summary, after: int) -> Summary:
    """Ctrl-C leaves the search running, and says so."""
    summaries: dict[str | int, str] = {}
    try:
        with terminal.activity("Searching") as update:
            for event in client.events(summary.ref, after):
                if event.seq > summary.seq:
                    summary = client.open_search(summary.ref)
                    update(wording.progress(summary))
                _tell(event, summary, summaries)
    except KeyboardInterrupt:
        terminal.tell(f"\n{_goes_on(summary)}")
        raise typer.Exit(_INTERRUPTED) from None
    return summary


def _goes_on(summary: Summary) -> str:
    ref = wording.short_ref(summary)
    return f"The search goes on in the daemon.\n  Watch it:  skyd attach {ref}\n  End it:    skyd stop {ref}"


def _tell(event: events.Event, summary: Summary, summaries: dict[str | int, str]) -> None:
    match event:
        case events.AttemptStarted(action=action) if action.target_id and action.operator != "tune":
            summaries[event.attempt] = f"from {action.target_id}: "
        case events.CandidateWritten():
            told = summaries.pop(event.attempt, "") + event.summary
            summaries[event.candidate_id] = told.rstrip(": ") if event.attempt else "as given"
        case events.CandidateScored(evaluation=result) if result.judgement or not wording.is_function(summary.problem):
            _tell_score(event, summaries.pop(event.candidate_id, ""), summary)
        case events.CandidateTuned():
            _tell_score(event, f"tuned: {wording.values(event.params)}", summary)
        case events.HoldoutScored():
            figure = "failed" if event.score is None else wording.score(event.score)
            terminal.tell(f"  {event.candidate_id}  {figure:<14} on the holdout split")
        case events.AttemptEnded(exhausted=False) if event.kind not in _UNREMARKABLE:
            terminal.tell(f"  ----  {event.kind.replace('_', ' '):<14} {event.reason}", dim=True)
        case events.StaleChanged():
            terminal.tell(f"  {wording.staleness(event.reason)}", fg="yellow")
        case events.Notice():
            terminal.tell(f"  {event.text}", fg="yellow")


def _tell_score(event: events.CandidateScored | events.CandidateTuned, detail: str, summary: Summary) -> None:
    result = event.evaluation
    leads = summary.best and (summary.best.candidate_id, summary.best.val_score) == (event.candidate_id, result.score)
    colour = "red" if result.error else "green" if leads else None
    line = f"  {event.candidate_id}  {wording.evaluation(result):<14} {wording.gist(result.error or detail)}"
    terminal.tell(line.rstrip(), fg=reports.COLOURS.get(result.judgement.verdict) if result.judgement else colour)
