"""Replaces `x in some_list` in a loop, which scans the list on every pass, with a lookup in a set.

For a list that the loop leaves alone,

    return [word for word in words if word in allowed]

becomes

    allowed_set = set(allowed)
    return [word for word in words if word in allowed_set]

For a list that the loop appends to,

    for word in words:
        if word not in unique:
            unique.append(word)

becomes

    seen = set()
    for word in words:
        if word not in seen:
            unique.append(word)
            seen.add(word)

In both cases, a local list whose order is never used simply becomes a set.

It is safe if the items and the values looked up are hashable, and nothing else changes the list. It is wrong for a
string, where `in` looks for a substring, and for `len` of a list that held duplicates before it became a set.
"""

from collections.abc import Iterator

import libcst as cst

from skyd_daemon.agents.offline.worker.ideas import Idea
from skyd_daemon.agents.offline.worker.mutation import MUTATING_METHODS
from skyd_daemon.agents.offline.worker.naming import noun_for
from skyd_daemon.agents.offline.worker.scope import Scope
from skyd_daemon.agents.offline.worker.syntax import (
    Assignment,
    Replacements,
    called_name,
    dotted_name,
    parse_statements,
    receiver_of,
    value_on,
    with_value,
)
from skyd_daemon.source import names
from skyd_daemon.source.names import code

# The types, in lower case, for which `in` is already fast or looks for a substring.
_NOT_LISTS = frozenset(
    {"set", "frozenset", "dict", "defaultdict", "counter", "ordereddict", "mapping", "range", "str", "abstractset"}
)
_CALLS_THAT_GIVE_NO_LIST = _NOT_LISTS | {"keys", "lower", "upper", "strip"}
_LONGEST_LITERAL_TO_SCAN = 3


def fixed_list(scope: Scope) -> Iterator[Idea]:
    """Offer a set for each list that a loop searches and does not change."""
    groups: dict[tuple[cst.BaseStatement, str], list[cst.BaseExpression]] = {}
    for container in _searched_containers(scope):
        if not _may_be_a_list(scope, container):
            continue
        if loop := scope.outermost_invariant_loop(container, container):
            groups.setdefault((scope.statement(loop), code(container)), []).append(container)

    for (loop_statement, list_code), searches in groups.items():
        summary = f"test membership in a set, not in {list_code}"
        assignment = _only_assignment(scope, list_code)
        is_only_searched = len(scope.uses(list_code)) == 1 + len(searches)
        if assignment and is_only_searched and not _is_empty_list(assignment.value):
            yield Idea(summary, {assignment.line: _assigning_a_set(assignment)})
        else:
            set_name = scope.unused_name(f"{noun_for(searches[0])}_set".lstrip("_"), "members")
            build_set = parse_statements(f"{set_name} = {_set_code(searches[0])}")
            yield Idea(summary, {search: cst.Name(set_name) for search in searches}, {loop_statement: build_set})


def growing_list(scope: Scope) -> Iterator[Idea]:
    """Offer a set for each local list that a loop searches and that changes only by `append`."""
    containers = _searched_containers(scope)
    searched_in_loops = [node.value for node in containers if isinstance(node, cst.Name) and scope.loops(node)]
    for name in dict.fromkeys(searched_in_loops):
        assignment = _only_assignment(scope, name)
        appends = _append_calls(scope, name)
        if not assignment or not appends or _mutating_methods_used(scope, name) != {"append"}:
            continue
        if any(value_on(scope.statement(call)) is not call for call in appends):
            continue  # an append that is part of something larger has no line below it for the set's `add`

        searches = [node for node in containers if dotted_name(node) == name]
        len_calls = [call for call in scope.all(cst.Call) if code(call) == f"len({name})"]
        order_is_unused = len(scope.uses(name)) == 1 + len(searches) + len(appends) + len(len_calls)
        if order_is_unused:
            yield _turn_into_set(assignment, appends)
        else:
            yield _keep_set_beside(scope, assignment, searches, appends)


def _turn_into_set(assignment: Assignment, appends: list[cst.Call]) -> Idea:
    replacements: Replacements = {call.func: cst.parse_expression(f"{assignment.name}.add") for call in appends}
    replacements[assignment.line] = _assigning_a_set(assignment)
    return Idea(f"make {assignment.name} a set", replacements)


