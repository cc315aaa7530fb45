"""Compiles a second copy of the target's code, with probes that tell which way each call went.

A probe reports a *feature*. Those from 0 up are the *units*: each statement and each branch, which a rewrite may not
change unless an input runs it. The negative ones only guide the search for inputs, such as each way that a comparison
can fall.
"""

import ast
import contextlib
import copy
import types
from collections.abc import Iterator, Sequence
from typing import Any

from ..wire import Message
from .definitions import Definition, nested_code, place_of, place_of_code

PROBE = "__skyd_probe__"

_SHOWN_CHARACTERS = 60
_COMPARED = (ast.Eq, ast.NotEq, ast.Lt, ast.LtE, ast.Gt, ast.GtE, ast.In, ast.NotIn)
_DOES_NOTHING = (ast.Pass, ast.Global, ast.Nonlocal)
_SIMPLE = (ast.Assign, ast.AugAssign, ast.AnnAssign, ast.Expr, ast.Delete, ast.Import, ast.ImportFrom, ast.Assert)
_JUMPS = (ast.Raise, ast.Break, ast.Continue)


class ProbedCode:
    """`own` are the function and the helpers that a rewrite adds. The branches of `helpers` only guide.

    `units` are in the order of the source (see `subject.Unit` in the daemon).
    """

    def __init__(
        self, tree: ast.Module, own: Sequence[Definition | ast.Lambda], helpers: Sequence[Definition], path: str
    ) -> None:
        self._tree = tree
        self._path = path
        nodes = [*own, *helpers]
        kept = [
            top
            for top in tree.body
            if getattr(top, "module", None) == "__future__"
            or any(top.lineno <= each.lineno <= (top.end_lineno or 0) for each in nodes)
        ]
        copies: dict[int, Any] = {}
        module, probing = ast.Module(copy.deepcopy(kept, copies), []), _Probing()
        for node in nodes:
            probing.add(copies[id(node)], is_own=node in own)
        self.units = probing.units
        self.features = range(probing.finer, len(self.units))
        self._places = set(map(place_of, nodes))
        self._compiled = compile(ast.fix_missing_locations(module), path, "exec", dont_inherit=True)

    def code_for(self, real: types.CodeType) -> types.CodeType | None:
        """Lambdas on one line are told apart by their order."""
        place = place_of_code(real)
        if place not in self._places:
            return None
        probed = [each for each in nested_code(self._compiled) if place_of_code(each) == place]
        if len(probed) <= 1:
            return next(iter(probed), None)
        plain = nested_code(compile(self._tree, self._path, "exec", dont_inherit=True))
        pairs = zip((each for each in plain if place_of_code(each) == place), probed, strict=False)
        return next((code for each, code in pairs if each == real), None)


