"""Puts in values that an annotation allows but few examples show: None for `Any`, say, or a deque for `Sequence`."""

import random
from collections.abc import Iterator
from dataclasses import dataclass

from skyd_daemon.judge.worker.inputs import paths, recipes, shapes
from skyd_daemon.judge.worker.inputs.infer import type_of
from skyd_daemon.judge.worker.inputs.recipes import Arguments, Recipe
from skyd_daemon.judge.worker.inputs.shapes import Field, Kind, Role, Shape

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
# These do not keep to one protocol: a class has the methods of its instances, and an element can be iterated by index.
_OF_EVERY_KIND: tuple[Recipe, ...] = (
    *_HASHABLE,
    *_UNHASHABLE,
    {"iter": [1]},
    {"deque": [1]},
    {"name": "builtins:list"},
    {"name": "builtins:len"},
    {"made": "builtins:range", "with": [["stop", 2]]},
    {"made": "collections:UserString", "with": [["value", "a"]]},
    {"made": "collections:UserDict", "with": []},
    {"made": "fractions:Fraction", "with": [["value", 1]]},
    {"made": "xml.etree.ElementTree:Element", "with": [["tag", "a"]]},
)
_EQUAL_BUT_OF_OTHER_TYPES: tuple[tuple[Recipe, ...], ...] = ((1, True, 1.0), (0, False, 0.0))
_DEFAULTDICT_FACTORIES = {
    Kind.INT: "builtins:int",
    Kind.FLOAT: "builtins:float",
    Kind.STR: "builtins:str",
    Kind.ITEMS: "builtins:list",
    Kind.MAPPING: "builtins:dict",
    Kind.ANY: "builtins:list",
}
_MOST_ITEMS = 8


@dataclass(frozen=True)
class _Slot:
    """A part of an input that is declared as `Any` or as an abstract type, and so may hold other types."""

    path: paths.Path
    shape: Shape
    value: Recipe
    must_be_hashable: bool


