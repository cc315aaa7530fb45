"""Moves work that gives the same result on every pass of a loop to before the loop.

    return [value - max(values) for value in values]

becomes

    max_value = max(values)
    return [value - max_value for value in values]

It is safe if the moved expression has no side effects, nothing that it reads changes during the loop, and the loop does
not mutate its result. It must also not raise where the original never ran it, as `max` of an empty list would. So a
second idea computes it only if the loop runs: `max(values) if values else None`.
"""

from collections.abc import Iterator

import libcst as cst

from skyd_daemon.agents.offline.worker.ideas import Idea
from skyd_daemon.agents.offline.worker.mutation import MUTATING_METHODS, may_change
from skyd_daemon.agents.offline.worker.naming import noun_for, singular
from skyd_daemon.agents.offline.worker.scope import Scope
from skyd_daemon.agents.offline.worker.syntax import (
    Assignment,
    Replacements,
    as_assignment,
    called_name,
    dotted_name,
    lines_above,
    parse_statements,
    standalone_code,
    with_value,
)
from skyd_daemon.source import names
from skyd_daemon.source.names import code

# These calls are too cheap to be worth a variable, give an iterator that lasts one pass, or are made for their effect.
_CALLS_TO_LEAVE = frozenset(
    {"len", "range", "enumerate", "zip", "iter", "reversed", "map", "filter", "isinstance", "items", "keys", "values"}
    | {"next", "print", "input", "open", "random", "randint", "choice", "uniform", "time", "read", "readline", "copy"}
    | MUTATING_METHODS
)
_RESULT_NAMES = {"sum": "total", "max": "largest", "min": "smallest", "sorted": "ordered", "compile": "pattern"}
_EAGER_COMPREHENSIONS = (cst.ListComp, cst.SetComp, cst.DictComp)
# Each of these gives no items when its argument is empty or zero.
_LOOP_WRAPPERS = ("enumerate", "range", "len", "sorted", "zip")

_Invariants = dict[str, list[cst.BaseExpression]]
"""The expressions to move out of one loop: the code of each, and the nodes where it appears."""


def hoist(scope: Scope) -> Iterator[Idea]:
    """Offer, for each loop, to move all of its invariant work out of it."""
    for loop, invariants in _find_invariants(scope).items():
        yield _move_out(scope, loop, invariants, guard=None)
        if collection := _iterated_collection(loop):
            yield _move_out(scope, loop, invariants, guard=collection)


def _find_invariants(scope: Scope) -> dict[cst.CSTNode, _Invariants]:
    """Return the largest expressions that are worth moving, by the outermost loop that they can be moved out of."""
    by_loop: dict[cst.CSTNode, _Invariants] = {}
    already_moved: set[cst.CSTNode] = set()
    for node in scope.nodes:
        if not isinstance(node, cst.BaseExpression) or node in already_moved:
            continue
        if not (_is_reusable_work(node) and _is_movable(scope, node)):
            continue
        if loop := scope.outermost_invariant_loop(node, node):
            by_loop.setdefault(loop, {}).setdefault(code(node), []).append(node)
            already_moved.update(names.walk(node))
    return by_loop


def _is_reusable_work(node: cst.BaseExpression) -> bool:
    """Return whether an expression looks costly, and as if one result could serve every pass."""
    if not isinstance(node, (cst.Call, cst.BinaryOperation, cst.Subscript, *_EAGER_COMPREHENSIONS)):
        return False
    if isinstance(node, cst.Call):
        name = called_name(node)
        makes_an_object = name[:1].isupper() and name != "Counter"
        if name in _CALLS_TO_LEAVE or makes_an_object:
            return False
    # A function with no arguments, such as `list()`, is called for a new value or for its effect.
    calls = [call for call in names.find(node, cst.Call) if call.args or isinstance(call.func, cst.Attribute)]
    called = set(map(called_name, calls))
    if called & MUTATING_METHODS:
        return False
    return bool(called - _CALLS_TO_LEAVE) or isinstance(node, _EAGER_COMPREHENSIONS)


def _is_movable(scope: Scope, node: cst.BaseExpression) -> bool:
    """Return whether an expression is in a loop, and is used there as a value that a variable could hold."""
    if not scope.loops(node):
        return False
    if isinstance(scope.parent(node), (cst.Expr, cst.Raise, cst.Return, cst.AssignTarget, cst.Await)):
        return False
    line = scope.statement(node)
    assignment = as_assignment(line)
    if assignment and assignment.value is node:
        # A result that the loop goes on to change must be made anew on each pass.
        other_lines = [statement for statement in scope.block_of(line) if statement is not line]
        return not any(may_change(statement, cst.Name(assignment.name)) for statement in other_lines)
    return True