class _Probing(ast.NodeTransformer):
    """A node is put into words before it is visited, since visiting puts probes into it."""

    def __init__(self) -> None:
        self.units: list[Message] = []
        self.finer = 0
        self._is_own = True
        self._guard = ""
        self._conditions: list[tuple[str, bool]] = []

    def add(self, function: Definition | ast.Lambda, is_own: bool) -> None:
        self._is_own = is_own
        self.visit(function)

    def visit(self, node: ast.AST) -> Any:
        """A statement has run when it has come to its end, and not when it raised on the way."""
        if isinstance(node, _DOES_NOTHING) or (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)):
            return node
        if not isinstance(node, (*_SIMPLE, *_JUMPS, ast.Return)):
            return super().visit(node)
        feature = self._unit(node, "statement", "{} never runs")
        self.units[feature]["reads"] = _names(node, ast.Load)
        mark = ast.Expr(_probe("passing", feature, ast.Constant(None)))
        if isinstance(node, ast.AnnAssign):
            node.value = node.value and self.visit(node.value)
        else:
            self.generic_visit(node)
        if isinstance(node, ast.Return):
            node.value = _probe("passing", feature, node.value) if node.value else None
            return node if node.value else [mark, node]
        is_last = isinstance(node, _JUMPS) or _may_not_return(node)
        return [mark, node] if is_last else [node, mark]

    def visit_FunctionDef(self, node: Definition) -> Any:
        entry = self._branch(ast.Name(node.name, ast.Load(), lineno=node.lineno), "{} is never called")
        node.body = [entry, *self._block(node.body, "")]
        return node

    visit_AsyncFunctionDef = visit_FunctionDef

    def visit_ClassDef(self, node: ast.ClassDef) -> Any:
        node.body = [self.visit(each) if isinstance(each, Definition) else each for each in node.body]
        return node

    def visit_If(self, node: ast.If) -> Any:
        """Its two units say how to force a call their way, and which variables are then read."""
        text, first = ast.unparse(node.test), len(self.units)
        node.test = self._test(node.test)
        is_probed = len(self.units) > first
        node.test = _probe("forced", text, node.test) if is_probed else node.test
        for outcome, side in ((True, "body"), (False, "orelse")):
            statements = getattr(node, side)
            self._conditions.append((text, outcome))
            if is_probed:
                reads = {each.id for part in statements for each in ast.walk(part) if isinstance(each, ast.Name)}
                self.units[first + outcome] |= {
                    "conditions": list(self._conditions),
                    "reads": sorted(reads),
                    "opposite": first + (not outcome),
                }
            setattr(node, side, self._block(statements, text if outcome else f"not {text}"))
            self._conditions.pop()
        return node

    def visit_While(self, node: ast.While) -> Any:
        text = ast.unparse(node.test)
        node.test = self._test(node.test)
        node.body, node.orelse = self._block(node.body, text), self._block(node.orelse, f"not {text}")
        return node

    def visit_IfExp(self, node: ast.IfExp) -> Any:
        text = ast.unparse(node.test)
        node.test = self._test(node.test)
        with self._under(text):
            node.body = self._part(node.body)
        with self._under(f"not {text}"):
            node.orelse = self._part(node.orelse)
        return node

    def visit_Lambda(self, node: ast.Lambda) -> Any:
        node.body = self._part(node.body)
        return node

    def visit_ListComp(self, node: ast.ListComp | ast.SetComp | ast.GeneratorExp) -> Any:
        node.generators = list(map(self.visit, node.generators))
        node.elt = self._part(node.elt)
        return node

    visit_SetComp = visit_GeneratorExp = visit_ListComp

    def visit_DictComp(self, node: ast.DictComp) -> Any:
        node.generators = list(map(self.visit, node.generators))
        node.key, node.value = self._part(node.key), self._part(node.value)
        return node

    def visit_comprehension(self, node: ast.comprehension) -> Any:
        node.iter, node.ifs = self.visit(node.iter), list(map(self._test, node.ifs))
        return node

    def visit_For(self, node: ast.For | ast.AsyncFor) -> Any:
        text = f"for {ast.unparse(node.target)} in {ast.unparse(node.iter)}"
        with self._under(text):
            entered = self._branch(node.iter, "the loop over {} never runs")
            self.units[-1]["binds"] = _names(node.target, ast.Store)
            ended = [self._branch(node.iter, "the `else` of the loop over {} never runs")] if node.orelse else []
        node.iter = self.visit(node.iter)
        node.body, node.orelse = [entered, *self._block(node.body, text)], ended + self._block(node.orelse, text)
        return node

    visit_AsyncFor = visit_For

    def visit_With(self, node: ast.With | ast.AsyncWith) -> Any:
        marks = []
        for item in node.items:
            feature = self._unit(item.context_expr, "statement", "`with` {} never runs")
            self.units[feature]["binds"] = _names(item, ast.Store)
            marks.append(ast.Expr(_probe("passing", feature, ast.Constant(None))))
            item.context_expr = self.visit(item.context_expr)
        node.body = [*marks, *self._block(node.body, self._guard)]
        return node

    visit_AsyncWith = visit_With

    def visit_Try(self, node: Any) -> Any:
        callees = list(dict.fromkeys(filter(None, (_callee(each) for part in node.body for each in ast.walk(part)))))
        first_guarded = len(self.units)
        node.body = self._block(node.body, self._guard)
        for handler in node.handlers:
            self._handle(handler, callees, first_guarded)
        node.orelse = self._block(node.orelse, self._guard)
        if node.finalbody:
            feature = self._unit(node.finalbody[0], "cleanup", "{} never runs after an error")
            faults = [[callee, "RuntimeError"] for callee in callees]
            self.units[feature] |= {"faults": faults, "first_guarded": first_guarded}
        node.finalbody = self._block(node.finalbody, self._guard)
        return node

    visit_TryStar = visit_Try

    def _handle(self, handler: ast.ExceptHandler, callees: list[str], first_guarded: int) -> None:
        caught = handler.type or ast.Name("Exception", ast.Load(), lineno=handler.lineno)
        kinds = [ast.unparse(each) for each in (caught.elts if isinstance(caught, ast.Tuple) else [caught])]
        feature = self._unit(caught, "branch", "{} is never caught")
        faults = [[callee, kind] for callee in callees for kind in kinds]
        self.units[feature] |= {"faults": faults, "first_guarded": first_guarded}
        mark = ast.Expr(_probe("caught", feature, ast.Constant(None)))
        handler.body = [mark, *self._block(handler.body, f"except {ast.unparse(caught)}")]

    def visit_Match(self, node: ast.Match) -> Any:
        with self._under(f"match {ast.unparse(node.subject)}"):
            return self.generic_visit(node)

    def visit_match_case(self, node: ast.match_case) -> Any:
        text = f"{self._guard} case {ast.unparse(node.pattern)}"
        matched = self._branch(node.pattern, "the case {} never matches")
        node.guard = node.guard and self._test(node.guard)
        node.body = [matched, *self._block(node.body, text)]
        return node

    def visit_BoolOp(self, node: ast.BoolOp) -> Any:
        node.values = [self.visit(node.values[0]), *map(self._part, node.values[1:])]
        return node

    def visit_Call(self, node: ast.Call) -> Any:
        name = _callee(node)
        self.generic_visit(node)
        if name:
            node.func = _probe("callee", name, node.func)
        return node

    def visit_Compare(self, node: ast.Compare) -> Any:
        self.generic_visit(node)
        self.finer -= 3 * len(node.ops)
        site = self.finer
        node.left = _probe("left", site, node.left)
        for index, operator in enumerate(node.ops):
            how = "within" if isinstance(operator, (ast.In, ast.NotIn)) else "right"
            how = how if isinstance(operator, _COMPARED) else "left"
            node.comparators[index] = _probe(how, site + 3 * index, node.comparators[index])
        return node

    def _test(self, test: ast.expr) -> ast.expr:
        if isinstance(test, ast.Constant):
            return test
        feature = self._unit(test, "branch", "{} is never false")
        self._unit(test, "branch", "{} is never true")
        return _probe("test", feature, self._condition(test))

    def _condition(self, test: ast.expr) -> ast.expr:
        """Each part of an `or` must be true at some time, and each of an `and` false, or it could be left out."""
        if isinstance(test, ast.UnaryOp) and isinstance(test.op, ast.Not):
            test.operand = self._condition(test.operand)
            return test
        if not isinstance(test, ast.BoolOp):
            visited: ast.expr = self.visit(test)
            return visited
        is_or = isinstance(test.op, ast.Or)
        for index, part in enumerate(test.values):
            feature = self._unit(part, "guide" if is_or else "part", "{} is never false")
            self._unit(part, "part" if is_or else "guide", "{} is never true")
            test.values[index] = _probe("test", feature, self._condition(part))
        return test

    def _part(self, node: ast.expr) -> ast.expr:
        """An expression that its statement does not always evaluate."""
        if isinstance(node, ast.Starred):
            return node
        feature = self._unit(node, "part", "{} is never evaluated")
        self.units[feature]["reads"] = _names(node, ast.Load)
        return _probe("passing", feature, self.visit(node))

    def _block(self, statements: list[ast.stmt], guard: str) -> list[ast.stmt]:
        holder = ast.Module(statements, [])
        with self._under(guard):
            self.generic_visit(holder)
        return holder.body

    @contextlib.contextmanager
    def _under(self, guard: str) -> Iterator[None]:
        outer, self._guard = self._guard, guard
        yield
        self._guard = outer

    def _branch(self, node: ast.AST, unreached: str) -> ast.stmt:
        return ast.Expr(_probe("passing", self._unit(node, "branch", unreached), ast.Constant(None)))

    def _unit(self, node: ast.AST, kind: str, unreached: str) -> int:
        """`unreached` has `{}` in place of the code."""
        self.units.append(
            {
                "kind": kind if self._is_own else "guide",
                "key": "\n".join([self._guard, ast.unparse(node), unreached]),
                "line": getattr(node, "lineno", 0),
                "unreached": unreached.format(_quoted(node)),
                "conditions": list(self._conditions),
                "binds": _names(node, ast.Store),
            }
        )
        return len(self.units) - 1


