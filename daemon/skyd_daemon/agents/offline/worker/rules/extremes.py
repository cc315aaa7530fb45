"""Sorting everything to take one end of it; `min` or `max` looks at each item once."""

from collections.abc import Iterator

import libcst as cst

from skyd_daemon.agents.offline.worker.scope import Changes, Idea, Scope, standalone, statements
from skyd_daemon.source.names import code


def min_or_max(scope: Scope) -> Iterator[Idea]:
    for node in scope.all(cst.Subscript):
        call, index = node.value, code(node.slice[0])
        gone: Changes = {}
        if (
            isinstance(call, cst.Name)
            and len(made := scope.assignments(call.value)) == 1
            and len(scope.uses(call.value)) == 2
        ):
            gone, call = {made[0][0]: []}, made[0][1]
        if not (isinstance(call, cst.Call) and code(call.func) == "sorted" and call.args and index in ("0", "-1")):
            continue
        options = {each.keyword.value: code(each.value) for each in call.args if each.keyword}
        if options.get("reverse", "False") not in ("True", "False"):
            continue
        function = "min" if (index == "0") != (options.get("reverse") == "True") else "max"
        items = code(call.args[0].value)
        # Of equal items `min` and `max` take the first, where the far end of a stable sort has the last.
        order = f"reversed({items})" if index == "-1" and "key" in options else items
        key = f", key={options['key']}" if "key" in options else ""
        changes: Changes = {**gone, node: cst.parse_expression(f"{function}({order}{key})")}
        yield scope.idea(f"take {function}() instead of sorting", changes)
        if isinstance(call.args[0].value, (cst.Name, cst.Attribute)):
            guard = statements(f'if not {standalone(items)}:\n    raise IndexError("list index out of range")')
            summary = f"take {function}() instead of sorting; no items raise as before"
            yield scope.idea(summary, changes, {scope.statement(node): guard})
