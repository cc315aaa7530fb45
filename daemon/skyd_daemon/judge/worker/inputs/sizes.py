"""Names the size of inputs that are timed, as a verdict shows it. A name is true of the inputs, or else empty."""

import json

from skyd_daemon.judge import worker_api
from skyd_daemon.judge.worker.inputs import paths, recipes
from skyd_daemon.judge.worker.inputs.recipes import Recipe
from skyd_daemon.judge.worker_api import Growth

_MOST_DIGITS_WRITTEN = 7
# A length this many times below the size that was asked for is not what has grown.
_MOST_SHORTFALL = 4


def name_grown(request: worker_api.NameGrownSize) -> str:
    size = request.size
    if request.growth is Growth.SQUARES:
        return f"size {size} by {size}"
    if request.growth is Growth.NESTING:
        return f"depth {size} to {2 * size}"
    if request.growth is Growth.NUMBERS:
        return _name_values("near", size)
    length = max(map(recipes.length, _values_in(request.recipes)), default=0)
    if length * _MOST_SHORTFALL < size:
        return ""
    if length != size:  # it then varies a little from one input to the next
        length = int(float(f"{length:.2g}"))
    return f"size {length:,}"


def name_real(request: worker_api.NameRealSize) -> str:
    if request.growth is Growth.NESTING:
        return ""
    if request.growth is Growth.NUMBERS:
        numbers = [abs(value) for value in _values_in(request.recipes) if recipes.is_number(value)]
        largest = max((number for number in numbers if number < recipes.HUGE), default=0)
        return _name_values("up to", largest) if largest else ""
    lengths = {max(map(recipes.length, _values_in([recipe])), default=0) for recipe in request.recipes}
    if not any(lengths):
        return ""
    return f"size {max(lengths):,}" if len(lengths) == 1 else f"sizes up to {max(lengths):,}"


def _name_values(relation: str, number: float) -> str:
    digits = len(str(int(number)))
    if digits > _MOST_DIGITS_WRITTEN:
        return f"values of {digits} digits"
    return f"values {relation} {number:,}"


def _values_in(inputs: list[str]) -> list[Recipe]:
    return [part.value for recipe in inputs for part in paths.outermost(json.loads(recipe))]
