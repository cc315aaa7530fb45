"""Finds the numbers and texts that are written in code, and texts that its regular expressions match."""

import ast
import re
from dataclasses import dataclass
from functools import lru_cache

from hypothesis import strategies as st
from hypothesis.errors import HypothesisException

from skyd_daemon.judge.worker.inputs import seeded

_MOST_NUMBERS = 60
_MOST_TEXTS = 40
_LONGEST_TEXT = 40

_MOST_PATTERNS = 4
_MATCHES_PER_PATTERN = 12
_MOST_CHANGED_PATTERNS = 8
_MATCHES_PER_CHANGED_PATTERN = 30
_MARKS = ".-_/:@ "
_LONGEST_MATCH = 60
_ASCII = st.characters(codec="ascii")

# Arithmetic on literals is worked out only within these limits, so that it stays quick.
_OPERAND_LIMIT = 2**64
_LARGEST_EXPONENT = 64

_Literal = int | float | str


@dataclass(frozen=True)
class Constants:
    """The literals in the code under test. Its behaviour is likely to change at or near them."""

    numbers: tuple[int | float, ...] = ()
    strings: tuple[str, ...] = ()

    @property
    def ints(self) -> list[int]:
        """The integers, with their neighbours and their negatives."""
        nearby = set()
        for number in self.numbers:
            if isinstance(number, int):
                nearby |= {number - 1, number, number + 1, -number - 1, -number, -number + 1}
        return sorted(nearby)


def constants(sources: tuple[str, ...]) -> Constants:
    """Return the constants in these pieces of code. If there are too many, those of the earlier pieces are kept."""
    distinct = dict.fromkeys(literal for source in sources for literal in _literals(source))
    numbers = [literal for literal in distinct if not isinstance(literal, str)]
    texts = [literal for literal in distinct if isinstance(literal, str)]
    return Constants(tuple(numbers[:_MOST_NUMBERS]), tuple(texts[:_MOST_TEXTS]))


@lru_cache(maxsize=32)
def _literals(source: str) -> list[_Literal]:
    try:
        nodes = list(ast.walk(ast.parse(source)))
    except SyntaxError:  # it is for a later Python than ours
        return _literals_without_parsing(source)

    prose = _prose_nodes(nodes)
    found: list[_Literal] = []
    for node in nodes:
        literal = None if node in prose else _literal(node)
        is_long_text = isinstance(literal, str) and len(literal) >= _LONGEST_TEXT
        if literal is not None and not is_long_text:
            found.append(literal)
    for pattern in _patterns_in(source)[:_MOST_PATTERNS]:
        found += _texts_matching(pattern, _MATCHES_PER_PATTERN)
    return found


def texts_for_changed_patterns(rewrite: str, original: tuple[str, ...]) -> list[str]:
    """If the versions have other regular expressions, return texts that match those, or nearly do."""
    new, old = _patterns_in(rewrite), [pattern for source in original for pattern in _patterns_in(source)]
    changed = [pattern for pattern in dict.fromkeys([*old, *new]) if (pattern in new) != (pattern in old)]
    # Within a larger change, the rewrite's code has the original's too, so a pattern in both may be the replaced one.
    patterns = list(dict.fromkeys([*changed, *old]))[:_MOST_CHANGED_PATTERNS] if changed else []
    texts = []
    for pattern in patterns:
        matches = _texts_matching(pattern, _MATCHES_PER_CHANGED_PATTERN)
        texts += [*matches, *_with_punctuation_of(pattern, min(matches, key=len, default=""))]
    return texts


def _with_punctuation_of(pattern: str, text: str) -> list[str]:
    """A class of characters seldom gives its one dot or dash by chance, so put those in each place."""
    marks = dict.fromkeys(character for character in pattern if character in _MARKS)
    texts = [text[:place] + mark + text[place + 1 :] for place in range(len(text)) for mark in marks]
    return texts[:_MATCHES_PER_CHANGED_PATTERN]


@lru_cache(maxsize=32)
def _patterns_in(source: str) -> list[str]:
    try:
        return list(filter(None, map(_pattern, ast.walk(ast.parse(source)))))
    except SyntaxError:
        return []


def _literals_without_parsing(source: str) -> list[_Literal]:
    integers = re.findall(r"\b[1-9]\d{0,18}\b", source)
    texts = re.findall(r"[\"'](.{0,20}?)[\"']", source)
    return [*map(int, integers), *texts]


def _prose_nodes(nodes: list[ast.AST]) -> set[ast.AST]:
    """Return the nodes of docstrings and error messages, which decide nothing."""
    prose: set[ast.AST] = set()
    for node in nodes:
        if isinstance(node, ast.Expr):
            prose.add(node.value)
        elif isinstance(node, ast.Raise):
            prose.update(ast.walk(node))
    return prose


def _literal(node: ast.AST) -> _Literal | None:
    """Return the number or text that a node stands for, with the likes of `10**6` and `1 << 20` worked out."""
    if isinstance(node, ast.Constant):
        value = node.value
        return value if isinstance(value, _Literal) and not isinstance(value, bool) else None
    if not isinstance(node, ast.BinOp) or not isinstance(node.op, ast.Mult | ast.Pow | ast.LShift):
        return None

    left, right = _literal(node.left), _literal(node.right)
    if not isinstance(left, int) or not isinstance(right, int) or left >= _OPERAND_LIMIT:
        return None
    if isinstance(node.op, ast.Mult):
        return left * right if right < _OPERAND_LIMIT else None
    if right > _LARGEST_EXPONENT:
        return None
    return int(left**right) if isinstance(node.op, ast.Pow) else left << right


def _pattern(node: ast.AST) -> str | None:
    """Return the regular expression in a call such as `re.match("a+", text)`."""
    match node:
        case ast.Call(ast.Attribute(ast.Name("re"), name), [ast.Constant(str(pattern)), *_]) if name != "escape":
            return pattern
    return None


@lru_cache(maxsize=64)
def _texts_matching(pattern: str, count: int) -> list[str]:
    try:
        strategy = st.from_regex(pattern, fullmatch=True, alphabet=_ASCII)
        texts = seeded.examples(strategy, count, seed=pattern)
    except (re.error, HypothesisException):
        return []
    return [text for text in texts if len(text) < _LONGEST_MATCH]
