"""`count` or `index` inside a loop scans the sequence every time; a table is built once."""

from collections.abc import Iterator

import libcst as cst

from skyd_daemon.agents.offline.worker.scope import (
    Changes,
    Idea,
    Scope,
    method_call,
    operand,
    singular,
    standalone,
    statements,
    stem,
)
from skyd_daemon.source.imports import Import
from skyd_daemon.source.names import code

_Group = tuple[cst.BaseStatement, cst.BaseExpression, list[cst.Call]]


def counts(scope: Scope) -> Iterator[Idea]:
    for statement, sequence, calls in _scans(scope, "count"):
        table = scope.fresh("counts", f"{singular(stem(sequence))}_counts".lstrip("_"))
        changes: Changes = {call: cst.parse_expression(f"{table}[{_key(call)}]") for call in calls}
        setup = statements(f"{table} = Counter({code(sequence)})")
        yield scope.idea(
            f"count {code(sequence)} once, into a table",
            changes,
            {statement: setup},
            (Import("collections", "Counter"),),
        )


def positions(scope: Scope) -> Iterator[Idea]:
    for statement, sequence, calls in _scans(scope, "index"):
        table, index = (
            scope.fresh("positions", f"{singular(stem(sequence))}_positions".lstrip("_")),
            scope.fresh("index", "position"),
        )
        item = scope.fresh(singular(stem(sequence)) or "item", "item", "entry")
        setup = statements(
            f"{table} = {{}}\n"
            f"for {index}, {item} in enumerate({code(sequence)}):\n    {table}.setdefault({item}, {index})"
        )
        summary = f"find the positions in {code(sequence)} once, into a table"
        yield scope.idea(
            summary, {call: cst.parse_expression(f"{table}[{_key(call)}]") for call in calls}, {statement: setup}
        )
        # An absent item must raise `index`'s ValueError, not the table's KeyError.
        careful: Changes = {}
        for call in calls:
            text = f"{table}[{_key(call)}] if {operand(call.args[0].value)} in {table} else {code(call)}"
            alone = isinstance(
                scope.parent(call), (cst.Assign, cst.Return, cst.Arg, cst.ListComp, cst.GeneratorExp, cst.Lambda)
            )
            careful[call] = cst.parse_expression(standalone(text) if alone else f"({text})")
        yield scope.idea(f"{summary}; absent items raise as before", careful, {statement: setup})


def _scans(scope: Scope, method: str) -> list[_Group]:
    groups: dict[tuple[cst.BaseStatement, str], _Group] = {}
    for call in scope.all(cst.Call):
        if isinstance(fallback := scope.parent(call), cst.IfExp) and fallback.orelse is call:
            continue  # a table has been tried first already
        if (sequence := method_call(call, method)) and (loop := scope.steady_loop(call, sequence)):
            statement = scope.statement(loop)
            groups.setdefault((statement, code(sequence)), (statement, sequence, []))[2].append(call)
    return list(groups.values())


def _key(call: cst.Call) -> str:
    return code(call.args[0].value)
