"""The errors that cross the wire. A message says what happened, to what, and what to do, in one line."""

from typing import Any, ClassVar


class SkydError(Exception):
    """Any failure that skyd can explain. On its own it is JSON-RPC's internal error."""

    code: ClassVar[int] = -32603

    def to_wire(self) -> dict[str, Any]:
        return {"code": self.code, "message": str(self)}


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


class Interrupted(SkydError):
    """The daemon died under a search, which cannot go on without something that only its client has."""

    code = 1010


class OverLimit(InvalidRequest):
    """A message, or a client, has passed one of the daemon's limits."""

    code = 1011


class ClusterDown(SkydError):
    """A cluster cannot be reached, has no workers, or has some that cannot run skyd."""

    code = 1012


BY_CODE = {each.code: each for kind in SkydError.__subclasses__() for each in (kind, *kind.__subclasses__())}


def from_wire(error: dict[str, Any]) -> SkydError:
    return BY_CODE.get(error["code"], SkydError)(error["message"])
