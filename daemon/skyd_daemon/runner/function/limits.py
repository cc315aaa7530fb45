"""Limits the time that a call may take. The limits count processor time, so that a busy machine fails no call."""

import contextlib
import signal
from collections.abc import Iterator

_LEAST_GRACE_SECONDS = 0.1


class CallTimeout(BaseException):
    """Ends a call that takes too long. It is not an `Exception`, so that the call's own handlers let it pass."""


def interrupt(*_: object) -> None:
    raise CallTimeout


@contextlib.contextmanager
def hard_limit(seconds: float) -> Iterator[None]:
    """Kill the process if the block takes longer. The signal has no handler, so even code in C cannot delay it."""
    signal.setitimer(signal.ITIMER_PROF, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)


@contextlib.contextmanager
def soft_limit(seconds: float) -> Iterator[None]:
    """Leave the block by raising `CallTimeout` in it if it takes longer. Kill the process only if that fails."""

    signal.signal(signal.SIGVTALRM, interrupt)
    with contextlib.suppress(CallTimeout), hard_limit(2 * seconds + _LEAST_GRACE_SECONDS):
        signal.setitimer(signal.ITIMER_VIRTUAL, seconds)
        try:
            yield
        finally:
            signal.setitimer(signal.ITIMER_VIRTUAL, 0)


def lift_limits() -> None:
    """End the present limits early, since the rest of their block is our own work."""
    signal.setitimer(signal.ITIMER_VIRTUAL, 0)
    signal.setitimer(signal.ITIMER_PROF, 0)
