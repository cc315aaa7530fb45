"""Puts probes into the syntax tree of a function, and lists the units that they mark. `branches.py` explains why.

Visiting a node changes it in place. So each method here describes a node before it visits it, or the description
would quote the probes. Units are numbered in the order in which they are added.
"""

import ast
import contextlib
from collections.abc import Iterator
from typing import Any

from ..messages.units import CodeUnit, Condition, UnitKind
from .definitions import Definition, names_in

_LONGEST_QUOTE = 60
_FEATURES_OF_A_COMPARISON = 3  # less, equal and greater

_DECLARATIONS = (ast.Pass, ast.Global, ast.Nonlocal)
_ORDINARY_STATEMENTS = (ast.Assign, ast.AugAssign, ast.AnnAssign, ast.Delete, ast.Import, ast.ImportFrom)
# A call that stands alone may be there to raise, and so may an `assert`. A `yield` need not be resumed.
_STATEMENTS_THAT_MAY_NOT_FINISH = (ast.Raise, ast.Break, ast.Continue, ast.Expr, ast.Assert)
_SIMPLE_STATEMENTS = (*_ORDINARY_STATEMENTS, *_STATEMENTS_THAT_MAY_NOT_FINISH, ast.Return)


class Instrumenter(ast.NodeTransformer):
    """Adds calls to the methods of a `probes.Probe`, which the code will find under `probe_name`."""

    def __init__(self, probe_name: str) -> None:
        self.units: list[CodeUnit] = []
        self.lowest_feature = 0
        """The features of comparisons are numbered downwards from 0, and have got this far."""
        self._probe_name = probe_name
        self._is_own = True
        self._key = ""
        self._guard = ""
        """The source of the innermost condition, loop, handler or `case` around the node that is being visited."""
        self._conditions: list[Condition] = []
        """The `if` statements around that node."""

    def add_probes(self, function: Definition | ast.Lambda, is_own: bool, key: str = "") -> None:
        """Put probes into a function. Unless it `is_own`, all of its units are guides. A watched one has a `key`."""
        self._is_own = is_own
        self._key = key
        self.visit(function)

    # Statements.

    def visit(self, node: ast.AST) -> Any:
        if _does_nothing(node):
            return node
        if isinstance(node, _SIMPLE_STATEMENTS):
            return self._visit_simple_statement(node)
        return super().visit(node)

    def _visit_simple_statement(self, node: ast.stmt) -> ast.stmt | list[ast.stmt]:
        """A statement counts as run once it has finished, since one that raised halfway has not shown what it does."""
        feature = self._add_unit(node, UnitKind.STATEMENT, "{} never runs")
        self.units[feature].reads = _variables_in(node, ast.Load)
        if not isinstance(node, ast.AnnAssign):
            self.generic_visit(node)
        elif node.value:  # the annotation is left alone
            node.value = self.visit(node.value)

        if isinstance(node, _ORDINARY_STATEMENTS):
            return [node, self._marker(feature)]
        if isinstance(node, ast.Return) and node.value:
            node.value = self._probe("ran", feature, node.value)
            return node
        return [self._marker(feature), node]

    def visit_FunctionDef(self, node: Definition) -> Any:
        name = ast.Name(node.name, ast.Load(), lineno=node.lineno)
        called = self._add_unit(name, UnitKind.BRANCH, "{} is never called")
        node.body = [self._marker(called), *self._visit_block(node.body, guard="")]
        return node

    visit_AsyncFunctionDef = visit_FunctionDef

    def visit_ClassDef(self, node: ast.ClassDef) -> Any:
        """Only the methods get probes."""
        for statement in node.body:
            if isinstance(statement, Definition):
                self.visit(statement)
        return node

    def visit_If(self, node: ast.If) -> Any:
        """Of all conditions, only that of an `if` statement can be forced: see `probes.Detour`."""
        test = ast.unparse(node.test)
        if not isinstance(node.test, ast.Constant):
            when_false = len(self.units)
            when_true = when_false + 1
            node.test = self._probe("forced", test, self._visit_condition(node.test))
            self._record_how_to_force(when_true, (test, True), node.body, opposite=when_false)
            self._record_how_to_force(when_false, (test, False), node.orelse, opposite=when_true)
        node.body = self._visit_side_of_if(node.body, test, outcome=True)
        node.orelse = self._visit_side_of_if(node.orelse, test, outcome=False)
        return node

    def _record_how_to_force(self, feature: int, condition: Condition, block: list[ast.stmt], opposite: int) -> None:
        unit = self.units[feature]
        unit.conditions = [*self._conditions, condition]
        unit.reads = sorted({node.id for node in _nodes_in(block) if isinstance(node, ast.Name)})
        unit.opposite = opposite

    def _visit_side_of_if(self, block: list[ast.stmt], test: str, outcome: bool) -> list[ast.stmt]:
        self._conditions.append((test, outcome))
        probed_block = self._visit_block(block, guard=test if outcome else f"not {test}")
        self._conditions.pop()
        return probed_block

    def visit_While(self, node: ast.While) -> Any:
        test = ast.unparse(node.test)
        node.test = self._visit_condition(node.test)
        node.body = self._visit_block(node.body, guard=test)
        node.orelse = self._visit_block(node.orelse, guard=f"not {test}")
        return node

    def visit_For(self, node: ast.For | ast.AsyncFor) -> Any:
        header = f"for {ast.unparse(node.target)} in {ast.unparse(node.iter)}"
        else_markers = []
        with self._guarded_by(header):
            entered = self._add_unit(node.iter, UnitKind.BRANCH, "the loop over {} never runs")
            self.units[entered].binds = _variables_in(node.target, ast.Store)
            if node.orelse:
                exhausted = self._add_unit(node.iter, UnitKind.BRANCH, "the `else` of the loop over {} never runs")
                else_markers.append(self._marker(exhausted))
        node.iter = self.visit(node.iter)
        node.body = [self._marker(entered), *self._visit_block(node.body, guard=header)]
        node.orelse = [*else_markers, *self._visit_block(node.orelse, guard=header)]
        return node

    visit_AsyncFor = visit_For

    def visit_With(self, node: ast.With | ast.AsyncWith) -> Any:
        markers = []
        for item in node.items:
            entered = self._add_unit(item.context_expr, UnitKind.STATEMENT, "`with` {} never runs")
            self.units[entered].binds = _variables_in(item, ast.Store)
            markers.append(self._marker(entered))
            item.context_expr = self.visit(item.context_expr)
        node.body = [*markers, *self._visit_block(node.body, self._guard)]
        return node

    visit_AsyncWith = visit_With

    def visit_Try(self, node: Any) -> Any:
        """Often no input can reach a handler. So its unit lists the calls that could be made to fail instead."""
        callees = _callees_in(node.body)
        first_guarded = len(self.units)
        node.body = self._visit_block(node.body, self._guard)
        for handler in node.handlers:
            self._visit_handler(handler, callees, first_guarded)
        node.orelse = self._visit_block(node.orelse, self._guard)
        if node.finalbody:
            cleanup = self._add_unit(node.finalbody[0], UnitKind.CLEANUP, "{} never runs after an error")
            self.units[cleanup].faults = [(callee, "RuntimeError") for callee in callees]
            self.units[cleanup].first_guarded = first_guarded
        node.finalbody = self._visit_block(node.finalbody, self._guard)
        return node

    visit_TryStar = visit_Try

    def _visit_handler(self, handler: ast.ExceptHandler, callees: list[str], first_guarded: int) -> None:
        caught = handler.type or ast.Name("Exception", ast.Load(), lineno=handler.lineno)
        exception_nodes = caught.elts if isinstance(caught, ast.Tuple) else [caught]
        exceptions = list(map(ast.unparse, exception_nodes))
        feature = self._add_unit(caught, UnitKind.BRANCH, "{} is never caught")
        self.units[feature].faults = [(callee, exception) for callee in callees for exception in exceptions]
        self.units[feature].first_guarded = first_guarded
        marker = ast.Expr(self._probe("caught", feature, ast.Constant(None)))
        handler.body = [marker, *self._visit_block(handler.body, guard=f"except {ast.unparse(caught)}")]

    def visit_Match(self, node: ast.Match) -> Any:
        with self._guarded_by(f"match {ast.unparse(node.subject)}"):
            return self.generic_visit(node)

    def visit_match_case(self, node: ast.match_case) -> Any:
        header = f"{self._guard} case {ast.unparse(node.pattern)}"
        matched = self._add_unit(node.pattern, UnitKind.BRANCH, "the case {} never matches")
        if node.guard:
            node.guard = self._visit_condition(node.guard)
        node.body = [self._marker(matched), *self._visit_block(node.body, guard=header)]
        return node

    def _visit_block(self, statements: list[ast.stmt], guard: str) -> list[ast.stmt]:
        holder = ast.Module(statements, [])  # `generic_visit` splices in the lists that statements become
        with self._guarded_by(guard):
            self.generic_visit(holder)
        return holder.body

    # Expressions.

    def visit_IfExp(self, node: ast.IfExp) -> Any:
        test = ast.unparse(node.test)
        node.test = self._visit_condition(node.test)
        with self._guarded_by(test):
            node.body = self._visit_skippable(node.body)
        with self._guarded_by(f"not {test}"):
            node.orelse = self._visit_skippable(node.orelse)
        return node

    def visit_BoolOp(self, node: ast.BoolOp) -> Any:
        """This is for an `and` or an `or` whose value is used. One that is a condition goes to `_visit_operands`."""
        first, *others = node.values
        node.values = [self.visit(first), *map(self._visit_skippable, others)]
        return node

    def visit_Lambda(self, node: ast.Lambda) -> Any:
        node.body = self._visit_skippable(node.body)
        return node

    def visit_ListComp(self, node: ast.ListComp | ast.SetComp | ast.GeneratorExp) -> Any:
        node.generators = list(map(self.visit, node.generators))
        node.elt = self._visit_skippable(node.elt)
        return node

    visit_SetComp = visit_GeneratorExp = visit_ListComp

    def visit_DictComp(self, node: ast.DictComp) -> Any:
        node.generators = list(map(self.visit, node.generators))
        node.key = self._visit_skippable(node.key)
        node.value = self._visit_skippable(node.value)
        return node

    def visit_comprehension(self, node: ast.comprehension) -> Any:
        node.iter = self.visit(node.iter)
        node.ifs = list(map(self._visit_condition, node.ifs))
        return node

    def visit_Call(self, node: ast.Call) -> Any:
        """The function passes through the probe, which may swap it for one that fails."""
        name = _callee_name(node)
        self.generic_visit(node)
        if name:
            node.func = self._probe("callee", name, node.func)
        return node

    def visit_Compare(self, node: ast.Compare) -> Any:
        """Each operand passes through the probe, and the comparison itself stays as it is, chained or not."""
        self.generic_visit(node)
        self.lowest_feature -= _FEATURES_OF_A_COMPARISON * len(node.ops)
        node.left = self._probe("left", self.lowest_feature, node.left)
        for index, operator in enumerate(node.ops):
            first_feature = self.lowest_feature + _FEATURES_OF_A_COMPARISON * index
            node.comparators[index] = self._probe(_method_for(operator), first_feature, node.comparators[index])
        return node

    def _visit_condition(self, test: ast.expr) -> ast.expr:
        """Visit an expression that decides a branch. Its first two units are for its being false and true."""
        if isinstance(test, ast.Constant):  # as in `while True`
            return test
        return self._with_outcome_units(test, when_false=UnitKind.BRANCH, when_true=UnitKind.BRANCH)

    def _with_outcome_units(self, test: ast.expr, when_false: UnitKind, when_true: UnitKind) -> ast.expr:
        first_feature = self._add_unit(test, when_false, "{} is never false")
        self._add_unit(test, when_true, "{} is never true")
        return self._probe("condition", first_feature, self._visit_operands(test))

    def _visit_operands(self, test: ast.expr) -> ast.expr:
        """Give units to the operands of `and` and `or` in a condition.

        Each operand must settle the outcome for some input, by being true in an `or` or false in an `and`. Otherwise a
        rewrite could leave it out, and no input would show that.
        """
        if isinstance(test, ast.UnaryOp) and isinstance(test.op, ast.Not):
            test.operand = self._visit_operands(test.operand)
            return test
        if not isinstance(test, ast.BoolOp):
            visited: ast.expr = self.visit(test)
            return visited
        if isinstance(test.op, ast.Or):
            when_false, when_true = UnitKind.GUIDE, UnitKind.PART
        else:
            when_false, when_true = UnitKind.PART, UnitKind.GUIDE
        test.values = [self._with_outcome_units(operand, when_false, when_true) for operand in test.values]
        return test

    def _visit_skippable(self, node: ast.expr) -> ast.expr:
        """Visit an expression that its statement does not always evaluate."""
        if isinstance(node, ast.Starred):  # it would become several arguments of the probe
            return node
        feature = self._add_unit(node, UnitKind.PART, "{} is never evaluated")
        self.units[feature].reads = _variables_in(node, ast.Load)
        return self._probe("ran", feature, self.visit(node))

    # Making units and probes.

    def _add_unit(self, node: ast.AST, kind: UnitKind, unreached: str) -> int:
        """Add a unit for a node, and return its feature. `unreached` has `{}` where the code is to be quoted."""
        source = ast.unparse(node)
        unit = CodeUnit(
            kind=kind if self._is_own else UnitKind.GUIDE,
            key="\n".join([self._guard, source, unreached]),
            line=getattr(node, "lineno", 0),
            unreached=unreached.format(_quoted(source)),
            conditions=list(self._conditions),
            binds=_variables_in(node, ast.Store),
            function=self._key,
            names=sorted(names_in(node)) if self._key else [],
        )
        self.units.append(unit)
        return len(self.units) - 1

    @contextlib.contextmanager
    def _guarded_by(self, guard: str) -> Iterator[None]:
        outer_guard = self._guard
        self._guard = guard
        yield
        self._guard = outer_guard

    def _marker(self, feature: int) -> ast.stmt:
        """A statement that does nothing but mark a feature."""
        return ast.Expr(self._probe("ran", feature, ast.Constant(None)))

    def _probe(self, method: str, label: int | str, value: ast.expr) -> ast.expr:
        """The expression `probe.method(label, value)`."""
        function = ast.Attribute(ast.Name(self._probe_name, ast.Load()), method, ast.Load())
        return ast.Call(function, [ast.Constant(label), value], [])


