"""Decides whether two trees are the same. They must match exactly, except that floats may differ a little."""

import dataclasses
import math

from .formats import Node, Tree

# Short floats have fewer digits to agree on. Within an array of them, the tolerance is so many times wider.
_WIDENING_BY_DTYPE = {"float32": 1e4, "complex64": 1e4, "float16": 1e7}
_EXTRA_WIDENING_OF_FLOOR = 50
_WIDEST_RELATIVE = 0.1


@dataclasses.dataclass(frozen=True)
class FloatTolerance:
    """How far two floats may differ: by the share `relative` of their size, or by the amount `floor`."""

    relative: float
    floor: float

    def same(self, expected: Tree, found: Tree) -> bool:
        """Return whether two trees are the same. NaN equals itself, and 1 equals neither 1.0 nor True."""
        if type(expected) is not type(found):
            return False
        if isinstance(expected, float) and isinstance(found, float):
            is_close = math.isclose(expected, found, rel_tol=self.relative, abs_tol=self.floor)
            return is_close or (math.isnan(expected) and math.isnan(found))
        if isinstance(expected, list) and isinstance(found, list):
            # Nodes and their lists of parts are both lists, and both are compared item by item.
            return len(expected) == len(found) and all(map(self._inside(expected).same, expected, found))
        return expected == found

    def _inside(self, node: Node) -> "FloatTolerance":
        """Return the tolerance for the parts of a node."""
        dtype_text = _text_naming_dtype(node)
        if dtype_text:
            for dtype, factor in _WIDENING_BY_DTYPE.items():
                if dtype in dtype_text:
                    relative = min(self.relative * factor, _WIDEST_RELATIVE)
                    return FloatTolerance(relative, self.floor * factor * _EXTRA_WIDENING_OF_FLOOR)
        return self


def _text_naming_dtype(node: Node) -> str:
    """A NumPy array has its dtype in its type name, and a pandas column has it as its first part."""
    match node:
        case ["seq", str(type_name), list()]:
            return type_name
        case ["object", _, ["dtype", dtype, *_]]:
            return str(dtype)
    return ""
