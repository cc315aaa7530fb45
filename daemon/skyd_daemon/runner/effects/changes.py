"""Says what differs between two trees (see `trees`) of one value, so that a report need not hold the rest."""

import json
import marshal
from collections.abc import Iterator
from typing import Any

Change = list[Any]
"""The name of a part, such as `SEEN['a']`, and its new tree."""

ABSENT = ["text", "absent", "nothing"]


def changes(name: str, before: Any, after: Any) -> Iterator[Change]:
    if _are_equal(before, after):
        return
    if not (isinstance(before, list) and isinstance(after, list) and before[:2] == after[:2]):
        yield [name, after]
    elif after[0] in ("map", "object"):
        yield from _in_pairs(name, before, after)
    elif after[0] == "seq":
        yield from _in_sequence(name, before, after)
    elif after[0] == "set":
        yield from _in_set(name, before, after)
    else:
        yield [name, after]


def _are_equal(first: Any, second: Any) -> bool:
    """By their bytes, which tell 1 from True, and take NaN for itself."""
    return marshal.dumps(first, 2) == marshal.dumps(second, 2)


def _in_pairs(name: str, before: Any, after: Any) -> Iterator[Change]:
    old, new = _by_label(before), _by_label(after)
    kept = [label for label in old if label in new]
    is_reordered = after[0] == "map" and kept != list(new)[: len(kept)]
    if is_reordered or 2 * len(new) != len(after[2]):  # two parts have one label
        yield [name, after]
        return
    for label in old:
        if label not in new:
            yield [name + label, ABSENT]
    for label, tree in new.items():
        yield from changes(name + label, old.get(label, ABSENT), tree)


def _by_label(tree: Any) -> dict[str, Any]:
    form, _, parts = tree
    if form == "object":
        return {f".{key}" if key else "": part for key, part in zip(parts[::2], parts[1::2], strict=True)}
    return {f"[{_key_text(key)}]": part for key, part in zip(parts[::2], parts[1::2], strict=True)}


def _key_text(key: Any) -> str:
    if not isinstance(key, list):
        return repr(key)
    if key[:2] == ["seq", "tuple"]:
        return f"({', '.join(map(_key_text, key[2]))})"
    return key[2] if key[0] == "text" else json.dumps(key)


def _in_sequence(name: str, before: Any, after: Any) -> Iterator[Change]:
    form, kind, items = after
    count = len(before[2])
    if count and _are_equal(before[2], items[:count]):
        yield [f"{name}[{count}:]", [form, kind, items[count:]]]
    elif count == len(items):
        for index, (old, new) in enumerate(zip(before[2], items, strict=True)):
            yield from changes(f"{name}[{index}]", old, new)
    else:
        yield [name, after]


def _in_set(name: str, before: Any, after: Any) -> Iterator[Change]:
    form, kind, items = after
    old = set(map(repr, before[2]))
    added = [each for each in items if repr(each) not in old]
    if len(old) + len(added) == len(items):
        yield [f"what is new in {name}", [form, kind, added]]
    else:
        yield [name, after]
