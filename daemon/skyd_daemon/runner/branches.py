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

from .wire import Message

PROBE = "__skyd_probe__"

Definition = ast.FunctionDef | ast.AsyncFunctionDef

_SHOWN_CHARACTERS = 60
_COMPARED = (ast.Eq, ast.NotEq, ast.Lt, ast.LtE, ast.Gt, ast.GtE, ast.In, ast.NotIn)
_DOES_NOTHING = (ast.Pass, ast.Global, ast.Nonlocal)
_SIMPLE = (ast.Assign, ast.AugAssign, ast.AnnAssign, ast.Expr, ast.Delete, ast.Import, ast.ImportFrom, ast.Assert)
_JUMPS = (ast.Raise, ast.Break, ast.Continue)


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
    """`own` are the function and the helpers that a rewrite adds. The branches of `helpers` only guide.

    `units` are in the order of the source (see `subject.Unit` in the daemon). `codes` are by first line and name.
    """

    def __init__(self, tree: ast.Module, own: Sequence[Definition], helpers: Sequence[Definition], path: str) -> None:
        own_places = [(each.lineno, each.name) for each in own]
        places = [*own_places, *((each.lineno, each.name) for each in helpers)]
        kept = [
            top
            for top in tree.body
            if getattr(top, "module", None) == "__future__"
            or any(top.lineno <= line <= (top.end_lineno or 0) for line, _ in places)
        ]
        module, probing = ast.Module(copy.deepcopy(kept), []), _Probing()
        copies = {(node.lineno, node.name): node for _, node in definitions(module)}
        for place in places:
            probing.add(copies[place], is_own=place in own_places)
        self.units = probing.units
        self.features = range(probing.finer, len(self.units))
        wanted = {(first_line(each), each.name) for each in (*own, *helpers)}
        compiled = _codes(compile(ast.fix_missing_locations(module), path, "exec", dont_inherit=True))
        self.codes = {key: code for code in compiled if (key := (code.co_firstlineno, code.co_name)) in wanted}


def _codes(code: types.CodeType) -> Iterator[types.CodeType]:
    for each in code.co_consts:
        if isinstance(each, types.CodeType):
            yield each
            yield from _codes(each)


class _Probing(ast.NodeTransformer):
    """A node is put into words before it is visited, since visiting puts probes into it."""

    def __init__(self) -> None:
        self.units: list[Message] = []
        self.finer = 0
        self._is_own = True
        self._guard = ""
        self._conditions: list[tuple[str, bool]] = []

    def add(self, function: Definition, is_own: bool) -> None:
        self._is_own = is_own
        self.visit(function)

    def visit(self, node: ast.AST) -> Any:
        """A statement has run when it has come to its end, and not when it raised on the way."""
        if isinstance(node, _DOES_NOTHING) or (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)):
            return node
        if not isinstance(node, (*_SIMPLE, *_JUMPS, ast.Return)):
            return super().visit(node)
        feature = self._unit(node, "statement", f"{_quoted(node)} never runs")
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
        entry = self._branch(ast.Name(node.name, lineno=node.lineno), f"`{node.name}` is never called")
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
                self.units[first + outcome] |= {"conditions": list(self._conditions), "reads": sorted(reads)}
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
        text, loop = (
            f"for {ast.unparse(node.target)} in {ast.unparse(node.iter)}",
            f"the loop over {_quoted(node.iter)}",
        )
        with self._under(text):
            entered = self._branch(node.iter, f"{loop} never runs")
            ended = [self._branch(node.iter, f"the `else` of {loop} never runs")] if node.orelse else []
        node.iter = self.visit(node.iter)
        node.body, node.orelse = [entered, *self._block(node.body, text)], ended + self._block(node.orelse, text)
        return node

    visit_AsyncFor = visit_For

    def visit_With(self, node: ast.With | ast.AsyncWith) -> Any:
        marks = []
        for item in node.items:
            feature = self._unit(item.context_expr, "statement", f"`with` {_quoted(item.context_expr)} never runs")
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
        node.orelse, node.finalbody = self._block(node.orelse, self._guard), self._block(node.finalbody, self._guard)
        return node

    visit_TryStar = visit_Try

    def _handle(self, handler: ast.ExceptHandler, callees: list[str], first_guarded: int) -> None:
        caught = handler.type or ast.Name("Exception", lineno=handler.lineno)
        kinds = [ast.unparse(each) for each in (caught.elts if isinstance(caught, ast.Tuple) else [caught])]
        feature = self._unit(caught, "branch", f"{_quoted(caught)} is never caught")
        faults = [[callee, kind] for callee in callees for kind in kinds]
        self.units[feature] |= {"faults": faults, "first_guarded": first_guarded}
        mark = ast.Expr(_probe("caught", feature, ast.Constant(None)))
        handler.body = [mark, *self._block(handler.body, f"except {ast.unparse(caught)}")]

    def visit_match_case(self, node: ast.match_case) -> Any:
        text = f"case {ast.unparse(node.pattern)}"
        matched = self._branch(node.pattern, f"the case {_quoted(node.pattern)} never matches")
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
        feature = self._unit(test, "branch", f"{_quoted(test)} is never false")
        self._unit(test, "branch", f"{_quoted(test)} is never true")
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
            feature = self._unit(part, "guide" if is_or else "part", f"{_quoted(part)} is never false")
            self._unit(part, "part" if is_or else "guide", f"{_quoted(part)} is never true")
            test.values[index] = _probe("test", feature, self._condition(part))
        return test

    def _part(self, node: ast.expr) -> ast.expr:
        """An expression that its statement does not always evaluate."""
        if isinstance(node, ast.Starred):
            return node
        feature = self._unit(node, "part", f"{_quoted(node)} is never evaluated")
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
        key = "\n".join([self._guard, ast.unparse(node), unreached.rpartition("`")[2]])
        kind = kind if self._is_own else "guide"
        self.units.append({"kind": kind, "key": key, "line": getattr(node, "lineno", 0), "unreached": unreached})
        return len(self.units) - 1


def _may_not_return(statement: ast.stmt) -> bool:
    """A call that stands alone may be there to raise, and so may an `assert`. A `yield` need not be resumed."""
    return isinstance(statement, (ast.Expr, ast.Assert))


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
