"""Words a comparison of searches, and lays out its curves."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from skyd._text import wording
from skyd_protocol.comparisons import Comparison, CurvePoint, Group, Standing

_STANDINGS = {Standing.BEST: "", Standing.WORSE: "worse", Standing.NOISE: "within noise", Standing.UNKNOWN: "unknown"}


class Axis(NamedTuple):
    name: str
    value_of: Callable[[CurvePoint], float]
    label_of: Callable[[float], str]


_AXES = (
    Axis("calls", lambda point: point.calls, lambda calls: f"{calls:,.0f}"),
    Axis("cost", lambda point: point.cost_usd or 0, wording.dollars),
    Axis("time", lambda point: point.seconds, wording.duration),
)


class Chart(NamedTuple):
    """Coordinates run from 0 to 1."""

    axis: str
    end_label: str
    low_label: str
    high_label: str
    lines: list[tuple[int, list[tuple[float, float]]]]
    """For each search, the number of its group and the corners of its staircase."""


def table(result: Comparison) -> list[tuple[str, ...]]:
    heading = ("Search", "Runs", f"Best {result.metric}", "95% interval", "Calls", "Cost", "Time", "Against the first")
    return [heading, *map(_row_of, result.groups)]


def _row_of(group: Group) -> tuple[str, ...]:
    return (
        group.label,
        str(len(group.refs)),
        "none" if group.best is None else f"{group.best:.6g}",
        " to ".join(f"{end:.6g}" for end in group.interval or ()),
        f"{group.calls:,.0f}",
        "unknown" if group.cost_usd is None else wording.dollars(group.cost_usd),
        wording.duration(group.seconds),
        _STANDINGS[group.standing],
    )


def findings(result: Comparison) -> list[str]:
    first, *others = result.groups
    sentences = []
    if tied := [group.label for group in others if group.standing is Standing.NOISE]:
        sentences.append(f"The lead of {first.label} over {'; '.join(tied)} is within the noise of their seeds.")
    if any(group.standing is Standing.UNKNOWN for group in others):
        sentences.append("One seed cannot tell a difference from noise. `skyd run --repeat 5` runs five.")
    return [*sentences, *result.notes]


def charts(result: Comparison) -> Iterator[Chart]:
    """An axis along which nothing was spent, or not all is known, has no chart."""
    curves = [(number, curve) for number, group in enumerate(result.groups) for curve in group.curves if curve]
    points = [point for _, curve in curves for point in curve]
    if not points:
        return
    low, high = min(point.score for point in points), max(point.score for point in points)
    for axis in _AXES:
        end = max(map(axis.value_of, points))
        if end and not (axis.name == "cost" and any(point.cost_usd is None for point in points)):
            lines = [
                (number, [(axis.value_of(point) / end, _height(point.score, low, high)) for point in curve])
                for number, curve in curves
            ]
            yield Chart(axis.name, axis.label_of(end), f"{low:.5g}", f"{high:.5g}", lines)


def _height(score: float, low: float, high: float) -> float:
    return (score / 2 - low / 2) / (high / 2 - low / 2) if high > low else 0.5  # halved, so that nothing overflows