def _may_not_return(statement: ast.stmt) -> bool:
    """A call that stands alone may be there to raise, and so may an `assert`. A `yield` need not be resumed."""
    return isinstance(statement, (ast.Expr, ast.Assert))


def _names(node: ast.AST, use: type[ast.expr_context]) -> list[str]:
    """The variables that it loads or stores. Those of a comprehension are its own."""
    parts = list(ast.walk(node))
    loops = [each.target for each in parts if isinstance(each, ast.comprehension)]
    own = {each.id for target in loops for each in ast.walk(target) if isinstance(each, ast.Name)}
    return sorted({each.id for each in parts if isinstance(each, ast.Name) and isinstance(each.ctx, use)} - own)


def _callee(node: ast.AST) -> str | None:
    """The last name of what a call calls."""
    if not isinstance(node, ast.Call):
        return None
    return getattr(node.func, "attr", None) or getattr(node.func, "id", None)


def _probe(how: str, feature: int | str, value: ast.expr) -> ast.expr:
    return ast.Call(ast.Attribute(ast.Name(PROBE, ast.Load()), how, ast.Load()), [ast.Constant(feature), value], [])


def _quoted(node: ast.AST) -> str:
    text = ast.unparse(node)
    return f"`{text if len(text) <= _SHOWN_CHARACTERS else text[: _SHOWN_CHARACTERS - 3] + '...'}`"