def draw(declared: list[Field], starts: list[Arguments], count: int, rng: random.Random) -> list[Arguments]:
    """Return a little over `count` variations of the `starts`, or none if no annotation allows unusual values."""
    with_slots = []
    for start in starts:
        slots = list(_slots_in(declared, start))
        if slots:
            with_slots.append((start, slots))
    if not with_slots:
        return []
    drawn = [_with_unusual(start, slots, rng) for start, slots in rng.choices(with_slots, k=count)]
    drawn += [_with_equal(start, slots, rng) for start, slots in rng.choices(with_slots, k=count // 4)]
    rng.shuffle(drawn)
    return drawn


def of_every_kind(declared: list[Field], examples: list[Arguments]) -> list[list[Arguments]]:
    """For each parameter that has no type, and examples of unrelated ones: inputs with all kinds of value there."""
    groups = []
    for field in declared:
        starts = [example for example in examples if field.name in dict(example)]
        kinds = {type_of(dict(start)[field.name]).kind for start in starts} - {Kind.NONE}
        are_unrelated = len(kinds) > 1 and not kinds <= {Kind.INT, Kind.FLOAT, Kind.BOOL}
        is_single = not (field.role.is_receiver or field.role in (Role.VAR_POSITIONAL, Role.VAR_KEYWORD))
        if are_unrelated and is_single and field.shape.kind in (Kind.ANY, Kind.UNKNOWN):
            start = dict(starts[0])
            groups.append([list(map(list, (start | {field.name: value}).items())) for value in _OF_EVERY_KIND])
    return groups


def _with_unusual(arguments: Arguments, slots: list[_Slot], rng: random.Random) -> Arguments:
    """Choose one annotation, and fill one, two or all of the slots that it declares."""
    shapes_by_id = {id(slot.shape): slot.shape for slot in slots}
    shape = rng.choice(list(shapes_by_id.values()))
    alike = [slot for slot in slots if slot.shape is shape]
    chosen = rng.sample(alike, rng.choice((1, min(2, len(alike)), len(alike))))
    # The pool is small, so that equal values meet.
    pool = [rng.choice(_UNHASHABLE), rng.choice(rng.choice((_HASHABLE, _UNHASHABLE)))]
    for slot in chosen:
        if shape.kind is not Kind.ANY:
            new = rng.choice(_in_other_types(slot) or [slot.value])
        elif slot.must_be_hashable or shape.abstract == "Hashable" or rng.random() < 0.3:
            new = rng.choice(_HASHABLE)
        else:
            new = rng.choice(pool)
        arguments = paths.replaced(arguments, slot.path, new)
    return arguments


def _with_equal(arguments: Arguments, slots: list[_Slot], rng: random.Random) -> Arguments:
    """Fill every slot that takes any value, in every parameter, with values that are equal but differ in type."""
    equal_values = rng.choice(_EQUAL_BUT_OF_OTHER_TYPES)
    for slot in slots:
        if slot.shape.kind is Kind.ANY:
            arguments = paths.replaced(arguments, slot.path, rng.choice(equal_values))
    return arguments


def _slots_in(declared: list[Field], arguments: Arguments) -> Iterator[_Slot]:
    shape_by_name = {field.name: field.shape for field in declared}
    for index, (name, value) in enumerate(arguments):
        if name in shape_by_name:
            yield from _slots(shape_by_name[name], value, (index, 1), must_be_hashable=False)


def _slots(shape: Shape, value: Recipe, path: paths.Path, must_be_hashable: bool) -> Iterator[_Slot]:
    """Walk a value alongside its declared shape, for as far as the two agree."""
    if shape.kind is Kind.ANY or shape.abstract:
        yield _Slot(path, shape, value, must_be_hashable)

    value_type = type_of(value)
    match shape.kind:
        case Kind.UNION:
            matching = [option for option in shape.options if option.kind in (value_type.kind, Kind.ANY)]
            if matching:
                yield from _slots(matching[0], value, path, must_be_hashable)
        case Kind.ITEMS | Kind.FIXED if value_type.kind is Kind.ITEMS and not shape.dtype:
            items_path = path if value_type.tag == "list" else (*path, value_type.tag)
            item_shapes = shape.items if shape.kind is Kind.FIXED else [shape.inner] * _MOST_ITEMS
            is_set = value_type.tag in ("set", "frozenset")
            for index, (item_shape, item) in enumerate(zip(item_shapes, recipes.contents(value), strict=False)):
                yield from _slots(item_shape, item, (*items_path, index), must_be_hashable or is_set)
        case Kind.MAPPING if value_type.kind is Kind.MAPPING:
            for index, (key, item) in enumerate(value["dict"][:_MOST_ITEMS]):
                yield from _slots(shape.key or shapes.ANY, key, (*path, "dict", index, 0), must_be_hashable=True)
                yield from _slots(shape.inner, item, (*path, "dict", index, 1), must_be_hashable)
        case Kind.KEYED | Kind.INSTANCE if value_type.kind in (Kind.MAPPING, Kind.INSTANCE):
            pairs_key = "with" if value_type.kind is Kind.INSTANCE else "dict"
            shape_by_name = {field.name: field.shape for field in shape.fields}
            for index, (name, item) in enumerate(value[pairs_key]):
                if isinstance(name, str) and name in shape_by_name:
                    yield from _slots(shape_by_name[name], item, (*path, pairs_key, index, 1), must_be_hashable)


def _in_other_types(slot: _Slot) -> list[Recipe]:
    """Return the same contents in the other types that the slot's abstract type covers."""
    if slot.must_be_hashable or not recipes.is_collection(slot.value):
        return []
    if recipes.tag_of(slot.value) != "dict":
        return _other_collections(slot.shape, recipes.contents(slot.value))
    if slot.shape.kind is Kind.MAPPING:
        return _other_mappings(slot.shape, slot.value)
    return []


def _other_mappings(shape: Shape, mapping: Recipe) -> list[Recipe]:
    class_names = ["collections:OrderedDict", "collections:UserDict", "collections:ChainMap"]
    if shape.abstract == "Mapping":
        class_names.append("types:MappingProxyType")
    if shape.inner.kind is Kind.INT:
        class_names.append("collections:Counter")
    found = [_made(name, mapping) for name in class_names]
    factory = _DEFAULTDICT_FACTORIES.get(shape.inner.kind)
    if factory:
        found.append({"made": "collections:defaultdict", "with": [["factory", {"name": factory}], ["value", mapping]]})
    return found


def _other_collections(shape: Shape, items: list[Recipe]) -> list[Recipe]:
    """Apart from the sets, each abstract type here covers all that the one before it does, and more."""
    if shape.abstract == "MutableSet":
        return []
    if shape.abstract == "Set":
        return [{"frozenset": items}, _dict_keys(items)]

    found = [_made("collections:UserList", items), {"deque": items}]
    if shape.abstract == "MutableSequence":
        return found
    found.append({"tuple": items})
    if shape.inner.kind in (Kind.INT, Kind.ANY):
        found.append({"made": "builtins:range", "with": [["start", 0], ["stop", len(items)]]})
    if shape.abstract in ("Sequence", "Reversible"):
        return found
    if all(map(_has_steady_hash, items)):
        found += [{"set": items}, {"frozenset": items}, _dict_keys(items)]
    if shape.abstract == "Iterable":
        found.append({"iter": items})
    return found


def _dict_keys(items: list[Recipe]) -> Recipe:
    return _made("builtins:dict.keys", recipes.mapping([[item, None] for item in items]))


def _made(name: str, argument: Recipe) -> Recipe:
    return {"made": name, "with": [["value", argument]]}


def _has_steady_hash(item: Recipe) -> bool:
    """Return whether an item is hashable, and has the same place in a set in every process. None and NaN do not."""
    match item:
        case {"bytes": _}:
            return True
        case {"tuple": items}:
            return all(map(_has_steady_hash, items))
    return isinstance(item, (int, float, str)) and item == item
