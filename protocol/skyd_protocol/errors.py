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


class Refused(SkydError):
    """The request is well formed, but granting it would be wrong: accepting onto an edited function, say."""

    code = 1003


class Uncontained(SkydError):
    """This machine has no sandbox, and the request did not say to go without one."""

    code = 1004


def from_wire(error: dict[str, Any]) -> SkydError:
    kinds = {kind.code: kind for kind in SkydError.__subclasses__() if kind.__module__ == __name__}
    return kinds.get(error["code"], SkydError)(error["message"])
