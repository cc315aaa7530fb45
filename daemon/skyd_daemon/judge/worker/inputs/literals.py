"""Finds the numbers and texts that are written in code, and texts that its regular expressions match."""

import ast
import operator
import re
from functools import lru_cache
from typing import Any

from skyd_daemon.judge.worker.inputs.edge_cases import Constants, matches

_FOLDED = {ast.Pow: operator.pow, ast.LShift: operator.lshift, ast.Mult: operator.mul}
_LONGEST_TEXT = 40
_MOST_PATTERNS = 4


def constants(sources: tuple[str, ...]) -> Constants:
    """Those of the earlier sources come first, should there be too many."""
    found = list(dict.fromkeys(each for source in sources for each in _literals(source)))
    numbers = [each for each in found if not isinstance(each, str)]
    return Constants(tuple(numbers[:60]), tuple(each for each in found if isinstance(each, str))[:40])


@lru_cache(maxsize=32)
def _literals(source: str) -> list[Any]:
    try:
        nodes = list(ast.walk(ast.parse(source)))
    except SyntaxError:  # it is for a later Python than ours
        return [int(each) for each in re.findall(r"\b[1-9]\d{0,18}\b", source)] + re.findall(
            r"[\"'](.{0,20}?)[\"']", source
        )
    prose = {id(node.value) for node in nodes if isinstance(node, ast.Expr)}
    prose |= {id(part) for node in nodes if isinstance(node, ast.Raise) for part in ast.walk(node)}
    values = (_value(node) for node in nodes if id(node) not in prose)
    found = [each for each in values if type(each) in (int, float) or (type(each) is str and len(each) < _LONGEST_TEXT)]
    patterns = list(filter(None, map(_pattern, nodes)))[:_MOST_PATTERNS]
    return found + [text for pattern in patterns for text in matches(pattern)]


def _pattern(node: ast.AST) -> str | None:
    match node:
        case ast.Call(ast.Attribute(ast.Name("re"), name), [ast.Constant(str(pattern)), *_]) if name != "escape":
            return pattern
    return None


def _value(node: ast.AST) -> Any:
    """With `10**6` and `1 << 20` worked out."""
    if isinstance(node, ast.BinOp) and type(node.op) in _FOLDED:
        left, right = _value(node.left), _value(node.right)
        small = (
            type(left) is type(right) is int and left < 2**64 and right < (2**64 if type(node.op) is ast.Mult else 65)
        )
        return _FOLDED[type(node.op)](left, right) if small else None
    return node.value if isinstance(node, ast.Constant) else None
