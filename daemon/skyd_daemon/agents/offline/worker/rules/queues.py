"""Taking from the front of a list, or adding to it, moves every item; a deque moves none."""

from collections.abc import Iterator

import libcst as cst

from skyd_daemon.agents.offline.worker.scope import Changes, Idea, Scope, method_call, preceded, reassigned, statements
from skyd_daemon.source import names
from skyd_daemon.source.imports import Import
from skyd_daemon.source.names import code


def deque(scope: Scope) -> Iterator[Idea]:
    fronts: dict[str, Changes] = {}
    for call in scope.all(cst.Call):
        queue = method_call(call, "pop") or method_call(call, "insert", 2)
        if isinstance(queue, cst.Name) and code(call.args[0].value) == "0" and scope.loops(call):
            text = f"appendleft({code(call.args[1].value)})" if call.args[1:] else "popleft()"
            fronts.setdefault(queue.value, {})[call] = cst.parse_expression(f"{queue.value}.{text}")
    for name, changes in fronts.items():
        made, paired = scope.assignments(name), _paired_values(scope, name)
        if not made and not paired:
            yield from _drained_parameter(scope, name, changes)
            continue
        changes |= {line: reassigned(line, _as_deque(value), "deque") for line, value in made}
        changes |= {value: cst.parse_expression(_as_deque(value)) for value in paired}
        returned = [each for each in scope.uses(name) if _is_returned(scope, each)]
        changes |= {each: cst.parse_expression(f"list({name})") for each in returned}
        yield scope.idea(f"make {name} a deque", changes, imports=(Import("collections", "deque"),))


def _paired_values(scope: Scope, name: str) -> list[cst.BaseExpression]:
    """The name's values in lines such as `done, queue = [], [start]`."""
    return [
        value.value
        for line in scope.all(cst.Assign)
        if isinstance(targets := line.targets[0].target, cst.Tuple) and isinstance(line.value, cst.Tuple)
        for target, value in zip(targets.elements, line.value.elements, strict=False)
        if code(target.value) == name
    ]


def _is_returned(scope: Scope, use: cst.Name) -> bool:
    parent = scope.parent(use)
    whole = scope.parent(scope.parent(parent)) if isinstance(parent, cst.Element) else parent
    return isinstance(whole, cst.Return)


def _drained_parameter(scope: Scope, name: str, changes: Changes) -> Iterator[Idea]:
    """The caller's list must end up as the loop would have left it."""
    loops = [scope.statement(scope.loops(call)[-1]) for call in changes]
    if name not in scope.parameters or len(set(loops)) != 1:
        return
    loop, queue = loops[0], scope.fresh("queue", f"{name}_queue")
    rewritten = names.renamed(names.replaced(loop, changes), {name: queue})
    after = statements(f"{name}[:] = {queue}")
    lines = [*preceded(rewritten, statements(f"{queue} = deque({name})")), *after]
    yield scope.idea(f"work through {name} as a deque", {loop: lines}, imports=(Import("collections", "deque"),))


def _as_deque(node: cst.BaseExpression) -> str:
    match node:
        case cst.List(elements=[]):
            return "deque()"
        case cst.ListComp():
            return f"deque({code(node)[1:-1]})"
        case cst.Call(func=cst.Name("list")):
            return f"deque{code(node).removeprefix('list')}"
        case cst.Subscript(value=copied) if code(node).endswith("[:]"):
            return f"deque({code(copied)})"
    return f"deque({code(method_call(node, 'copy', 0) or node)})"
