"""How long to wait before a failed call is sent again, and when to give up."""

from dataclasses import dataclass

from skyd_daemon.agents.gateway_api import Failure, FailureKind
from skyd_daemon.errors import NeedsUser
from skyd_protocol.errors import ProviderError

_OVERLOAD_SECONDS = 300
_LONGEST_BACKOFF_SECONDS = 30
_LONGEST_WAIT_SECONDS = 600


@dataclass
class Retries:
    """Those of one call. A busy provider gets five minutes however many tries that takes, unless none is `allowed`."""

    allowed: int
    made: int = 0
    waited: float = 0
    outages: int = 0
    """The tries that were made for any other cause than a busy provider."""

    def wait_after(self, failure: Failure) -> float:
        """In seconds. Raises `NeedsUser` if the call is not worth another try."""
        if not self._may_retry(failure.trouble):
            raise NeedsUser(ProviderError(failure.message))
        backoff: float = min(2**self.made, _LONGEST_BACKOFF_SECONDS)
        if failure.retry_after is None:
            wait = backoff
        elif self.made < self.allowed:
            wait = failure.retry_after
        else:  # the provider's short waits have not helped
            wait = max(failure.retry_after, backoff)
        if wait > _LONGEST_WAIT_SECONDS:
            raise NeedsUser(ProviderError(f"{failure.cause} Resume after {wait / 60:.0f} minutes."))
        self.made += 1
        self.outages += failure.trouble is not FailureKind.BUSY
        self.waited += wait
        return wait

    def _may_retry(self, trouble: FailureKind) -> bool:
        if trouble is FailureKind.GATEWAY:
            return self.outages < max(1, self.allowed)
        if trouble is FailureKind.BUSY:
            return self.made < self.allowed or (self.allowed > 0 and self.waited <= _OVERLOAD_SECONDS)
        return trouble is FailureKind.PASSING and self.outages < self.allowed
