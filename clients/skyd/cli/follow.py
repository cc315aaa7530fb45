"""Follows a running search in the terminal: a line for each event, and then the result."""

import contextlib
import itertools
import time
from collections.abc import Callable, Iterator
from typing import Any

import typer

from skyd._text import wording
from skyd._text.event_lines import Line, Narrator, Tone
from skyd.cli import accept, reports, terminal
from skyd.client import Client
from skyd_protocol import events
from skyd_protocol.records import Summary
from skyd_protocol.states import State

Printer = Callable[..., None]
"""`terminal.print_out` or `terminal.print_err`."""

_INTERRUPTED_EXIT_CODE = 130
_REFRESH_SECONDS = 0.2
_STYLES: dict[Tone, dict[str, Any]] = {
    "good": {"fg": "green"},
    "bad": {"fg": "red"},
    "warning": {"fg": "yellow"},
    "quiet": {"dim": True},
    "plain": {},
}


@contextlib.contextmanager
def preparing(activity: str) -> Iterator[Callable[[str], None]]:
    """Show a spinner during work that comes before any search exists. Ctrl-C exits, and says that none had started."""
    try:
        with terminal.spinner(activity) as set_text:
            yield set_text
    except KeyboardInterrupt:
        terminal.print_err("\nInterrupted before any search had started.")
        raise typer.Exit(_INTERRUPTED_EXIT_CODE) from None


def announce(summary: Summary) -> None:
    with_agent = "" if summary.spec.is_offline else f" with {wording.agent(summary)}"
    terminal.print_err(f"Evolving {summary.problem.name}{with_agent}: {summary.ref}", bold=True)


def run_in_daemon(client: Client, summary: Summary, offline_note: str) -> Summary:
    """Have the daemon run a new search to its end, and announce it.

    `offline_note` says who writes the candidates if no model does.
    """
    summary = client.finish(summary.ref, wait=False)
    announce(summary)
    if summary.spec.is_offline:
        terminal.print_err(f"No model is set, so {offline_note}. To use one, pass --model or set SKYD_MODEL.")
    return summary


def follow_to_result(
    client: Client,
    summary: Summary,
    *,
    detach: bool,
    as_json: bool,
    accept_best: bool = False,
    after_seq: int = 0,
    print_event: Printer = terminal.print_err,
) -> None:
    """Follow a running search to its end, print the result, and offer to accept it if it is a faster function.

    With `detach`, only print how the search stands now. With `accept_best`, accept without asking. The command exits
    with 1 if the search has parked or failed.
    """
    if not detach:
        summary = until_settled(client, summary, after_seq, print_event)
    best_id = _candidate_to_offer(summary)
    if as_json:
        if accept_best and best_id:
            accept.write_candidate(client, summary, best_id)
        terminal.print_json(summary)
    elif detach:
        terminal.print_out(summary.ref)
        terminal.print_err(still_running_hint(summary))
    else:
        terminal.print_err("")
        reports.print_result(client, summary)
        if best_id:
            accept.offer_candidate(client, summary, best_id, already_agreed=accept_best)
    if summary.state in (State.PARKED, State.FAILED):
        raise typer.Exit(1)


def print_events_since(client: Client, summary: Summary, after_seq: int) -> None:
    """Print the events that follow `after_seq`, up to the last one that the summary includes."""
    narrator = Narrator()
    with contextlib.closing(client.events(summary.ref, after_seq)) as stream:
        for event in itertools.islice(stream, summary.seq - after_seq):
            _print_line(narrator.line(event, summary), terminal.print_err)


def still_running_hint(summary: Summary) -> str:
    ref = wording.short_ref(summary)
    return f"The search goes on in the daemon.\n  Watch it:  skyd attach {ref}\n  End it:    skyd stop {ref}"


def _candidate_to_offer(summary: Summary) -> str | None:
    if summary.selected and wording.seeks_speed(summary.problem) and reports.has_gain(summary):
        return summary.selected.candidate_id
    return None


def until_settled(
    client: Client, summary: Summary, after_seq: int = 0, print_event: Printer = terminal.print_err
) -> Summary:
    """Print events as they happen, and return the last summary. Ctrl-C leaves the search running, and says so."""
    narrator = Narrator()
    next_refresh = 0.0
    try:
        with terminal.spinner("Searching") as set_spinner_text:
            for event in client.events(summary.ref, after_seq):
                summary_is_behind = event.seq > summary.seq
                if summary_is_behind and (time.monotonic() > next_refresh or _needs_fresh_summary(event, summary)):
                    summary = client.open_search(summary.ref)
                    next_refresh = time.monotonic() + _REFRESH_SECONDS
                    set_spinner_text(wording.progress(summary))
                _print_line(narrator.line(event, summary), print_event)
    except KeyboardInterrupt:
        terminal.print_err(f"\n{still_running_hint(summary)}")
        raise typer.Exit(_INTERRUPTED_EXIT_CODE) from None
    return summary


def _needs_fresh_summary(event: events.Event, summary: Summary) -> bool:
    """Whether to read the summary again before printing this event. Doing so for all would slow a quick search."""
    if isinstance(event, events.CandidateScored | events.CandidateTuned):
        return _may_take_the_lead(event.evaluation.score, summary)
    if isinstance(event, events.StateChanged):
        return True
    # A search whose attempts are slow can afford it at every event.
    return summary.spend.seconds > _REFRESH_SECONDS * summary.spend.attempts


def _may_take_the_lead(score: float | None, summary: Summary) -> bool:
    if score is None:
        return False
    if summary.best is None or summary.best.val_score is None:
        return True
    if summary.problem.higher_is_better:
        return score > summary.best.val_score
    return score <= summary.best.val_score


def _print_line(line: Line | None, print_event: Printer) -> None:
    if line:
        print_event(f"  {line.text}", **_STYLES[line.tone])
