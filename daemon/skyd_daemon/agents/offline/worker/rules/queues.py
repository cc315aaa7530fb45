"""Replaces a list that a loop changes at the front, which shifts every item, with a deque.

    todo = [start]
    while todo:
        visit(todo.pop(0))

becomes

    todo = deque([start])
    while todo:
        visit(todo.popleft())

`insert(0, item)` likewise becomes `appendleft(item)`. A deque that is returned is turned back into a list. If the list
is a parameter, the loop works on a copy, which is written back afterwards.

It is safe if the list is not sliced, sorted, added to or compared with a list, or passed to code that needs a list.
For a parameter, the loop must also not return or raise before the copy is written back.
"""

from collections.abc import Iterator

import libcst as cst

from skyd_daemon.agents.offline.worker.ideas import Idea
from skyd_daemon.agents.offline.worker.scope import Scope
from skyd_daemon.agents.offline.worker.syntax import (
    Replacements,
    parse_statements,
    preceded_by,
    receiver_of,
    with_value,
)
from skyd_daemon.source import names
from skyd_daemon.source.imports import Import
from skyd_daemon.source.names import code

_IMPORT_DEQUE = (Import("collections", "deque"),)


def deque(scope: Scope) -> Iterator[Idea]:
    """Offer a deque for each variable on which a loop calls `pop(0)` or `insert(0, item)`."""
    for name, new_calls in _front_calls(scope).items():
        assignments = scope.assignments(name)
        tuple_values = _values_in_tuple_assignments(scope, name)
        if not assignments and not tuple_values:
            yield from _copy_parameter(scope, name, new_calls)
            continue
        replacements = dict(new_calls)
        for assignment in assignments:
            replacements[assignment.line] = with_value(assignment, _deque_code(assignment.value), container="deque")
        for value in tuple_values:
            replacements[value] = cst.parse_expression(_deque_code(value))
        for use in scope.uses(name):
            if _is_returned(scope, use):
                replacements[use] = cst.parse_expression(f"list({name})")
        yield Idea(f"make {name} a deque", replacements, imports=_IMPORT_DEQUE)


def _front_calls(scope: Scope) -> dict[str, Replacements]:
    """Return, for each variable, the deque's form of the calls in loops that work at its front."""
    by_variable: dict[str, Replacements] = {}
    for call in scope.all(cst.Call):
        queue = receiver_of(call, "pop") or receiver_of(call, "insert", arguments=2)
        if isinstance(queue, cst.Name) and code(call.args[0].value) == "0" and scope.loops(call):
            is_pop = len(call.args) == 1
            method_call = "popleft()" if is_pop else f"appendleft({code(call.args[1].value)})"
            by_variable.setdefault(queue.value, {})[call] = cst.parse_expression(f"{queue.value}.{method_call}")
    return by_variable


def _values_in_tuple_assignments(scope: Scope, name: str) -> list[cst.BaseExpression]:
    """Return the values that a variable gets in lines such as `done, queue = [], [start]`."""
    values = []
    for assignment in scope.all(cst.Assign):
        targets = assignment.targets[0].target
        if isinstance(targets, cst.Tuple) and isinstance(assignment.value, cst.Tuple):
            for target, element in zip(targets.elements, assignment.value.elements, strict=False):
                if code(target.value) == name:
                    values.append(element.value)
    return values


def _is_returned(scope: Scope, use: cst.Name) -> bool:
    """Return whether this is the `queue` in `return queue` or in `return queue, count`."""
    parent = scope.parent(use)
    if isinstance(parent, cst.Element):
        collection = scope.parent(parent)
        parent = scope.parent(collection)
    return isinstance(parent, cst.Return)


def _copy_parameter(scope: Scope, name: str, new_calls: Replacements) -> Iterator[Idea]:
    """Offer to run the loop on a deque, and then to leave the caller's list as the original loop would have."""
    outermost_loops = {scope.statement(scope.loops(call)[-1]) for call in new_calls}
    if name not in scope.parameters or len(outermost_loops) != 1:
        return
    (loop,) = outermost_loops
    queue = scope.unused_name("queue", f"{name}_queue")
    new_loop = names.renamed(names.replaced(loop, new_calls), {name: queue})
    copy = parse_statements(f"{queue} = deque({name})")
    write_back = parse_statements(f"{name}[:] = {queue}")
    statements = [*preceded_by(new_loop, copy), *write_back]
    yield Idea(f"work through {name} as a deque", {loop: statements}, imports=_IMPORT_DEQUE)


def _deque_code(node: cst.BaseExpression) -> str:
    """Return the code for a deque of this list's items, without making a needless list first."""
    match node:
        case cst.List(elements=[]):
            return "deque()"
        case cst.ListComp():
            return f"deque({code(node)[1:-1]})"
        case cst.Call(func=cst.Name("list")):
            return "deque" + code(node).removeprefix("list")
        case cst.Subscript(value=copied) if code(node).endswith("[:]"):
            return f"deque({code(copied)})"
    items = receiver_of(node, "copy", arguments=0) or node
    return f"deque({code(items)})"
