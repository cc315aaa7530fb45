"""Replaces arithmetic on a pandas table's rows, one at a time, with arithmetic on its columns.

    sales.apply(lambda row: row["price"] * row["count"], axis=1)

becomes

    sales["price"] * sales["count"]

So does a list or a sum that is made from `iterrows()` or `itertuples()`, and `apply` or `map` on one column.

It is safe if the columns hold numbers of one type, and none is missing. A row turns integers into floats beside a
column of floats, and Python raises on a division by zero where a column gives infinity.
"""

from collections.abc import Iterator

import libcst as cst

from skyd_daemon.agents.offline.worker.ideas import Idea
from skyd_daemon.agents.offline.worker.scope import Scope
from skyd_daemon.agents.offline.worker.syntax import (
    Replacements,
    body_of,
    dotted_name,
    receiver_of,
    sole_argument,
    sole_statement,
    standalone_code,
)
from skyd_daemon.source import names
from skyd_daemon.source.names import code

_ARITHMETIC = (cst.Add, cst.Subtract, cst.Multiply, cst.Divide, cst.FloorDivide, cst.Modulo, cst.Power)
_ACCEPT_ANY_EXPRESSION = (cst.Assign, cst.Return, cst.Arg)


def whole_columns(scope: Scope) -> Iterator[Idea]:
    """Offer arithmetic on columns for each `apply`, comprehension or loop that does nothing else with the rows."""
    for node in scope.nodes:
        if new := _for_apply(scope, node) or _for_comprehension(node) or _for_loop(node):
            yield Idea("compute whole columns at once", {node: new})


def _for_apply(scope: Scope, node: cst.CSTNode) -> cst.BaseExpression | None:
    match node:
        case cst.Call(
            func=cst.Attribute(value=table, attr=cst.Name("apply" | "map")),
            args=[cst.Arg(value=cst.Lambda(params=cst.Parameters(params=[parameter]), body=body)), *options],
        ):
            settings = [(option.keyword and option.keyword.value, code(option.value)) for option in options]
            is_by_row = settings == [("axis", "1")]
            is_column = not settings and isinstance(table, cst.Subscript)
            if (is_by_row or is_column) and (columns := _on_columns(body, parameter.name.value, table, is_by_row)):
                is_bare = isinstance(scope.parent(node), _ACCEPT_ANY_EXPRESSION)
                return cst.parse_expression(standalone_code(columns) if is_bare else f"({columns})")
    return None


def _for_comprehension(node: cst.CSTNode) -> cst.CSTNode | None:
    summed = sole_argument(node, "sum")
    items = summed or node
    if not (isinstance(items, cst.ListComp) or (summed and isinstance(items, cst.GeneratorExp))):
        return None
    assert isinstance(items, (cst.ListComp, cst.GeneratorExp))
    columns = None if items.for_in.ifs or items.for_in.inner_for_in else _over_rows(items.for_in, items.elt)
    return cst.parse_expression(f"({columns}).{'sum' if summed else 'tolist'}()") if columns else None


def _for_loop(node: cst.CSTNode) -> list[cst.BaseStatement] | None:
    if not isinstance(node, cst.For) or node.orelse or len(body_of(node)) != 1:
        return None
    adding = sole_statement(body_of(node)[0])
    if not (isinstance(adding, cst.AugAssign) and isinstance(adding.operator, cst.AddAssign)):
        return None
    columns = _over_rows(node, adding.value)
    if not columns or not isinstance(adding.target, cst.Name):
        return None
    total = adding.with_changes(value=cst.parse_expression(f"({columns}).sum()"))
    return [cst.SimpleStatementLine([total], leading_lines=node.leading_lines)]


def _over_rows(loop: cst.For | cst.CompFor, value: cst.BaseExpression) -> str | None:
    match loop.target:
        case cst.Tuple(elements=[cst.Element(value=cst.Name(label)), cst.Element(value=cst.Name(row))]):
            table = None if label in names.mentioned(value) else receiver_of(loop.iter, "iterrows", 0)
        case cst.Name(row):
            table = receiver_of(loop.iter, "itertuples", 0)
        case _:
            return None
    return _on_columns(value, row, table, is_by_row=True) if table else None


def _on_columns(value: cst.BaseExpression, item: str, table: cst.BaseExpression, is_by_row: bool) -> str | None:
    """Return the code of `value` for all items at once, or None if it is more than arithmetic on them."""
    replacements: Replacements = {}
    waiting = [value]
    while waiting:
        match node := waiting.pop():
            case cst.BinaryOperation(operator=operator) if isinstance(operator, _ARITHMETIC):
                waiting += [node.left, node.right]
            case cst.UnaryOperation(operator=cst.Minus()):
                waiting.append(node.expression)
            case cst.Subscript(value=cst.Name(name), slice=[column]) if name == item and is_by_row:
                replacements[node] = cst.parse_expression(f"{code(table)}[{code(column)}]")
            case cst.Attribute(value=cst.Name(name), attr=cst.Name(column_name)) if name == item and is_by_row:
                replacements[node] = cst.parse_expression(f'{code(table)}["{column_name}"]')
            case cst.Name(name) if name == item and not is_by_row:
                replacements[node] = table
            case _ if item in names.mentioned(node) or not (isinstance(node, cst.BaseNumber) or dotted_name(node)):
                return None
    if not replacements or (is_by_row and not dotted_name(table)):
        return None
    return code(names.replaced(cst.Expr(value), replacements))
