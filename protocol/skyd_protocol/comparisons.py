"""How several searches of one problem compare."""

from enum import StrEnum

from skyd_protocol.base import Record


class Standing(StrEnum):
    """Where a group stands against the one with the best mean."""

    BEST = "best"
    WORSE = "worse"
    NOISE = "noise"
    """The difference is within what other seeds would give."""
    UNKNOWN = "unknown"
    """One of the two has a single search, so nothing is known of its noise."""


class CurvePoint(Record, frozen=True):
    """The best score, and what had been spent by then. `calls` counts an agent's replies, offline ones too."""

    score: float
    calls: int
    cost_usd: float | None
    seconds: float


class Group(Record, frozen=True):
    """Searches that differ only in their seed. `best` and the amounts spent are means."""

    label: str
    """What sets it apart from the other groups."""
    refs: tuple[str, ...]
    best: float | None
    """None if any of them has no score."""
    interval: tuple[float, float] | None
    """The 95% interval of that mean."""
    standing: Standing
    calls: float
    cost_usd: float | None
    seconds: float
    curves: tuple[tuple[CurvePoint, ...], ...]
    """For each search, a point for each rise and one for its end."""


class Comparison(Record, frozen=True):
    metric: str
    higher_is_better: bool
    groups: tuple[Group, ...]
    """The best comes first."""
    notes: tuple[str, ...] = ()
