"""Says what a function's real arguments are like, for a prompt: their types, dtypes and sizes."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable

from skyd_daemon.judge.worker.inputs import recipes, render
from skyd_daemon.judge.worker.inputs.recipes import Recipe
from skyd_daemon.judge.worker_api import CallSummary, SummariseCalls

_SAMPLED_ITEMS = 50
_MOST_TYPES = 5
_TYPE_BY_TAG = {"array": "ndarray", "series": "Series", "frame": "DataFrame", "iter": "iterator"}
_CLASS_IN_A_RECIPE = re.compile(r'"(?:new|object|blank|name)": ?"[^":]*:([\w.]+)"')
_CLASS_IN_A_REPR = re.compile(r"<?(?:\w+\.)*([A-Z_]\w*)")


def summarise(request: SummariseCalls) -> CallSummary:
    values: defaultdict[str, list[Recipe]] = defaultdict(list)
    classes = []
    for recipe in request.recipes:
        classes += [part for name in _CLASS_IN_A_RECIPE.findall(recipe) for part in name.split(".")]
        for name, value in json.loads(recipe):
            if name.isidentifier():
                values[name].append(value)
                classes.append(_type_of(value))
    lines = [f"{name}: {render.clipped(_described(given))}" for name, given in values.items()]
    return CallSummary(tuple(lines), tuple(dict.fromkeys(classes)))


def _described(values: list[Recipe]) -> str:
    by_type: defaultdict[str, list[Recipe]] = defaultdict(list)
    for value in values:
        by_type[_type_of(value)].append(value)
    return ", or ".join(f"{name}{_details(alike)}" for name, alike in list(by_type.items())[:_MOST_TYPES])


def _details(values: list[Recipe]) -> str:
    """The values are of one type."""
    values = [value["fixed"] if recipes.tag_of(value) == "fixed" else value for value in values]
    first, tag = values[0], recipes.tag_of(values[0])
    if any(recipes.tag_of(value) != tag for value in values):
        return ""
    if type(first) is int:
        return f" of {_span(len(str(abs(value))) for value in values if abs(value) < recipes.HUGE)} digits"
    if isinstance(first, str) or tag == "bytes":
        return f" of length {_span(map(recipes.length, values))}"
    if not recipes.is_collection(first):
        return ""

    largest = max(values, key=recipes.length)
    size, items = _span(map(recipes.length, values)), recipes.contents(largest)
    if tag == "array":
        return f" of dtype {_joined(value['dtype'] for value in values)}, with shapes up to {_shape_of(items)}"
    if tag == "series":
        return f" of dtype {largest['dtype']} and length {size}"
    if tag == "frame":
        return f" of {size} rows, with {', '.join(f'{column} ({dtype})' for column, dtype in largest['dtype'])}"
    if tag == "dict":
        kinds = _joined(f"{_type_of(key)} to {_type_of(value)}" for key, value in items[:_SAMPLED_ITEMS])
    else:
        kinds = _joined(map(_type_of, items[:_SAMPLED_ITEMS]))
    return f" of length {size}" + (f", holding {kinds}" if kinds else "")


def _type_of(value: Recipe) -> str:
    match value:
        case None:
            return "None"
        case {"fixed": content}:
            return _type_of(content)
        case {"new": name} | {"object": name} | {"blank": name} | {"made": name} | {"name": name}:
            return str(name.partition(":")[2])
        case {"shown": str(text)}:
            named = _CLASS_IN_A_REPR.match(text)
            return named[1] if named else "an object"
    tag = recipes.tag_of(value)
    return _TYPE_BY_TAG.get(tag, tag) if tag else type(value).__name__


def _shape_of(items: Recipe) -> tuple[int, ...]:
    if not isinstance(items, list):
        return ()
    return (len(items), *_shape_of(items[0])) if items else (0,)


def _span(numbers: Iterable[int]) -> str:
    ordered = sorted(numbers) or [0]
    return f"{ordered[0]:,}" if ordered[0] == ordered[-1] else f"{ordered[0]:,} to {ordered[-1]:,}"


def _joined(texts: Iterable[str]) -> str:
    return " and ".join(list(dict.fromkeys(texts))[:_MOST_TYPES])
