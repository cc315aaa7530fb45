"""The request with which the offline agent has the worker process apply the rewrite rules."""

from msgspec import Struct

from skyd_daemon.execution.service import ServiceRequest


class Suggestion(Struct, frozen=True):
    """One rule's rewrite of a function, with a line that tells the user what it changes."""

    source: str
    fingerprint: str
    summary: str


class Suggest(ServiceRequest[list[Suggestion]], frozen=True):
    """Return every rewrite that the rules have for the function `name` in `source`, the most promising first.

    `taken` holds the names that the function's module defines. No rewrite shadows one of them.
    """

    source: str
    name: str
    taken: tuple[str, ...]