def _does_nothing(node: ast.AST) -> bool:
    is_bare_constant = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)  # such as a docstring
    return is_bare_constant or isinstance(node, _DECLARATIONS)


def _method_for(operator: ast.cmpop) -> str:
    """The method of the probe that takes the operand after this operator."""
    if isinstance(operator, (ast.In, ast.NotIn)):
        return "container"
    if isinstance(operator, (ast.Is, ast.IsNot)):  # there is no distance to measure, but the chain may go on
        return "left"
    return "right"


def _nodes_in(block: list[ast.stmt]) -> Iterator[ast.AST]:
    for statement in block:
        yield from ast.walk(statement)


def _variables_in(node: ast.AST, use: type[ast.expr_context]) -> list[str]:
    """The variables that a node loads, or those that it stores. The loop variables of comprehensions do not count."""
    variables = set()
    loop_variables: set[str] = set()
    for part in ast.walk(node):
        if isinstance(part, ast.Name) and isinstance(part.ctx, use):
            variables.add(part.id)
        elif isinstance(part, ast.comprehension):
            loop_variables.update(name.id for name in ast.walk(part.target) if isinstance(name, ast.Name))
    return sorted(variables - loop_variables)


def _callees_in(block: list[ast.stmt]) -> list[str]:
    """The names of the functions that a block calls, each once."""
    names = [_callee_name(node) for node in _nodes_in(block) if isinstance(node, ast.Call)]
    return list(dict.fromkeys(filter(None, names)))


def _callee_name(call: ast.Call) -> str | None:
    """The last name of what is called: `loads` for `json.loads(text)`. None if it has no name."""
    if isinstance(call.func, ast.Attribute):
        return call.func.attr
    if isinstance(call.func, ast.Name):
        return call.func.id
    return None


def _quoted(source: str) -> str:
    if len(source) > _LONGEST_QUOTE:
        source = source[: _LONGEST_QUOTE - len("...")] + "..."
    return f"`{source}`"
