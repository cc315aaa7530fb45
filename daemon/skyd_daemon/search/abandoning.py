"""Closes the books on attempts whose ends were never committed, as after a crash."""

from collections.abc import Iterator

from skyd_daemon.search.state.ledger import Ledger
from skyd_protocol import events
from skyd_protocol.records import Operator, OutcomeKind, Stage, Usage


def abandoning(ledger: Ledger, reason: str) -> Iterator[events.Event]:
    """The end of each attempt that the journal has in flight, and the call that it was probably waiting on."""
    for number, action in ledger.population.in_flight.items():
        is_asking = ledger.population.stage(number) is Stage.WRITING and action.operator != Operator.INJECT
        if (lost := ledger.stakes.get(number, ledger.dearest if is_asking else Usage())).tokens:
            yield events.CallLost(number, lost)
        yield events.AttemptEnded(number, OutcomeKind.ABORTED, reason)
