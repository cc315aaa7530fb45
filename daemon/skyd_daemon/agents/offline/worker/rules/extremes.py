"""Replaces a sort that is used only for its first or last items with `min`, `max` or a heap, which do less work.

    return sorted(scores, key=abs)[0]

becomes

    return min(scores, key=abs)

and `sorted(scores, reverse=True)[:3]` becomes `heapq.nlargest(3, scores)`.

The sorted list may also be held in a variable that is used only this once.

It is safe if the items have a total order, which NaN does not, and if they do not change between the sort and the use.
With no items the original raises IndexError and `min` raises ValueError, so a second idea checks for that first.
"""

from collections.abc import Iterator

import libcst as cst

from skyd_daemon.agents.offline.worker.ideas import Idea
from skyd_daemon.agents.offline.worker.scope import Scope
from skyd_daemon.agents.offline.worker.syntax import (
    Assignment,
    Replacements,
    argument_code,
    dotted_name,
    parse_statements,
    standalone_code,
)
from skyd_daemon.source.imports import Import
from skyd_daemon.source.names import code

_HEAP_FUNCTIONS = {"False": "nsmallest", "True": "nlargest"}
"""By the value of `reverse`."""


def min_or_max(scope: Scope) -> Iterator[Idea]:
    """Offer `min` or `max` for each `sorted(...)[0]` and `sorted(...)[-1]`."""
    for subscript in scope.all(cst.Subscript):
        index = code(subscript.slice[0])
        if index not in ("0", "-1"):
            continue
        assignment = _assignment_used_once(scope, subscript.value)
        sort = assignment.value if assignment else subscript.value
        if not (isinstance(sort, cst.Call) and code(sort.func) == "sorted" and sort.args):
            continue
        options = {arg.keyword.value: code(arg.value) for arg in sort.args if arg.keyword}
        reverse = options.get("reverse", "False")
        if reverse not in ("True", "False"):
            continue

        items = sort.args[0].value
        index_of_smallest = "-1" if reverse == "True" else "0"
        function = "min" if index == index_of_smallest else "max"
        replacements: Replacements = {}
        if assignment:
            replacements[assignment.line] = []
        replacements[subscript] = _call(function, code(items), options.get("key"), takes_last=index == "-1")
        summary = f"take {function}() instead of sorting"
        yield Idea(summary, replacements)

        if isinstance(items, (cst.Name, cst.Attribute)):
            guard = f'if not {standalone_code(code(items))}:\n    raise IndexError("list index out of range")'
            insertions = {scope.statement(subscript): parse_statements(guard)}
            yield Idea(f"{summary}; no items raise as before", replacements, insertions)


def top_few(scope: Scope) -> Iterator[Idea]:
    """Offer a heap for each `sorted(...)[:count]`. A negative count takes none, so a second idea sorts for that."""
    for subscript in scope.all(cst.Subscript):
        part = subscript.slice[0].slice
        if not isinstance(part, cst.Slice) or part.lower or part.step or not part.upper:
            continue
        assignment = _assignment_used_once(scope, subscript.value)
        sort = assignment.value if assignment else subscript.value
        if not (isinstance(sort, cst.Call) and code(sort.func) == "sorted" and sort.args):
            continue
        options = {arg.keyword.value: code(arg.value) for arg in sort.args if arg.keyword}
        function = _HEAP_FUNCTIONS.get(options.get("reverse", "False"))
        if function is None or isinstance(part.upper, cst.UnaryOperation):
            continue

        count, items = code(part.upper), argument_code(sort.args[0].value)
        key = f", key={options['key']}" if "key" in options else ""
        replacements: Replacements = {assignment.line: []} if assignment else {}
        summary, imports = f"take the top with heapq.{function}() instead of sorting", (Import("heapq"),)
        call = cst.parse_expression(f"heapq.{function}({count}, {items}{key})")
        yield Idea(summary, {**replacements, subscript: call}, imports=imports)

        if isinstance(part.upper, cst.Name) and dotted_name(sort.args[0].value):
            as_in_slice = f"{count} if {count} >= 0 else len({items}) + {count}"
            call = cst.parse_expression(f"heapq.{function}({as_in_slice}, {items}{key})")
            yield Idea(
                f"{summary}; a negative count works as before", {**replacements, subscript: call}, imports=imports
            )


def _assignment_used_once(scope: Scope, node: cst.BaseExpression) -> Assignment | None:
    """Return the assignment of a variable that is mentioned only there and at this node."""
    if not isinstance(node, cst.Name):
        return None
    assignments = scope.assignments(node.value)
    if len(assignments) == 1 and len(scope.uses(node.value)) == 2:
        return assignments[0]
    return None


def _call(function: str, items: str, key: str | None, takes_last: bool) -> cst.BaseExpression:
    if key is None:
        return cst.parse_expression(f"{function}({items})")
    if takes_last:
        # Of items with equal keys, `min` and `max` return the first, but the end of a stable sort has the last.
        items = f"reversed({items})"
    return cst.parse_expression(f"{function}({items}, key={key})")