def _move_out(scope: Scope, loop: cst.CSTNode, invariants: _Invariants, guard: str | None) -> Idea:
    """Return the idea of computing the invariants above the loop: always, or only if `guard` is true."""
    loop_statement = scope.statement(loop)
    replacements: Replacements = {}
    setup: list[cst.BaseStatement] = []
    chosen_names: set[str] = set()
    for nodes in invariants.values():
        first = nodes[0]
        value = standalone_code(code(first.with_changes(lpar=(), rpar=())))
        if guard:
            value = f"{value} if {guard} else None"
        if assignment := _movable_assignment(scope, first, loop_statement):
            name = assignment.name
            comments = [line for line in lines_above(assignment.line) if line.comment]
            setup.append(with_value(assignment, value).with_changes(leading_lines=comments))
            replacements[assignment.line] = []
        else:
            candidates = [*_suggested_names(first), "fixed", f"fixed_{len(chosen_names)}"]
            name = scope.unused_name(*[candidate for candidate in candidates if candidate not in chosen_names])
            setup += parse_statements(f"{name} = {value}")
        chosen_names.add(name)
        for node in nodes:
            replacements[node] = cst.Name(name)

    summary = f"compute {' and '.join(invariants)} once, before the loop"
    if guard:
        summary += ", if it runs"
    one_line_summary = " ".join(summary.split())
    return Idea(one_line_summary, replacements, {loop_statement: setup})


def _movable_assignment(scope: Scope, node: cst.BaseExpression, loop_statement: cst.BaseStatement) -> Assignment | None:
    """Return the line `name = node` if it can be moved whole, so that no new variable is needed."""
    line = scope.statement(node)
    assignment = as_assignment(line)
    if not assignment or assignment.value is not node or line is loop_statement:
        return None
    if len(scope.block_of(line)) == 1:
        return None  # it would leave an empty block
    bindings = [other for other in scope.nodes if assignment.name in names.bound_by(other)]
    return assignment if len(bindings) == 1 else None


def _suggested_names(node: cst.BaseExpression) -> list[str]:
    """Return the names that a person might give an expression's value, best first."""
    if isinstance(node, _EAGER_COMPREHENSIONS):
        return ["values"]
    if isinstance(node, cst.BinaryOperation):
        is_mean = code(node.left).startswith("sum(") and code(node.right).startswith("len(")
        return ["mean"] if is_mean else ["term"]
    calls = names.find(node, cst.Call)
    return _names_for_result(calls[0]) if calls else ["term"]


def _names_for_result(call: cst.Call) -> list[str]:
    verb = called_name(call).strip("_").removeprefix("get_").removeprefix("compute_")
    if not verb.isidentifier():
        return []
    noun = _subject_of(call)
    if noun and verb == "sorted":
        return [f"sorted_{noun}"]
    if noun and verb in ("max", "min"):
        return [f"{verb}_{singular(noun)}"]
    suggestions = []
    if verb in _RESULT_NAMES:
        suggestions.append(_RESULT_NAMES[verb])
    if noun:
        suggestions.append(f"{noun}_{verb.lower()}")
    return [*suggestions, verb.lower(), f"{verb.lower()}_value"]


def _subject_of(call: cst.Call) -> str:
    """Return a word for what a call works on, from its first argument or its receiver, or "" if neither has a name."""
    subjects = [arg.value for arg in call.args[:1]]
    if isinstance(call.func, cst.Attribute):
        subjects.append(call.func.value)
    return next((noun for noun in map(noun_for, subjects) if noun not in ("", "self")), "")


def _iterated_collection(loop: cst.CSTNode) -> str | None:
    """Return the name of what a loop goes through, whose truth tells whether the loop runs at all.

    That is `rows` for `for row in rows`, `for index in range(len(rows))` and `for key in rows.keys()`.
    """
    if isinstance(loop, cst.For):
        iterable = loop.iter
    elif isinstance(loop, names.COMPREHENSIONS):
        iterable = loop.for_in.iter
    else:
        return None
    while isinstance(iterable, cst.Call) and iterable.args and code(iterable.func) in _LOOP_WRAPPERS:
        argument = iterable.args[-1] if code(iterable.func) == "range" else iterable.args[0]
        iterable = argument.value
    match iterable:
        case cst.Call(func=cst.Attribute(value=mapping, attr=cst.Name("items" | "values" | "keys"))):
            return dotted_name(mapping)
    return dotted_name(iterable)
