"""Replaces an inner loop that looks for items with a key, on every pass of an outer one, with an index.

    for order in orders:
        for line in lines:
            if line.order_id == order.id:
                pairs.append((order, line))

becomes

    lines_by_order_id = defaultdict(list)
    for line in lines:
        lines_by_order_id[line.order_id].append(line)
    for order in orders:
        for line in lines_by_order_id.get(order.id, []):
            pairs.append((order, line))

A comprehension changes in the same way. A search that stops at its first match, by `break` or by `next`, gets an index
of first matches, and becomes one `get`.

It is safe if the keys are hashable and equal to themselves, no item is None, and the items do not change meanwhile. The
index reads the key of every item, also where the original would never have got to it.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import libcst as cst

from skyd_daemon.agents.offline.worker.ideas import Idea
from skyd_daemon.agents.offline.worker.mutation import may_change
from skyd_daemon.agents.offline.worker.naming import noun_for
from skyd_daemon.agents.offline.worker.scope import Scope
from skyd_daemon.agents.offline.worker.syntax import body_of, parse_statements, sole_statement, standalone_code
from skyd_daemon.source import names
from skyd_daemon.source.imports import Import
from skyd_daemon.source.names import code


@dataclass(frozen=True)
class _Search:
    """`for item in items if key == wanted and rest`, in a loop. The index goes above `outer`."""

    outer: cst.BaseStatement
    item: str
    items: cst.BaseExpression
    key: cst.BaseExpression
    wanted: cst.BaseExpression
    rest: cst.BaseExpression | None


def index(scope: Scope) -> Iterator[Idea]:
    """Offer an index for each loop or comprehension that picks items by a key, within another loop."""
    for loop in scope.all(cst.For):
        match body_of(loop):
            case [cst.If(orelse=None) as test] if body_of(test):
                if search := _as_search(scope, loop, test.test):
                    yield _for_loop(scope, search, loop, test)
    for clause in scope.all(cst.CompFor):
        if clause.ifs and (search := _as_search(scope, clause, clause.ifs[0].test)):
            yield _for_comprehension(scope, search, clause)


def _as_search(scope: Scope, loop: cst.For | cst.CompFor, test: cst.BaseExpression) -> _Search | None:
    rest = None
    if isinstance(test, cst.BooleanOperation) and isinstance(test.operator, cst.And):
        rest = test.right
        test = test.left
    if not (isinstance(test, cst.Comparison) and isinstance(loop.target, cst.Name)) or loop.asynchronous:
        return None
    if len(test.comparisons) > 1 or not isinstance(test.comparisons[0].operator, cst.Equal):
        return None
    item = loop.target.value
    key, wanted = sorted(
        (test.left, test.comparisons[0].comparator), key=lambda side: item not in names.mentioned(side)
    )
    if item not in names.mentioned(key) or item in names.mentioned(wanted) or not names.mentioned(wanted):
        return None
    if may_change(loop, wanted) and isinstance(loop, cst.For):
        return None
    everything = cst.parse_expression(f"[{code(key)} for {item} in {code(loop.iter)}]")
    outer = scope.outermost_invariant_loop(loop.iter, everything)
    return _Search(scope.statement(outer), item, loop.iter, key, wanted, rest) if outer else None


def _for_loop(scope: Scope, search: _Search, loop: cst.For, test: cst.If) -> Idea:
    table = _name_of_index(scope, search)
    *work, last = body_of(test)
    stops_at_first = isinstance(sole_statement(last), cst.Break) and len(names.find(test, cst.Break)) == 1
    if stops_at_first and work and not search.rest and not names.find(test, cst.Continue):
        lookup, found = parse_statements(
            f"{search.item} = {table}.get({code(search.wanted)})\nif {search.item} is not None:\n    pass"
        )
        found = found.with_changes(body=cst.IndentedBlock(work), orelse=loop.orelse)
        lookup = lookup.with_changes(leading_lines=loop.leading_lines)
        return _with_first_matches(search, table, loop, [lookup, found])

    body = [test.with_changes(test=search.rest)] if search.rest else body_of(test)
    new_loop = loop.with_changes(iter=_matches_in(table, search), body=loop.body.with_changes(body=body))
    return _with_all_matches(search, table, loop, new_loop)


def _for_comprehension(scope: Scope, search: _Search, clause: cst.CompFor) -> Idea:
    table = _name_of_index(scope, search)
    generator = scope.parent(clause)
    takes_items = isinstance(generator, cst.GeneratorExp) and code(generator.elt) == search.item
    is_simple = len(clause.ifs) == 1 and not search.rest and not clause.inner_for_in
    call = scope.parent(scope.parent(generator))
    if takes_items and is_simple and isinstance(call, cst.Call) and code(call.func) == "next" and len(call.args) == 2:
        default = code(call.args[1].value)
        arguments = code(search.wanted) if default == "None" else f"{code(search.wanted)}, {default}"
        return _with_first_matches(search, table, call, cst.parse_expression(f"{table}.get({arguments})"))

    first_test = [clause.ifs[0].with_changes(test=search.rest)] if search.rest else []
    new_clause = clause.with_changes(iter=_matches_in(table, search), ifs=[*first_test, *clause.ifs[1:]])
    return _with_all_matches(search, table, clause, new_clause)


def _matches_in(table: str, search: _Search) -> cst.BaseExpression:
    return cst.parse_expression(f"{table}.get({code(search.wanted)}, [])")


def _with_all_matches(search: _Search, table: str, old: cst.CSTNode, new: cst.CSTNode) -> Idea:
    adding = f"{table}[{code(search.key)}].append({search.item})"
    building = {search.outer: parse_statements(f"{table} = defaultdict(list)\n{_for_each(search, adding)}")}
    return Idea(_summary(search), {old: new}, building, imports=(Import("collections", "defaultdict"),))


def _with_first_matches(
    search: _Search, table: str, old: cst.CSTNode, new: cst.CSTNode | list[cst.BaseStatement]
) -> Idea:
    adding = f"{table}.setdefault({code(search.key)}, {search.item})"
    building = {search.outer: parse_statements(f"{table} = {{}}\n{_for_each(search, adding)}")}
    return Idea(_summary(search), {old: new}, building)


def _for_each(search: _Search, statement: str) -> str:
    return f"for {search.item} in {standalone_code(code(search.items))}:\n    {statement}"


def _summary(search: _Search) -> str:
    return " ".join(f"index {code(search.items)} by {code(search.key)}, once".split())


def _name_of_index(scope: Scope, search: _Search) -> str:
    words = [word for word in re.findall(r"[^\W\d]\w*", code(search.key)) if word not in (search.item, "get")]
    return scope.unused_name(f"{noun_for(search.items) or 'items'}_by_{words[0].lower() if words else 'key'}")
