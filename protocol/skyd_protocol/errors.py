"""The errors that cross the wire. A message says what happened, to what, and what to do, in one line."""

from collections.abc import Iterator
from typing import Any, ClassVar, Self

import msgspec

from skyd_protocol.fixes import Explanation, Fix


class SkydError(Exception):
    """Any failure that skyd can explain. On its own it is JSON-RPC's internal error.

    `str(error)` is the whole message: the `cause`, then the `fix` if there is one. A fix that is the same for every
    client may simply be the last sentence of the cause. For `headline`, see `Explanation`.
    """

    code: ClassVar[int] = -32603
    headline = ""

    def __init__(self, cause: str = "", fix: Fix | None = None, *, headline: str = "") -> None:
        # All that may quote the user's data is kept in `args` alone, which is where the daemon masks secrets.
        super().__init__(cause)
        if fix:
            self.args = (cause, fix)
        if headline:
            self.headline = headline

    @classmethod
    def from_explanation(cls, explanation: Explanation) -> Self:
        return cls(explanation.cause, explanation.fix, headline=explanation.headline)

    @property
    def cause(self) -> str:
        return str(self.args[0])

    @property
    def fix(self) -> Fix | None:
        return self.args[1] if len(self.args) > 1 else None

    @property
    def explanation(self) -> Explanation:
        return Explanation(self.cause, self.fix, self.headline)

    def __str__(self) -> str:
        return str(self.explanation)

    def to_wire(self) -> dict[str, Any]:
        """Return the JSON-RPC error object. It has `data` only if there is more to tell than the message."""
        error: dict[str, Any] = {"code": self.code, "message": str(self)}
        if self.fix or self.headline:
            error["data"] = msgspec.to_builtins(self.explanation)
        return error


class ParseError(SkydError):
    """A frame or its body cannot be read."""

    code = -32700


class InvalidRequest(SkydError):
    """A message is not a JSON-RPC 2.0 request."""

    code = -32600


class MethodNotFound(SkydError):
    """The daemon has no such method."""

    code = -32601


class InvalidParams(SkydError, ValueError):
    """A parameter or setting is missing, unknown or out of range."""

    code = -32602


class RequestCancelled(SkydError):
    """The client withdrew the request."""

    code = -32800


class NotFound(SkydError, LookupError):
    """No search, candidate, file or function goes by that name, or several do."""

    code = 1001


class BadProblem(SkydError):
    """The problem cannot be scored as it stands: it does not parse or import, or it has no inputs."""

    code = 1002


class Refused(SkydError, RuntimeError):
    """The request is well formed, but granting it would be wrong: accepting onto an edited function, say."""

    code = 1003


class Uncontained(SkydError):
    """This machine has no sandbox, and the request did not say to go without one."""

    code = 1004


class NoMetrics(SkydError, TypeError):
    """An evaluator returned something other than a dict of metrics."""

    code = 1005


class ProviderError(SkydError):
    """A model's provider is down, or refuses the key or the model."""

    code = 1006


class Unauthorised(SkydError):
    """A TCP client has not given the token."""

    code = 1007


class Unloadable(BadProblem):
    """An evaluator's file cannot be imported, or its pickle cannot be loaded."""

    code = 1008


class DiskFull(SkydError):
    """The journal's disk, or the one for scratch folders, has no room."""

    code = 1009
    headline = "the disk is full"


class Interrupted(SkydError):
    """The daemon died under a search, which cannot go on without something that only its client has."""

    code = 1010
    headline = "the daemon ended"


class OverLimit(InvalidRequest):
    """A message, or a client, has passed one of the daemon's limits."""

    code = 1011


class ClusterDown(SkydError):
    """A cluster cannot be reached, has no workers, or has some that cannot run skyd."""

    code = 1012


def _subclasses(base: type[SkydError]) -> Iterator[type[SkydError]]:
    for subclass in base.__subclasses__():
        yield subclass
        yield from _subclasses(subclass)


BY_CODE = {error_class.code: error_class for error_class in _subclasses(SkydError)}


def from_wire(error: dict[str, Any]) -> SkydError:
    """Rebuild an error from a JSON-RPC error object."""
    error_class = BY_CODE.get(error["code"], SkydError)
    try:
        return error_class.from_explanation(msgspec.convert(error.get("data"), Explanation))
    except msgspec.ValidationError:  # there is no data, or its fix is of a kind that is newer than this client
        return error_class(error["message"])
