"""Ranks a project's tests by how likely they are to reach some names."""

import itertools
import os
import re
from collections.abc import Collection, Iterable
from typing import Any

from ..test_paths import is_collected
from .tree import read_source

_MOST_VARIANTS = 30
_MOST_NAMESAKES = 200
_WORD = re.compile(r"[A-Za-z][a-z]{3,}")


def mentions(text: str, names: Collection[str]) -> int:
    """How many of the names a text has, as whole words or between underscores."""
    return sum(name in text and bool(re.search(rf"(?<![^\W_]){re.escape(name)}(?![^\W_])", text)) for name in names)


def ranked(root: str, files: Iterable[str], names: Collection[str], modules: Collection[str]) -> list[str]:
    """Return the test files among `files`. Those that are named after one of the `modules` come first."""

    def rank(file: str) -> tuple[bool, int, str]:
        text = read_source(os.path.join(root, file))
        return not mentions(os.path.basename(file), modules), -mentions(text, [*names, *modules]), file

    return sorted(filter(is_collected, files), key=rank)


def likeliest_first(items: list[Any], names: Collection[str]) -> list[Any]:
    """Order pytest's items, with an even sample of each test's parameters first. A class's stay together."""
    variants: dict[str, list[Any]] = {}
    for item in items:
        variants.setdefault(item.nodeid.partition("[")[0], []).append(item)
    groups: dict[str, list[Any]] = {}
    for test, of_test in variants.items():
        group = "::".join(test.split("::")[:2])
        groups.setdefault(group, []).extend(of_test[:: len(of_test) // _MOST_VARIANTS + 1])

    def mentions_none(group: list[Any]) -> bool:
        codes = {getattr(getattr(item, "function", None), "__code__", None) for item in group}
        return not any(name in names for code in filter(None, codes) for name in code.co_names)

    sample = [item for group in sorted(groups.values(), key=mentions_none) for item in group]
    sample = list(dict.fromkeys(_named_after(sample, names) + sample))
    sampled = set(sample)
    others = [[item for item in of_test if item not in sampled] for of_test in variants.values()]
    return sample + [item for turn in itertools.zip_longest(*others) for item in turn if item]


def _named_after(items: list[Any], names: Collection[str]) -> list[Any]:
    """Return the items whose names have the most words of these names, in the order in which they are."""
    words = {word.lower() for name in names for word in _WORD.findall(name)}
    counts = {item: sum(word in item.name.partition("[")[0].lower() for word in words) for item in items}
    best = set(sorted(filter(counts.get, items), key=counts.__getitem__, reverse=True)[:_MOST_NAMESAKES])
    return [item for item in items if item in best]
