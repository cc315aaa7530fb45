"""Ranks candidates on several objectives at once, by Pareto front and crowding distance, as NSGA-II does."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

Point = tuple[float, ...]
"""A candidate's value for each objective. Higher is better for all of them."""


class Standing(NamedTuple):
    front: int
    """0 if no other point dominates it, 1 if only points of front 0 do, and so on."""
    crowding_distance: float
    """How far it is from its neighbours on that front."""


def standings(points: Mapping[str, Point]) -> dict[str, Standing]:
    """Return the standing of each point, under the same key."""
    dominated_by = {}
    for key, point in points.items():
        dominated_by[key] = {rival for rival, rival_point in points.items() if _dominates(rival_point, point)}

    placed: dict[str, Standing] = {}
    front_number = 0
    while front := [key for key in points if key not in placed and dominated_by[key] <= placed.keys()]:
        for key, distance in _crowding_distances(front, points).items():
            placed[key] = Standing(front_number, distance)
        front_number += 1
    return placed


def _dominates(one: Point, other: Point) -> bool:
    return one != other and all(map(float.__ge__, one, other))


def _crowding_distances(front: Sequence[str], points: Mapping[str, Point]) -> dict[str, float]:
    """Sum, over the objectives, the gap between each point's two neighbours, as a share of the front's range."""
    distances = dict.fromkeys(front, 0.0)
    for objective in range(len(points[front[0]])):
        in_order = sorted((points[key][objective], key) for key in front)
        values = [value for value, _ in in_order]
        keys = [key for _, key in in_order]
        # NSGA-II gives the two ends infinity. Here they get the widest possible gap, so others can still be drawn.
        distances[keys[0]] += 1
        distances[keys[-1]] += 1
        span = values[-1] - values[0]
        if 0 < span < math.inf:
            for index in range(1, len(keys) - 1):
                distances[keys[index]] += (values[index + 1] - values[index - 1]) / span
    return distances
