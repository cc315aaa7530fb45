"""Draws small inputs that lean toward edge cases, with Hypothesis."""

import math
import string

from hypothesis import strategies as st

from skyd_daemon.judge.worker.inputs import recipes, seeded, shapes
from skyd_daemon.judge.worker.inputs.literals import Constants
from skyd_daemon.judge.worker.inputs.recipes import Arguments, Recipe
from skyd_daemon.judge.worker.inputs.shapes import Field, Kind, Shape

NON_ASCII = "éÉßİıſ٣²中😀\u00a0\u2028\u0301"
"""Characters that break assumptions about case, digits, spaces and line ends."""

_AWKWARD_CHARACTERS = string.printable + "\x1c\x85" + NON_ASCII
_EDGE_INTS = (
    255,
    256,
    2**15 - 1,
    2**16,
    2**31 - 1,
    2**31,
    -(2**31) - 1,
    2**53 + 1,
    2**63 - 1,
    2**64,
    10**40 - 1,
    -(10**20),
)
_EDGE_FLOATS = (0.0, -0.0, 0.1, 2.675, 1e-9, 1e16, 1e200, -1e200, math.inf, -math.inf, math.nan)
_MOST_ITEMS = 8

_Strategy = st.SearchStrategy[Recipe]


def draw(parameters: list[Field], constants: Constants, count: int, seed: str) -> list[Arguments]:
    """Return up to `count` inputs."""
    return seeded.examples(_Strategies(constants).pairs(parameters), count, seed)


class _Strategies:
    """Turns shapes into Hypothesis strategies that give recipes."""

    def __init__(self, constants: Constants) -> None:
        ints, texts = _ints(constants), _texts(constants)
        self._scalars: dict[Kind, _Strategy] = {
            Kind.NONE: st.none(),
            Kind.BOOL: st.booleans(),
            Kind.INT: ints,
            Kind.FLOAT: _floats(constants),
            Kind.STR: texts,
            Kind.BYTES: st.binary(max_size=10).map(lambda data: {"bytes": data.decode("latin-1")}),
            Kind.ANY: ints | texts,
        }

    def pairs(self, fields: list[Field]) -> _Strategy:
        """Return a strategy for `[name, recipe]` pairs, in the order of the fields. Optional ones may be missing."""
        required = {field.name: self._of(field.shape) for field in fields if not field.optional}
        optional = {field.name: self._of(field.shape) for field in fields if field.optional}
        chosen = st.fixed_dictionaries(required, optional=optional)
        return chosen.map(lambda values: [[field.name, values[field.name]] for field in fields if field.name in values])

    def _of(self, shape: Shape) -> _Strategy:
        most_items = 0 if shape.empty else _MOST_ITEMS
        match shape.kind:
            case Kind.CHOICE:
                return st.sampled_from(shape.values)
            case Kind.UNION:
                return st.one_of([self._of(option) for option in shape.usable_options])
            case Kind.FIXED:
                return st.tuples(*map(self._of, shape.items)).map(lambda items: {"tuple": list(items)})
            case Kind.ITEMS:
                item_shapes = [shape.inner]
                if shape.inner.kind is Kind.ANY:  # a list of mixed types often cannot even be sorted
                    item_shapes = [Shape(Kind.INT), Shape(Kind.STR), shape.inner]
                lists = st.one_of([st.lists(self._of(item), max_size=most_items) for item in item_shapes])
                return lists.map(lambda items: shapes.collection(shape, items))
            case Kind.MAPPING:
                pair = st.tuples(self._of(shape.key or shapes.ANY), self._of(shape.inner))
                return st.lists(pair, max_size=most_items).map(recipes.mapping)
            case Kind.KEYED | Kind.INSTANCE:
                return self.pairs(shape.usable_fields).map(lambda pairs: shapes.assembled(shape, pairs))
        examples = [st.sampled_from(shape.values)] if shape.values else []
        return st.one_of([*examples, self._scalars[shape.kind]])


def _ints(constants: Constants) -> _Strategy:
    return st.one_of(st.integers(-3, 6), st.integers(-100, 100), st.sampled_from([*constants.ints, *_EDGE_INTS]))


def _floats(constants: Constants) -> _Strategy:
    from_code = [float(number) for number in constants.numbers if abs(number) < recipes.HUGE]
    return st.one_of(
        st.integers(-8, 8).map(lambda halves: halves / 2),
        st.floats(-1e6, 1e6, allow_subnormal=False),
        st.sampled_from([*from_code, *_EDGE_FLOATS]),
    )


def _texts(constants: Constants) -> _Strategy:
    pieces = st.sampled_from([*constants.strings, "a", "b", "A", "ab", " ", "1"])
    return st.one_of(
        st.lists(pieces, max_size=2).map("".join),
        st.lists(pieces, max_size=10).map("".join),
        st.lists(pieces | st.sampled_from(_AWKWARD_CHARACTERS), max_size=10).map("".join),
    )
