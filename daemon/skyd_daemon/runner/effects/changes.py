"""Lists the parts that differ between two trees of one value, so that a report need not hold the whole value.

A tree is a scalar or `[form, type, parts]`: see `values/trees.py`.
"""

import json
import marshal
from collections.abc import Iterator
from typing import Any

Change = list[Any]
"""A pair: the name of a part, such as `SEEN['a']`, and that part's new tree."""

ABSENT = ["text", "absent", "nothing"]
"""The tree of a part that does not exist."""

MARSHAL_VERSION = 2
"""The last format in which equal values have equal bytes. Later ones also record which objects are shared."""


def changes(name: str, before: Any, after: Any) -> Iterator[Change]:
    """Yield the smallest parts of the value called `name` that have changed."""
    if _are_equal(before, after):
        return
    has_same_type = isinstance(before, list) and isinstance(after, list) and before[:2] == after[:2]
    form = after[0] if has_same_type else None
    if form in ("map", "object"):
        yield from _changes_in_mapping(name, before, after)
    elif form == "seq":
        yield from _changes_in_sequence(name, before, after)
    elif form == "set":
        yield from _changes_in_set(name, before, after)
    else:
        yield [name, after]


def _are_equal(first: Any, second: Any) -> bool:
    """Compare two trees by their bytes. Unlike `==`, that tells 1 from True, and finds NaN equal to itself."""
    return marshal.dumps(first, MARSHAL_VERSION) == marshal.dumps(second, MARSHAL_VERSION)


def _changes_in_mapping(name: str, before: Any, after: Any) -> Iterator[Change]:
    """Yield the changes in a dictionary's entries, or in an object's attributes."""
    form, _, keys_and_values = after
    old_parts = _parts_by_label(before)
    new_parts = _parts_by_label(after)
    kept_labels = [label for label in old_parts if label in new_parts]
    is_reordered = form == "map" and kept_labels != list(new_parts)[: len(kept_labels)]
    labels_collide = 2 * len(new_parts) != len(keys_and_values)
    if is_reordered or labels_collide:
        yield [name, after]
        return
    for label in old_parts:
        if label not in new_parts:
            yield [name + label, ABSENT]
    for label, tree in new_parts.items():
        yield from changes(name + label, old_parts.get(label, ABSENT), tree)


def _parts_by_label(tree: Any) -> dict[str, Any]:
    """The parts of an object or a map, by the text that selects each one: `.size` or `['key']`."""
    form, _, keys_and_values = tree
    pairs = zip(keys_and_values[::2], keys_and_values[1::2], strict=True)
    if form == "object":
        return {f".{attribute}" if attribute else "": part for attribute, part in pairs}
    return {f"[{_key_text(key)}]": part for key, part in pairs}


def _key_text(key: Any) -> str:
    if not isinstance(key, list):
        return repr(key)
    if key[:2] == ["seq", "tuple"]:
        return f"({', '.join(map(_key_text, key[2]))})"
    if key[0] == "text":
        return str(key[2])
    return json.dumps(key)


def _changes_in_sequence(name: str, before: Any, after: Any) -> Iterator[Change]:
    form, type_name, new_items = after
    old_items = before[2]
    old_length = len(old_items)
    was_appended_to = old_length > 0 and _are_equal(old_items, new_items[:old_length])
    if was_appended_to:
        yield [f"{name}[{old_length}:]", [form, type_name, new_items[old_length:]]]
    elif old_length == len(new_items):
        for index, (old_item, new_item) in enumerate(zip(old_items, new_items, strict=True)):
            yield from changes(f"{name}[{index}]", old_item, new_item)
    else:
        yield [name, after]


def _changes_in_set(name: str, before: Any, after: Any) -> Iterator[Change]:
    form, type_name, new_items = after
    old_texts = set(map(repr, before[2]))
    added_items = [item for item in new_items if repr(item) not in old_texts]
    nothing_was_removed = len(old_texts) + len(added_items) == len(new_items)
    if nothing_was_removed:
        yield [f"what is new in {name}", [form, type_name, added_items]]
    else:
        yield [name, after]
