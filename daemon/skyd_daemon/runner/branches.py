"""Compiles a second copy of the target's code, with probes that tell which way each call went.

A probe reports a *feature*. Those from 0 up are the branches, which users see. The negative ones are finer, and only
guide the search for inputs: each side of an `and` or `or`, and each way that a comparison can fall.
"""

import ast
import copy
import types
from collections.abc import Iterator, Sequence
from typing import Any

PROBE = "__skyd_probe__"

Definition = ast.FunctionDef | ast.AsyncFunctionDef

_SHOWN_CHARACTERS = 60
_COMPARED = (ast.Eq, ast.NotEq, ast.Lt, ast.LtE, ast.Gt, ast.GtE, ast.In, ast.NotIn)


def definitions(node: ast.AST, prefix: str = "") -> Iterator[tuple[str, Definition]]:
    """The functions and methods that are nested in no function, with their qualified names."""
    for child in ast.iter_child_nodes(node):
        if isinstance(child, (ast.FunctionDef, ast.AsyncFunctionDef)):
            yield prefix + child.name, child
        elif not isinstance(child, ast.expr):
            yield from definitions(child, f"{prefix}{child.name}." if isinstance(child, ast.ClassDef) else prefix)


def first_line(node: Definition) -> int:
    return min(each.lineno for each in (node, *node.decorator_list))


class Probed:
    """`branches` says of each what it would mean never to reach it. `codes` are by first line and name."""

    def __init__(self, tree: ast.Module, chosen: Sequence[Definition], path: str) -> None:
        places = {(each.lineno, each.name) for each in chosen}
        kept = [
            top
            for top in tree.body
            if getattr(top, "module", None) == "__future__"
            or any(top.lineno <= line <= (top.end_lineno or 0) for line, _ in places)
        ]
        module, probing = ast.Module(copy.deepcopy(kept), []), _Probing()
        for _, node in list(definitions(module)):
            if (node.lineno, node.name) in places:
                probing.visit(node)
        self.branches = probing.branches
        wanted = {(first_line(each), each.name) for each in chosen}
        compiled = _codes(compile(ast.fix_missing_locations(module), path, "exec", dont_inherit=True))
        self.codes = {key: code for code in compiled if (key := (code.co_firstlineno, code.co_name)) in wanted}


def _codes(code: types.CodeType) -> Iterator[types.CodeType]:
    for each in code.co_consts:
        if isinstance(each, types.CodeType):
            yield each
            yield from _codes(each)


class _Probing(ast.NodeTransformer):
    def __init__(self) -> None:
        self.branches: list[str] = []
        self._finer = 0

    def visit_FunctionDef(self, node: Definition) -> Any:
        entry = self._branch(f"`{node.name}` is never called")
        node.body = [entry, *map(self.visit, node.body)]
        return node

    visit_AsyncFunctionDef = visit_FunctionDef

    def visit_If(self, node: ast.If | ast.While | ast.IfExp) -> Any:
        test, node.test = self._test(node.test), ast.Constant(None)
        self.generic_visit(node)
        node.test = test
        return node

    visit_While = visit_IfExp = visit_If

    def visit_comprehension(self, node: ast.comprehension) -> Any:
        node.iter, node.ifs = self.visit(node.iter), list(map(self._test, node.ifs))
        return node

    def visit_For(self, node: ast.For | ast.AsyncFor) -> Any:
        entered = self._branch(f"the loop over {_quoted(node.iter)} never runs")
        ended = [self._branch(f"the `else` of the loop over {_quoted(node.iter)} never runs")] if node.orelse else []
        self.generic_visit(node)
        node.body.insert(0, entered)
        node.orelse[:0] = ended
        return node

    visit_AsyncFor = visit_For

    def visit_ExceptHandler(self, node: ast.ExceptHandler) -> Any:
        caught = self._branch(f"{_quoted(node.type) if node.type else 'an exception'} is never caught")
        self.generic_visit(node)
        node.body.insert(0, caught)
        return node

    def visit_match_case(self, node: ast.match_case) -> Any:
        matched = self._branch(f"the case {_quoted(node.pattern)} never matches")
        node.body = [matched, *map(self.visit, node.body)]
        return node

    def visit_BoolOp(self, node: ast.BoolOp) -> Any:
        node.values = [_probe("passing", self._features(1), self.visit(each)) for each in node.values]
        return node

    def visit_Compare(self, node: ast.Compare) -> Any:
        self.generic_visit(node)
        site = self._features(3 * len(node.ops))
        node.left = _probe("left", site, node.left)
        for index, operator in enumerate(node.ops):
            how = "within" if isinstance(operator, (ast.In, ast.NotIn)) else "right"
            how = how if isinstance(operator, _COMPARED) else "left"
            node.comparators[index] = _probe(how, site + 3 * index, node.comparators[index])
        return node

    def _test(self, test: ast.expr) -> ast.expr:
        if isinstance(test, ast.Constant):
            return test
        self.branches += [f"{_quoted(test)} is never false", f"{_quoted(test)} is never true"]
        return _probe("test", len(self.branches) - 2, self.visit(test))

    def _branch(self, unreached: str) -> ast.stmt:
        self.branches.append(unreached)
        return ast.Expr(_probe("passing", len(self.branches) - 1, ast.Constant(None)))

    def _features(self, count: int) -> int:
        self._finer -= count
        return self._finer


def _probe(how: str, feature: int, value: ast.expr) -> ast.expr:
    return ast.Call(ast.Attribute(ast.Name(PROBE, ast.Load()), how, ast.Load()), [ast.Constant(feature), value], [])


def _quoted(node: ast.AST) -> str:
    text = ast.unparse(node)
    return f"`{text if len(text) <= _SHOWN_CHARACTERS else text[: _SHOWN_CHARACTERS - 3] + '...'}`"
