"""Decides how long to wait before a failed call is sent again, and when to give up."""

from dataclasses import dataclass

from skyd_daemon.agents.gateway_api import Failure, FailureKind
from skyd_daemon.errors import NeedsUser
from skyd_protocol.errors import ProviderError
from skyd_protocol.fixes import advice

_PATIENCE_WHEN_BUSY_SECONDS = 300
_LONGEST_BACKOFF_SECONDS = 30
_LONGEST_WAIT_SECONDS = 600


@dataclass
class Retries:
    """The retries of one call.

    A busy provider gets five minutes, however many retries that takes, unless none at all is `allowed`.
    """

    allowed: int
    made: int = 0
    waited: float = 0
    """In seconds."""
    outages: int = 0
    """The retries that were made for any cause other than a busy provider."""

    def wait_after(self, failure: Failure) -> float:
        """Count a retry, and return the seconds to wait before it. Raises `NeedsUser` if it is not worth making."""
        if not self._may_retry(failure.kind):
            raise NeedsUser(ProviderError.from_explanation(failure.explanation))
        wait = self._next_wait(failure.retry_after)
        if wait > _LONGEST_WAIT_SECONDS:
            fix = advice(f"Resume after {wait / 60:.0f} minutes.")
            raise NeedsUser(ProviderError(failure.cause, fix, headline=failure.headline))
        self.made += 1
        self.waited += wait
        if failure.kind is not FailureKind.BUSY:
            self.outages += 1
        return wait

    def _may_retry(self, kind: FailureKind) -> bool:
        if kind is FailureKind.GATEWAY:
            return self.outages < max(1, self.allowed)
        if kind is FailureKind.BUSY:
            return self.made < self.allowed or (self.allowed > 0 and self.waited <= _PATIENCE_WHEN_BUSY_SECONDS)
        if kind is FailureKind.TRANSIENT:
            return self.outages < self.allowed
        return False

    def _next_wait(self, requested: float | None) -> float:
        backoff: float = min(2**self.made, _LONGEST_BACKOFF_SECONDS)
        if requested is None:
            return backoff
        if self.made < self.allowed:
            return requested
        return max(requested, backoff)  # the short waits that the provider asks for have not helped
