"""Shows a script's search on standard error, in plain lines that suit a terminal, a notebook and a log alike."""

import sys
import time

from skyd._text import wording
from skyd.client import Client
from skyd_protocol import events
from skyd_protocol.records import OutcomeKind, Summary

_QUIET_SECONDS = 10
_FAILURES_TOLD = 3


def follow(client: Client, summary: Summary, shown: bool) -> None:
    """Wait for a search to settle. Tell of each new leader, the first failures, and now and then that it goes on."""

    def tell(text: str) -> float:
        if shown and sys.stderr:
            print(wording.inert(f"skyd: {text}"), file=sys.stderr, flush=True)
        return time.monotonic()

    told = tell(f"searching {summary.ref} with {wording.agent(summary)}")
    best = wording.best(summary)
    failures: set[str] = set()
    for event in client.events(summary.ref, summary.seq):
        if (failure := _failure(event)) and failure not in failures and len(failures) < _FAILURES_TOLD:
            failures.add(failure)
            tell(failure)
        if isinstance(event, events.Notice):
            tell(event.text)
        elif isinstance(event, events.Steered):
            tell(f"steered: {wording.steering(filter(None, [event.text]), event.calls)}")
        elif isinstance(event, events.StateChanged) and not (event.driven or event.state.settled):
            tell(f"{event.reason}; to go on: skyd resume {wording.short_ref(summary)}")
        elif shown and isinstance(event, events.AttemptEnded) and event.seq > summary.seq:
            summary = client.open_search(summary.ref)
            if best != (best := wording.best(summary)) or time.monotonic() - told > _QUIET_SECONDS:
                told = tell(wording.progress(summary))
    summary = client.open_search(summary.ref)
    best = wording.best(summary)
    tell(f"{summary.state}: {summary.reason.rstrip('.')}. Best: {best}; {wording.spent(summary.spend)}")


def _failure(event: events.Event) -> str | None:
    match event:
        case events.CandidateScored(evaluation=result) if result.error:
            return f"a candidate failed: {wording.gist(result.error)}"
        case events.AttemptEnded(kind=OutcomeKind.NO_SOLUTION | OutcomeKind.AGENT_FAILED | OutcomeKind.CRASHED):
            return None if event.exhausted else f"an attempt gave nothing to evaluate: {event.reason}"
    return None
