"""Makes iterators that fail after their items, to show how far ahead of its results a lazy function reads."""

import json

from skyd_daemon.judge import worker_api
from skyd_daemon.judge.worker.inputs import paths, recipes
from skyd_daemon.judge.worker.inputs.recipes import Recipe

_MOST_INPUTS = 30
_FAILING: Recipe = {"made": "builtins:map", "with": [["function", {"name": "builtins:int"}], ["items", ["fails"]]]}


def draw_failing_sources(request: worker_api.DrawFailingSources) -> list[str]:
    """A parameter gets one only if some input has an iterator there."""
    starts = list(map(json.loads, request.recipes))
    names = {name for start in starts for name, value in start if recipes.tag_of(value) == "iter"}
    inputs = []
    for start in starts:
        for index, (name, value) in enumerate(start):
            if name in names and recipes.tag_of(value) in ("iter", "list") and recipes.length(value):
                source = {"made": "itertools:chain", "with": [["items", recipes.contents(value)], ["then", _FAILING]]}
                inputs.append(json.dumps(paths.replaced(start, (index, 1), source)))
    inputs = list(dict.fromkeys(inputs))
    return inputs[:: len(inputs) // _MOST_INPUTS + 1]
