"""Writes trees (see `runner.values.formats`) for a person to read, much as Python would print the values."""

import json
import re

from skyd_daemon.judge.worker.inputs.render import WIDTH, clipped
from skyd_daemon.runner.values.formats import Tree

_LEAST_SHOWN_OF_DIFFERENCE = 20
_SHOWN_BEFORE_DIFFERENCE = 40

# Such as `numpy:ndarray[float64][2, 3] (read-only)`.
_NUMPY_TYPE_NAME = re.compile(r"numpy:(?P<kind>\w+)\[(?P<dtype>.+?)\]\[(?P<shape>[\d, ]*)\](?P<remarks>.*)")


def contrasting_texts(first: Tree, second: Tree) -> tuple[str, str]:
    """Return short texts for two different trees, which show where they differ."""
    first_text, second_text = tree_text(first), tree_text(second)
    if first_text == second_text:  # they differ in something that the texts leave out, such as a type's module
        first_text, second_text = json.dumps(first), json.dumps(second)
    common_length = _common_length(first_text, second_text)
    if common_length > WIDTH - _LEAST_SHOWN_OF_DIFFERENCE:
        start = common_length - _SHOWN_BEFORE_DIFFERENCE
        first_text, second_text = f"...{first_text[start:]}", f"...{second_text[start:]}"
    return clipped(first_text), clipped(second_text)


def _common_length(first: str, second: str) -> int:
    """Return how many characters two texts have in common at their start."""
    shortest = min(len(first), len(second))
    return next((index for index in range(shortest) if first[index] != second[index]), shortest)


def tree_text(tree: Tree) -> str:
    """Return the whole text of a tree."""
    match tree:
        case ["alias", type_name, _]:
            return f"<a {_without_module(type_name)} that is shared, not copied>"
        case ["text" | "opaque", "raises", exception]:
            return f"<raises {exception}>"
        case ["text" | "opaque", _, text]:
            return str(text)
        case [_, "complex", [real, imaginary]]:
            return repr(complex(real, imaginary))
        case [_, "pandas:Column", ["dtype", dtype, "", values, *_]]:
            return f"{tree_text(values)} as {dtype}"
        case [_, "pandas:Index", ["", labels, *_]]:
            return tree_text(labels)
        case ["object", type_name, parts]:
            return _object_text(type_name, parts)
        case ["map", type_name, parts]:
            return _mapping_text(type_name, parts)
        case [_, type_name, items]:
            return _collection_text(type_name, items)
    return repr(tree)


def _object_text(type_name: str, parts: list[Tree]) -> str:
    fields = []
    for name, value in zip(parts[::2], parts[1::2], strict=True):
        fields.append(f"{name}={tree_text(value)}" if name else tree_text(value))
    return f"{_without_module(type_name)}({', '.join(fields)})"


def _mapping_text(type_name: str, parts: list[Tree]) -> str:
    pairs = [f"{tree_text(key)}: {tree_text(value)}" for key, value in zip(parts[::2], parts[1::2], strict=True)]
    literal = "{" + ", ".join(pairs) + "}"
    return literal if type_name == "dict" else f"{_without_module(type_name)}({literal})"


def _collection_text(type_name: str, items: list[Tree]) -> str:
    inside = ", ".join(map(tree_text, items))
    if type_name == "list":
        return f"[{inside}]"
    if type_name == "tuple":
        return f"({inside},)" if len(items) == 1 else f"({inside})"
    if type_name == "set" and items:
        return f"{{{inside}}}"
    numpy = _NUMPY_TYPE_NAME.fullmatch(type_name)
    if numpy and numpy["kind"] == "ndarray":
        return f"array([{inside}], {numpy['dtype']}, shape=({numpy['shape']})){numpy['remarks']}"
    if numpy:
        return f"{numpy['kind']}({inside})"
    return f"{_without_module(type_name)}([{inside}])"


def _without_module(type_name: str) -> str:
    return type_name.partition(":")[2] or type_name
