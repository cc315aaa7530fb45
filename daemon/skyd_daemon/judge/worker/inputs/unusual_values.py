"""Values that an annotation allows but that few examples show: what `Any` may be, and other members of a protocol."""

import random
from collections.abc import Iterator

from skyd_daemon.judge.worker.inputs import paths, shapes
from skyd_daemon.judge.worker.inputs.shapes import Field, Recipe, Shape

_HASHABLE: tuple[Recipe, ...] = (None, 1, 1.0, True, 0, 2.5, "a", "1", "", {"tuple": [1, 2]}, {"bytes": "a"})
_UNHASHABLE: tuple[Recipe, ...] = (
    [1],
    [],
    ["a", "b"],
    [[1, 2], [3]],
    {"dict": [["a", 1]]},
    {"dict": [["a", {"dict": [["b", [1]]]}]]},
    {"set": [1]},
    {"tuple": [1, [2]]},
)
_EQUALS: tuple[tuple[Recipe, ...], ...] = ((1, True, 1.0), (0, False, 0.0))
_FACTORIES = {"int": "int", "float": "float", "str": "str", "items": "list", "mapping": "dict", "any": "list"}
_MOST_ITEMS = 8

_Spot = tuple[paths.Way, Shape, Recipe, bool]
"""A part of an input: the way to it, what it is declared as, its value, and whether it must be hashable."""


def odd_inputs(declared: list[Field], starts: list[Recipe], count: int, rng: random.Random) -> list[Recipe]:
    """Each is one of the `starts`, with odd values in one place or in several that are declared alike."""
    options = [(start, spots) for start in starts if (spots := list(_spots_in(declared, start)))]
    made = []
    for start, spots in rng.choices(options, k=count) if options else ():
        shape = rng.choice(list({id(spot[1]): spot[1] for spot in spots}.values()))
        alike = [spot for spot in spots if spot[1] is shape]
        chosen = rng.sample(alike, rng.choice((1, min(2, len(alike)), len(alike))))
        pool = [rng.choice(_UNHASHABLE), rng.choice(rng.choice((_HASHABLE, _UNHASHABLE)))]
        for way, _, value, hashable in chosen:
            if shape.kind != "any":
                odd = rng.choice(_other_members(shape, value, hashable) or [value])
            elif hashable or shape.abstract == "Hashable" or rng.random() < 0.3:
                odd = rng.choice(_HASHABLE)
            else:
                odd = rng.choice(pool)  # so that equal ones meet
            start = paths.replaced(start, way, odd)
        made.append(start)
    for start, spots in rng.choices(options, k=count // 4) if options else ():
        made.append(_with_equals(start, spots, rng))
    rng.shuffle(made)
    return made


def _with_equals(start: Recipe, spots: list[_Spot], rng: random.Random) -> Recipe:
    """Wherever any value is allowed, in every parameter, it gets one of some that are equal but differ in type."""
    equals = rng.choice(_EQUALS)
    for way, shape, _, _ in spots:
        if shape.kind == "any":
            start = paths.replaced(start, way, rng.choice(equals))
    return start


def _spots_in(declared: list[Field], arguments: Recipe) -> Iterator[_Spot]:
    by_name = {field.name: field.shape for field in declared}
    for number, (name, value) in enumerate(arguments):
        if name in by_name:
            yield from _spots(by_name[name], value, (number, 1), hashable=False)


def _spots(shape: Shape, value: Recipe, way: paths.Way, hashable: bool) -> Iterator[_Spot]:
    if shape.kind == "any" or shape.abstract:
        yield way, shape, value, hashable
    if shape.kind == "union":
        kind = shapes.sort_of(value)[0]
        for option in [each for each in shape.options if each.kind in (kind, "any")][:1]:
            yield from _spots(option, value, way, hashable)
    elif shape.kind in ("items", "fixed") and shapes.sort_of(value)[0] == "items" and not shape.dtype:
        tag = () if isinstance(value, list) else (next(iter(value)),)
        inner = shape.items if shape.kind == "fixed" else [shape.inner] * _MOST_ITEMS
        in_set = tag in (("set",), ("frozenset",))
        for index, (part, item) in enumerate(zip(inner, shapes.contents(value), strict=False)):
            yield from _spots(part, item, (*way, *tag, index), hashable or in_set)
    elif shape.kind == "mapping" and shapes.sort_of(value) == ("mapping",):
        for index, (key, item) in enumerate(value["dict"][:_MOST_ITEMS]):
            yield from _spots(shape.key or shapes.ANY, key, (*way, "dict", index, 0), hashable=True)
            yield from _spots(shape.inner, item, (*way, "dict", index, 1), hashable)
    elif shape.kind in ("keyed", "instance") and isinstance(value, dict) and next(iter(value)) != "iter":
        tag_name = "with" if "with" in value else "dict"
        fields = {field.name: field.shape for field in shape.fields}
        for index, (name, item) in enumerate(value.get(tag_name, ())):
            if isinstance(name, str) and name in fields:
                yield from _spots(fields[name], item, (*way, tag_name, index, 1), hashable)


def _other_members(shape: Shape, value: Recipe, hashable: bool) -> list[Recipe]:
    """The same contents, in other types that the abstract one covers."""
    if hashable or not shapes.is_collection(value):
        return []
    items = shapes.contents(value)
    if shapes.sort_of(value) == ("mapping",):
        if shape.kind != "mapping":
            return []
        names = ["collections:OrderedDict", "collections:UserDict", "collections:ChainMap"]
        if shape.abstract == "Mapping":
            names.append("types:MappingProxyType")
        if shape.inner.kind == "int":
            names.append("collections:Counter")
        mappings = [_made(name, value) for name in names]
        if factory := _FACTORIES.get(shape.inner.kind):
            pairs = [["factory", {"name": f"builtins:{factory}"}], ["value", value]]
            mappings.append({"made": "collections:defaultdict", "with": pairs})
        return mappings
    if shape.abstract in ("Set", "MutableSet"):
        return [{"frozenset": items}, _keys(items)] if shape.abstract == "Set" else []
    found = [_made("collections:UserList", items), {"deque": items}]
    if shape.abstract == "MutableSequence":
        return found
    found.append({"tuple": items})
    if shape.inner.kind in ("int", "any"):
        found.append({"made": "builtins:range", "with": [["start", 0], ["stop", len(items)]]})
    if shape.abstract in ("Sequence", "Reversible"):
        return found
    if all(map(_is_hashable, items)):
        found += [{"set": items}, {"frozenset": items}, _keys(items)]
    if shape.abstract == "Iterable":
        found.append({"iter": items})
    return found


def _keys(items: list[Recipe]) -> Recipe:
    return _made("builtins:dict.keys", shapes.mapping([[each, None] for each in items]))


def _made(name: str, argument: Recipe) -> Recipe:
    return {"made": name, "with": [["value", argument]]}


def _is_hashable(item: Recipe) -> bool:
    """And placed in a set alike in every process, as None and NaN are not."""
    if isinstance(item, dict):
        return "bytes" in item or ("tuple" in item and all(map(_is_hashable, item["tuple"])))
    return isinstance(item, (int, float, str)) and item == item
