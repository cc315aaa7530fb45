"""Follows a running search in the terminal, to its result."""

import contextlib
import itertools
import time
from collections.abc import Callable, Iterator
from typing import Any

import typer

from skyd._text import wording
from skyd._text.event_lines import Line, Narrator, Tone
from skyd.cli import accept as accepting
from skyd.cli import reports, terminal
from skyd.client import Client
from skyd_protocol import events
from skyd_protocol.records import Summary
from skyd_protocol.states import State

Show = Callable[..., None]

_INTERRUPTED = 130
_REFRESH_SECONDS = 0.2
_STYLES: dict[Tone, dict[str, Any]] = {
    "good": {"fg": "green"},
    "bad": {"fg": "red"},
    "warning": {"fg": "yellow"},
    "quiet": {"dim": True},
    "plain": {},
}


@contextlib.contextmanager
def preparing(doing: str) -> Iterator[None]:
    try:
        with terminal.activity(doing):
            yield
    except KeyboardInterrupt:
        terminal.tell("\nInterrupted before any search had started.")
        raise typer.Exit(_INTERRUPTED) from None


def announce(summary: Summary) -> None:
    models = "" if summary.spec.is_offline else f" with {wording.agent(summary)}"
    terminal.tell(f"Evolving {summary.problem.name}{models}: {summary.ref}", bold=True)


def set_going(client: Client, summary: Summary, offline: str) -> Summary:
    """`offline` says who writes the candidates if no model does."""
    summary = client.finish(summary.ref, wait=False)
    announce(summary)
    if summary.spec.is_offline:
        terminal.tell(f"No model is set, so {offline}. To use one, pass --model or set SKYD_MODEL.")
    return summary


def see_through(
    client: Client,
    summary: Summary,
    *,
    detach: bool,
    as_json: bool,
    accept: bool = False,
    after: int = 0,
    show: Show = terminal.tell,
) -> None:
    """Follow a running search to its end, show the result, and offer it if it is a function."""
    if not detach:
        summary = _follow(client, summary, after, show)
    offered = wording.is_function(summary.problem) and reports.has_gain(summary)
    best = summary.selected.candidate_id if summary.selected and offered else None
    if as_json:
        if accept and best:
            accepting.write(client, summary, best)
        terminal.emit(summary)
    elif detach:
        terminal.say(summary.ref)
        terminal.tell(goes_on(summary))
    else:
        terminal.tell("")
        reports.say_result(client, summary)
        if best:
            accepting.offer(client, summary, best, agreed=accept)
    if summary.state in (State.PARKED, State.FAILED):
        raise typer.Exit(1)


def _follow(client: Client, summary: Summary, after: int, show: Show) -> Summary:
    """Ctrl-C leaves the search running, and says so."""
    narrator, due = Narrator(), 0.0
    try:
        with terminal.activity("Searching") as update:
            for event in client.events(summary.ref, after):
                if event.seq > summary.seq and (time.monotonic() > due or _is_news(event, summary)):
                    summary, due = client.open_search(summary.ref), time.monotonic() + _REFRESH_SECONDS
                    update(wording.progress(summary))
                _tell(narrator.line(event, summary), show)
    except KeyboardInterrupt:
        terminal.tell(f"\n{goes_on(summary)}")
        raise typer.Exit(_INTERRUPTED) from None
    return summary


def _is_news(event: events.Event, summary: Summary) -> bool:
    """Whether the summary is needed now. Asking at every event would slow a quick search."""
    if isinstance(event, events.CandidateScored | events.CandidateTuned):
        score, best = event.evaluation.score, summary.best.val_score if summary.best else None
        return score is not None and (best is None or (score > best) == summary.problem.higher_is_better)
    is_slow = summary.spend.seconds > _REFRESH_SECONDS * summary.spend.attempts
    return is_slow or isinstance(event, events.StateChanged)


def retell(client: Client, summary: Summary, after: int) -> None:
    """What has happened since that event, up to the summary."""
    narrator = Narrator()
    with contextlib.closing(client.events(summary.ref, after)) as stream:
        for event in itertools.islice(stream, summary.seq - after):
            _tell(narrator.line(event, summary))


def _tell(line: Line | None, show: Show = terminal.tell) -> None:
    if line:
        show(f"  {line.text}", **_STYLES[line.tone])


def goes_on(summary: Summary) -> str:
    ref = wording.short_ref(summary)
    return f"The search goes on in the daemon.\n  Watch it:  skyd attach {ref}\n  End it:    skyd stop {ref}"
