"""Makes inputs that differ from an example, but that a cache's key may take for the same."""

import json

from skyd_daemon.judge import worker_api
from skyd_daemon.judge.worker.inputs import paths
from skyd_daemon.judge.worker.inputs.parameters import parameters_of
from skyd_daemon.judge.worker.inputs.recipes import Recipe

_MOST_EXAMPLES = 8
_MOST_PARTS = 3


def draw_twins(request: worker_api.DrawTwins) -> list[str]:
    if request.space.is_real_only:
        return []
    parameters = parameters_of(request.space)
    small = parameters.small_examples
    inputs = []
    for example in small[:: len(small) // _MOST_EXAMPLES + 1]:
        scalars = [part for part in paths.parts(example) if _twins_of(part.value)][:_MOST_PARTS]
        twins = [paths.replaced(example, path, twin) for path, value in scalars for twin in _twins_of(value)]
        inputs += [example, *filter(parameters.admit, twins)]
    return list(dict.fromkeys(map(json.dumps, inputs)))


def _twins_of(value: Recipe) -> list[Recipe]:
    match value:
        case bool():
            return []
        case str() if value:
            return [f"{value}0", f"0{value}", f"{value}.0", f" {value}", f"{value} ", value.swapcase()]
        case 0.0 if isinstance(value, float):
            return [-value]
        case -1 | -2 if isinstance(value, int):  # their hashes are equal
            return [-3 - value]
    return []