def _keep_set_beside(
    scope: Scope, assignment: Assignment, searches: list[cst.BaseExpression], appends: list[cst.Call]
) -> Idea:
    list_name = assignment.name
    set_name = scope.unused_name("seen", f"{list_name}_set")
    first_set = "set()" if _is_empty_list(assignment.value) else f"set({list_name})"

    replacements: Replacements = {search: cst.Name(set_name) for search in searches}
    replacements[assignment.line] = [assignment.line, *parse_statements(f"{set_name} = {first_set}")]
    for call in appends:
        appended = call.args[0].value
        # An item such as `stack.pop()` must not be evaluated a second time.
        item = f"{list_name}[-1]" if _calls_a_mutating_method(appended) else code(appended)
        line = scope.statement(call)
        replacements[line] = [line, *parse_statements(f"{set_name}.add({item})")]
    return Idea(f"keep a set beside the list {list_name}", replacements)


def _searched_containers(scope: Scope) -> list[cst.BaseExpression]:
    """Return the right-hand side of every `in` and `not in`."""
    comparisons = scope.all(cst.ComparisonTarget)
    return [comparison.comparator for comparison in comparisons if isinstance(comparison.operator, (cst.In, cst.NotIn))]


def _only_assignment(scope: Scope, name: str) -> Assignment | None:
    """Return the assignment of a variable that is assigned once and is not a parameter."""
    assignments = scope.assignments(name)
    if len(assignments) == 1 and name not in scope.parameters:
        return assignments[0]
    return None


def _append_calls(scope: Scope, name: str) -> list[cst.Call]:
    calls = []
    for call in scope.all(cst.Call):
        receiver = receiver_of(call, "append")
        if receiver and dotted_name(receiver) == name:
            calls.append(call)
    return calls


def _mutating_methods_used(scope: Scope, name: str) -> set[str]:
    parents = map(scope.parent, scope.uses(name))
    return {parent.attr.value for parent in parents if isinstance(parent, cst.Attribute)} & MUTATING_METHODS


def _calls_a_mutating_method(node: cst.CSTNode) -> bool:
    called = [call.func for call in names.find(node, cst.Call)]
    return any(isinstance(func, cst.Attribute) and func.attr.value in MUTATING_METHODS for func in called)


def _may_be_a_list(scope: Scope, node: cst.BaseExpression) -> bool:
    """Guess from its annotation, its assignments or its form whether `in` would be faster on a set of this value."""
    if isinstance(node, cst.Name):
        parameter = scope.parameters.get(node.value)
        if parameter and parameter.annotation:
            generic_type = code(parameter.annotation.annotation).partition("[")[0]
            return generic_type.rpartition(".")[2].lower() not in _NOT_LISTS
        values = [assignment.value for assignment in scope.assignments(node.value)]
        return all(isinstance(value, cst.Name) or _may_be_a_list(scope, value) for value in values)
    if isinstance(node, cst.Call):
        return called_name(node).lower() not in _CALLS_THAT_GIVE_NO_LIST
    if isinstance(node, (cst.List, cst.Tuple)):
        return len(node.elements) > _LONGEST_LITERAL_TO_SCAN
    return isinstance(node, (cst.Attribute, cst.Subscript, cst.ListComp, cst.BinaryOperation))


def _is_empty_list(node: cst.BaseExpression) -> bool:
    return code(node) in ("[]", "list()")


def _assigning_a_set(assignment: Assignment) -> cst.BaseStatement:
    return with_value(assignment, _set_code(assignment.value), container="set")


def _set_code(node: cst.BaseExpression) -> str:
    """Return the code that a person would write for a set of this list's items."""
    if _is_empty_list(node):
        return "set()"
    text = code(node)
    if isinstance(node, (cst.List, cst.ListComp)) or (isinstance(node, cst.Tuple) and node.lpar):
        return "{" + text[1:-1] + "}"
    if isinstance(node, cst.Call) and code(node.func) == "list":
        return "set" + text.removeprefix("list")
    return f"set({text})"
