"""Taking from the front of a list, or adding to it, moves every item; a deque moves none."""

from collections.abc import Iterator

import libcst as cst

from skyd_daemon.agents.offline.scope import Changes, Idea, Scope, code, method_call, preceded, reassigned, statements
from skyd_daemon.problems.function.code import names
from skyd_daemon.problems.function.code.imports import Import


def deque(scope: Scope) -> Iterator[Idea]:
    fronts: dict[str, Changes] = {}
    for call in scope.all(cst.Call):
        queue = method_call(call, "pop") or method_call(call, "insert", 2)
        if isinstance(queue, cst.Name) and code(call.args[0].value) == "0" and scope.loops(call):
            text = f"appendleft({code(call.args[1].value)})" if call.args[1:] else "popleft()"
            fronts.setdefault(queue.value, {})[call] = cst.parse_expression(f"{queue.value}.{text}")
    for name, changes in fronts.items():
        made = scope.assignments(name)
        if not made:
            yield from _drained_parameter(scope, name, changes)
            continue
        changes |= {line: reassigned(line, _as_deque(value), "deque") for line, value in made}
        returned = [each for each in scope.uses(name) if isinstance(scope.parent(each), (cst.Return, cst.Element))]
        changes |= {each: cst.parse_expression(f"list({name})") for each in returned}
        yield scope.idea(f"make {name} a deque", changes, imports=(Import("collections", "deque"),))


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
