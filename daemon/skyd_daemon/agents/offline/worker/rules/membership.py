"""`x in some_list` inside a loop scans the list every time; a set answers at once."""

from collections.abc import Iterator

import libcst as cst

from skyd_daemon.agents.offline.worker.scope import (
    MUTATORS,
    Changes,
    Idea,
    Scope,
    method_call,
    only,
    path_of,
    reassigned,
    statements,
    stem,
)
from skyd_daemon.source import names
from skyd_daemon.source.names import code

_HASHED = frozenset(
    {"set", "frozenset", "dict", "defaultdict", "counter", "ordereddict", "mapping", "range", "str", "abstractset"}
)


def fixed_list(scope: Scope) -> Iterator[Idea]:
    groups: dict[tuple[cst.BaseStatement, str], list[cst.BaseExpression]] = {}
    for container in _containers(scope):
        if _may_be_a_list(scope, container) and (loop := scope.steady_loop(container, container)):
            groups.setdefault((scope.statement(loop), code(container)), []).append(container)
    for (statement, text), tests in groups.items():
        summary = f"test membership in a set, not in {text}"
        made = scope.assignments(text)
        if (
            len(made) == 1
            and text not in scope.parameters
            and len(scope.uses(text)) == len(tests) + 1
            and not _is_empty_list(made[0][1])
        ):
            yield scope.idea(summary, {made[0][0]: reassigned(made[0][0], _as_set(made[0][1]), "set")})
        else:
            name = scope.fresh(f"{stem(tests[0])}_set".lstrip("_"), "members")
            yield scope.idea(
                summary,
                {each: cst.Name(name) for each in tests},
                {statement: statements(f"{name} = {_as_set(tests[0])}")},
            )


def growing_list(scope: Scope) -> Iterator[Idea]:
    """A list that is only appended to keeps a set beside it, or becomes one if its order is never used."""
    containers = _containers(scope)
    for name in dict.fromkeys(each.value for each in containers if isinstance(each, cst.Name) and scope.loops(each)):
        made = scope.assignments(name)
        methods = [use.attr.value for each in scope.uses(name) if isinstance(use := scope.parent(each), cst.Attribute)]
        appends = [
            call
            for call in scope.all(cst.Call)
            if (receiver := method_call(call, "append")) and path_of(receiver) == name
        ]
        lines = [scope.statement(call) for call in appends]
        plain = all(getattr(only(line), "value", None) is call for line, call in zip(lines, appends, strict=True))
        if (
            len(made) != 1
            or not appends
            or not plain
            or set(methods) & MUTATORS != {"append"}
            or name in scope.parameters
        ):
            continue
        (line, start), tests = made[0], [each for each in containers if path_of(each) == name]
        counted = [call for call in scope.all(cst.Call) if code(call) == f"len({name})"]
        if len(scope.uses(name)) == 1 + len(tests) + len(appends) + len(counted):
            changes: Changes = {call.func: cst.parse_expression(f"{name}.add") for call in appends}
            yield scope.idea(f"make {name} a set", {**changes, line: reassigned(line, _as_set(start), "set")})
            continue
        seen = scope.fresh("seen", f"{name}_set")
        changes = {each: cst.Name(seen) for each in tests}
        changes[line] = [line, *statements(f"{seen} = set({'' if _is_empty_list(start) else name})")]
        for each, call in zip(lines, appends, strict=True):
            value = call.args[0].value
            item = f"{name}[-1]" if any(name in MUTATORS for name in _called(value)) else code(value)
            changes[each] = [each, *statements(f"{seen}.add({item})")]
        yield scope.idea(f"keep a set beside the list {name}", changes)


def _containers(scope: Scope) -> list[cst.BaseExpression]:
    return [
        each.comparator for each in scope.all(cst.ComparisonTarget) if isinstance(each.operator, (cst.In, cst.NotIn))
    ]


def _called(node: cst.CSTNode) -> list[str]:
    return [call.func.attr.value for call in names.find(node, cst.Call) if isinstance(call.func, cst.Attribute)]


def _may_be_a_list(scope: Scope, node: cst.BaseExpression) -> bool:
    if isinstance(node, cst.Name):
        parameter = scope.parameters.get(node.value)
        if parameter and parameter.annotation:
            return code(parameter.annotation.annotation).partition("[")[0].rpartition(".")[2].lower() not in _HASHED
        return all(
            isinstance(value, cst.Name) or _may_be_a_list(scope, value) for _, value in scope.assignments(node.value)
        )
    if isinstance(node, cst.Call):
        return code(node.func).rpartition(".")[2].lower() not in _HASHED | {"keys", "lower", "upper", "strip"}
    if isinstance(node, (cst.List, cst.Tuple)):
        return len(node.elements) > 3
    return isinstance(node, (cst.Attribute, cst.Subscript, cst.ListComp, cst.BinaryOperation))


def _is_empty_list(node: cst.BaseExpression) -> bool:
    return code(node) in ("[]", "list()")


def _as_set(node: cst.BaseExpression) -> str:
    if _is_empty_list(node):
        return "set()"
    text = code(node)
    if isinstance(node, (cst.List, cst.ListComp)) or (isinstance(node, cst.Tuple) and node.lpar):
        return f"{{{text[1:-1]}}}"
    return (
        f"set{text.removeprefix('list')}"
        if isinstance(node, cst.Call) and code(node.func) == "list"
        else f"set({text})"
    )
