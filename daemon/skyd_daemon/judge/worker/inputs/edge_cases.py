"""Small inputs that lean toward edge cases, drawn by Hypothesis."""

import functools
import math
import re
import string
import zlib
from dataclasses import dataclass

import hypothesis
from hypothesis import strategies as st

from skyd_daemon.judge.worker.inputs import shapes
from skyd_daemon.judge.worker.inputs.shapes import Field, Recipe, Shape

FOREIGN = "éÉßİıſ٣²中😀\u00a0\u2028\u0301"

_AWKWARD_CHARACTERS = string.printable + "\x1c\x85" + FOREIGN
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
_PLAIN_CHARACTERS = st.characters(codec="ascii")
_MATCHES = 12
_LONGEST_MATCH = 60


@dataclass(frozen=True)
class Constants:
    """The literals in the code under test, near which its behaviour may turn."""

    numbers: tuple[int | float, ...] = ()
    strings: tuple[str, ...] = ()

    @property
    def ints(self) -> list[int]:
        whole = [number for number in self.numbers if isinstance(number, int)]
        return sorted({sign * number + step for number in whole for step in (-1, 0, 1) for sign in (1, -1)})


def draw(parameters: list[Field], constants: Constants, count: int, seed: str) -> list[Recipe]:
    return _examples(_Strategies(constants).pairs(parameters), count, seed)


@functools.lru_cache(maxsize=64)
def matches(pattern: str) -> list[str]:
    """Some short texts that a regular expression matches."""
    try:
        found = _examples(st.from_regex(pattern, fullmatch=True, alphabet=_PLAIN_CHARACTERS), _MATCHES, pattern)
    except (re.error, hypothesis.errors.HypothesisException):
        return []
    return [each for each in found if len(each) < _LONGEST_MATCH]


def _examples(strategy: st.SearchStrategy[Recipe], count: int, seed: str) -> list[Recipe]:
    drawn: list[Recipe] = []

    @hypothesis.seed(zlib.crc32(seed.encode("utf-8", "replace")))
    @hypothesis.settings(
        max_examples=count,
        database=None,
        deadline=None,
        phases=[hypothesis.Phase.generate],
        suppress_health_check=list(hypothesis.HealthCheck),
    )
    @hypothesis.given(strategy)
    def collect(example: Recipe) -> None:
        drawn.append(example)

    collect()
    return drawn


class _Strategies:
    def __init__(self, constants: Constants) -> None:
        ints = st.one_of(st.integers(-3, 6), st.integers(-100, 100), st.sampled_from([*constants.ints, *_EDGE_INTS]))
        floats = st.one_of(
            st.integers(-8, 8).map(lambda halves: halves / 2),
            st.floats(-1e6, 1e6, allow_subnormal=False),
            st.sampled_from([*(float(each) for each in constants.numbers if abs(each) < 1e300), *_EDGE_FLOATS]),
        )
        pieces = st.sampled_from([*constants.strings, "a", "b", "A", "ab", " ", "1"])
        text = st.one_of(
            st.lists(pieces, max_size=2).map("".join),
            st.lists(pieces, max_size=10).map("".join),
            st.lists(pieces | st.sampled_from(_AWKWARD_CHARACTERS), max_size=10).map("".join),
        )
        self._scalars: dict[str, st.SearchStrategy[Recipe]] = {
            "none": st.none(),
            "bool": st.booleans(),
            "int": ints,
            "float": floats,
            "str": text,
            "bytes": st.binary(max_size=10).map(lambda data: {"bytes": data.decode("latin-1")}),
            "any": ints | text,
        }

    def pairs(self, fields: list[Field]) -> st.SearchStrategy[Recipe]:
        required = {field.name: self._of(field.shape) for field in fields if not field.optional}
        optional = {field.name: self._of(field.shape) for field in fields if field.optional}
        chosen = st.fixed_dictionaries(required, optional=optional)
        return chosen.map(lambda values: [[field.name, values[field.name]] for field in fields if field.name in values])

    def _of(self, shape: Shape) -> st.SearchStrategy[Recipe]:
        most = 0 if shape.empty else _MOST_ITEMS
        match shape.kind:
            case "choice":
                return st.sampled_from(shape.values)
            case "union":
                return st.one_of([self._of(option) for option in shape.usable_options])
            case "fixed":
                return st.tuples(*map(self._of, shape.items)).map(lambda items: {"tuple": list(items)})
            case "items":
                inner = [Shape("int"), Shape("str"), shape.inner] if shape.inner.kind == "any" else [shape.inner]
                lists = st.one_of([st.lists(self._of(each), max_size=most) for each in inner])
                return lists.map(lambda items: shapes.collection(shape, items))
            case "mapping":
                pair = st.tuples(self._of(shape.key or shapes.ANY), self._of(shape.inner))
                return st.lists(pair, max_size=most).map(shapes.mapping)
            case "keyed" | "instance":
                return self.pairs(shape.usable_fields).map(lambda pairs: shapes.assembled(shape, pairs))
        seen = [st.sampled_from(shape.values)] if shape.values else []
        return st.one_of([*seen, self._scalars[shape.kind]])
