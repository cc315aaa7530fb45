"""When two trees (see `runner.trees`) are the same: exactly, but for floats, whose tolerance follows their scale."""

import json
import math
import statistics
from dataclasses import dataclass, replace
from typing import Any

from skyd_daemon.problems.function.calls import Domain, Gauge

Tree = Any

# Where terms cancel, what is left is mostly rounding error, whose size comes from the terms and not from the result.
_CANCELLING = 1e-3
_COARSER = {"float32": 1e4, "complex64": 1e4, "float16": 1e7}


@dataclass(frozen=True)
class Closeness:
    """Floats may differ by `tolerance` as a share of their own size, or by `floor`."""

    tolerance: float
    floor: float

    @classmethod
    def on(cls, domain: Domain, recipe: str, returned: Tree) -> "Closeness":
        scale = max(_largest(returned, float), domain.gain * _largest(json.loads(recipe), int, float))
        return cls(domain.tolerance, domain.tolerance * _CANCELLING * scale)

    def same(self, ours: Tree, theirs: Tree) -> bool:
        if type(ours) is not type(theirs):
            return False
        if isinstance(ours, float):
            close = math.isclose(ours, theirs, rel_tol=self.tolerance, abs_tol=self.floor)
            return close or (math.isnan(ours) and math.isnan(theirs))
        if isinstance(ours, list):
            return len(ours) == len(theirs) and all(map(self._within(ours).same, ours, theirs))
        return bool(ours == theirs)

    def _within(self, tree: list[Tree]) -> "Closeness":
        """An array of short floats has fewer digits to agree on."""
        if len(tree) == 3 and tree[0] in ("seq", "object") and isinstance(tree[2], list):
            kind = tree[1] if tree[0] == "seq" else str(tree[2][:2]) if tree[2][:1] == ["dtype"] else ""
            if factor := next((factor for name, factor in _COARSER.items() if name in kind), None):
                return replace(self, tolerance=min(self.tolerance * factor, 0.1), floor=self.floor * factor * 50)
        return self


def gauge(call: Gauge) -> float:
    """How large its floats are beside its inputs, up to 1, so that results that are tiny by nature get no slack."""
    gains = []
    for recipe, seen in zip(call.recipes, call.seen, strict=True):
        given, made = _largest(json.loads(recipe), int, float), _largest(json.loads(seen).get("returned"), float)
        if given and made:
            gains.append(made / given)
    return min(1.0, statistics.median(gains)) if gains else 0.0


def _largest(tree: Tree, *kinds: type) -> float:
    if isinstance(tree, (list, dict)):
        return max((_largest(each, *kinds) for each in (tree if isinstance(tree, list) else tree.values())), default=0)
    return float(abs(tree)) if type(tree) in kinds and abs(tree) < 1e300 else 0.0
