"""Works out how far floats may differ on a given input. `runner.values.tolerance` then does the comparing.

A relative tolerance is not enough. Where large terms cancel, what is left is mostly rounding error, whose size comes
from the terms and not from the result. So there is also a floor, which follows the size of the numbers in the input.
"""

import heapq
import json
import statistics
from collections import Counter
from typing import Any

from skyd_daemon.judge.worker_api import EstimateScale, InputSpace, Scale
from skyd_daemon.runner.values.tolerance import FloatTolerance

_FLOOR_SHARE = 1e-3  # of the difference that the relative tolerance would allow a term
_HUGE = 1e300


def tolerance_for(space: InputSpace, recipe: str) -> FloatTolerance:
    """Return the tolerance for the results of one input."""
    magnitudes = [size for size in _magnitudes(json.loads(recipe), int, float) if size != space.scale.sentinel]
    second_largest = min(heapq.nlargest(2, magnitudes), default=0)  # it takes two terms to cancel
    term_size = space.scale.gain * second_largest
    return FloatTolerance(space.tolerance, space.tolerance * _FLOOR_SHARE * term_size)


def estimate_scale(request: EstimateScale) -> Scale:
    """Learn from some calls of the original how large its floats are beside its inputs."""
    magnitudes_by_input = [set(_magnitudes(json.loads(recipe), int, float)) for recipe in request.recipes]
    sentinel = _find_sentinel(magnitudes_by_input)
    gains = []
    for magnitudes, observed in zip(magnitudes_by_input, map(json.loads, request.seen), strict=True):
        given = magnitudes - {sentinel}
        # A function that returns no floats may leave its results in its arguments.
        produced = _magnitudes(observed.get("returned"), float) or _magnitudes(observed["arguments"], float)
        if given and produced:
            gains.append(statistics.median_low(produced) / max(given))
    gain = min(1.0, statistics.median(gains)) if gains else 0.0
    return Scale(gain, sentinel)


def _find_sentinel(magnitudes_by_input: list[set[float]]) -> float:
    """Return the number that is the largest in more than half of the inputs, or else 0."""
    largest = Counter(max(magnitudes) for magnitudes in magnitudes_by_input if magnitudes)
    for number, count in largest.items():
        if count > len(magnitudes_by_input) / 2:
            return number
    return 0.0


def _magnitudes(data: Any, *number_types: type) -> list[float]:
    """Return the absolute values of the numbers in JSON data, except for zeros and huge ones."""
    if isinstance(data, dict):
        data = list(data.values())
    if isinstance(data, list):
        return [size for item in data for size in _magnitudes(item, *number_types)]
    if type(data) in number_types and 0 < abs(data) < _HUGE:
        return [float(abs(data))]
    return []
