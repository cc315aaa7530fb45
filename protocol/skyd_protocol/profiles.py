"""Where a command's time goes. A share is of its computing and its waiting together, from 0 to 1."""

from skyd_protocol.base import Record


class CostlyLine(Record, frozen=True):
    line: int
    share: float
    text: str


class Hotspot(Record, frozen=True):
    """A function, as `FILE::NAME` from the project's root. Its `share` includes the libraries that it calls."""

    target: str
    share: float
    calls: int | None
    """None if they could not be counted."""
    waiting: float
    """The part of its share in which it does not compute."""
    total: float
    """Its share together with the project's functions that it calls."""
    line: int
    lines: tuple[CostlyLine, ...]


class Stack(Record, frozen=True):
    """The share of a chain of calls. `targets` starts with the outermost, and the last has called `library`, if any."""

    targets: tuple[str, ...]
    library: str
    share: float
    waiting: float


class Profile(Record, frozen=True):
    seconds: float
    hotspots: tuple[Hotspot, ...]
    """The hottest comes first."""
    top_level: tuple[Hotspot, ...]
    """Likewise for each file's code that is in no function."""
    elsewhere: float
    """The share with none of the project's code on the stack, such as Python's start or pytest's own work."""
    stacks: tuple[Stack, ...]


class Remainder(Record, frozen=True):
    """A part of the time that a search has left, and why."""

    target: str
    share: float
    reason: str
