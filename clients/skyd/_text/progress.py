"""Shows a script's search on standard error, in plain lines that suit a terminal, a notebook and a log alike."""

import sys
import time

from skyd._text import wording
from skyd.client import Client
from skyd_protocol import events
from skyd_protocol.records import OutcomeKind, Summary

_LONGEST_SILENCE_SECONDS = 10
_MOST_FAILURES_SHOWN = 3


def follow(client: Client, summary: Summary, show_progress: bool) -> None:
    """Wait for a search to settle. Report each new leader, the first few failures, and now and then the progress."""

    def report(text: str) -> None:
        if show_progress and sys.stderr:
            print(wording.inert(f"skyd: {text}"), file=sys.stderr, flush=True)

    report(f"searching {summary.ref} with {wording.agent(summary)}")
    reported_at = time.monotonic()
    reported_best = wording.best(summary)
    reported_failures: set[str] = set()

    for event in client.events(summary.ref, summary.seq):
        failure = _describe_failure(event)
        if failure and failure not in reported_failures and len(reported_failures) < _MOST_FAILURES_SHOWN:
            reported_failures.add(failure)
            report(failure)
        if news := _describe_news(event, summary):
            report(news)
        if show_progress and isinstance(event, events.AttemptEnded) and event.seq > summary.seq:
            summary = client.open_search(summary.ref)
            best = wording.best(summary)
            if best != reported_best or time.monotonic() - reported_at > _LONGEST_SILENCE_SECONDS:
                report(wording.progress(summary))
                reported_best, reported_at = best, time.monotonic()

    summary = client.open_search(summary.ref)
    ending = f"{summary.state}: {summary.reason.rstrip('.')}"
    report(f"{ending}. Best: {wording.best(summary)}; {wording.spent(summary.spend)}")


def _describe_news(event: events.Event, summary: Summary) -> str | None:
    match event:
        case events.Notice():
            return event.text
        case events.Steered():
            return f"steered: {wording.steering([event.text], event.calls)}"
        case events.StateChanged() if not event.driven and not event.state.settled:
            return f"{event.reason}; to go on: skyd resume {wording.short_ref(summary)}"
    return None


def _describe_failure(event: events.Event) -> str | None:
    match event:
        case events.CandidateScored() if event.evaluation.error:
            return f"a candidate failed: {wording.gist(event.evaluation.error)}"
        case events.AttemptEnded(kind=OutcomeKind.NO_SOLUTION | OutcomeKind.AGENT_FAILED | OutcomeKind.CRASHED):
            return None if event.exhausted else f"an attempt gave nothing to evaluate: {event.reason}"
    return None
