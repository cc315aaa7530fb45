"""When two trees (see `runner.trees`) are the same: exactly, but for floats, whose tolerance follows their scale."""

import heapq
import json
import math
import statistics
from collections import Counter
from dataclasses import dataclass, replace
from typing import Any

from skyd_daemon.judge.worker_api import EstimateScale, InputSpace, Scale

Tree = Any

# Where terms cancel, what is left is mostly rounding error, whose size comes from the terms and not from the result.
_CANCELLING = 1e-3
_COARSER = {"float32": 1e4, "complex64": 1e4, "float16": 1e7}


@dataclass(frozen=True)
class FloatTolerance:
    """Floats may differ by `tolerance` as a share of their own size, or by `floor`."""

    tolerance: float
    floor: float

    @classmethod
    def on(cls, space: InputSpace, recipe: str) -> "FloatTolerance":
        """It takes two terms to cancel, so the scale is that of the second largest."""
        sizes = (each for each in _sizes(json.loads(recipe), int, float) if each != space.scale.sentinel)
        scale = space.scale.gain * min(heapq.nlargest(2, sizes), default=0)
        return cls(space.tolerance, space.tolerance * _CANCELLING * scale)

    def same(self, ours: Tree, theirs: Tree) -> bool:
        if type(ours) is not type(theirs):
            return False
        if isinstance(ours, float):
            close = math.isclose(ours, theirs, rel_tol=self.tolerance, abs_tol=self.floor)
            return close or (math.isnan(ours) and math.isnan(theirs))
        if isinstance(ours, list):
            return len(ours) == len(theirs) and all(map(self._within(ours).same, ours, theirs))
        return bool(ours == theirs)

    def _within(self, tree: list[Tree]) -> "FloatTolerance":
        """An array of short floats has fewer digits to agree on."""
        if len(tree) == 3 and tree[0] in ("seq", "object") and isinstance(tree[2], list):
            kind = tree[1] if tree[0] == "seq" else str(tree[2][:2]) if tree[2][:1] == ["dtype"] else ""
            if factor := next((factor for name, factor in _COARSER.items() if name in kind), None):
                return replace(self, tolerance=min(self.tolerance * factor, 0.1), floor=self.floor * factor * 50)
        return self


def gauge(call: EstimateScale) -> Scale:
    given = [set(_sizes(json.loads(recipe), int, float)) for recipe in call.recipes]
    largest = Counter(max(each) for each in given if each).most_common(1)
    sentinel = largest[0][0] if largest and largest[0][1] > len(given) / 2 else 0.0
    gains = []
    for sizes, seen in zip(given, map(json.loads, call.seen), strict=True):
        made = _sizes(seen.get("returned"), float) or _sizes(seen["arguments"], float)
        if made and sizes - {sentinel}:
            gains.append(statistics.median_low(made) / max(sizes - {sentinel}))
    return Scale(min(1.0, statistics.median(gains)) if gains else 0.0, sentinel)


def _sizes(tree: Tree, *kinds: type) -> list[float]:
    """The magnitudes of its numbers, but for zero and the infinite."""
    if isinstance(tree, (list, dict)):
        return [size for each in (tree if isinstance(tree, list) else tree.values()) for size in _sizes(each, *kinds)]
    return [float(abs(tree))] if type(tree) in kinds and 0 < abs(tree) < 1e300 else []
