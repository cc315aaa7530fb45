"""Guesses whether running some code may change the value of an expression.

It goes by names alone, so it misses a change made through an alias or inside another function. The judge catches the
wrong rewrites that follow from that.
"""

import libcst as cst

from skyd_daemon.agents.offline.worker.syntax import dotted_name
from skyd_daemon.source import names

MUTATING_METHODS = frozenset(
    {"append", "extend", "insert", "pop", "remove", "clear", "sort", "reverse", "add", "discard", "update"}
    | {"setdefault", "popitem", "appendleft", "popleft", "extendleft", "rotate", "subtract", "write"}
)
# These change their first argument.
_MUTATING_FUNCTIONS = frozenset({"heappush", "heappop", "heapreplace", "heapify", "insort", "shuffle", "next"})


def may_change(region: cst.CSTNode, expression: cst.CSTNode) -> bool:
    """Return whether the code in `region` may rebind or mutate anything that the expression reads."""
    read_names = _names_read(expression)
    changed_names = _names_changed(region, expression)
    return any(_overlap(changed, read) for changed in changed_names for read in read_names)


def _overlap(first: str, second: str) -> bool:
    """Return whether two dotted names are the same, or one is an attribute of the other."""
    return f"{first}.".startswith(f"{second}.") or f"{second}.".startswith(f"{first}.")


def _names_read(expression: cst.CSTNode) -> set[str]:
    """Return the dotted names that an expression reads from outside itself.

    `self.items` counts as that name only, and not as `self`. A method may read any part of its object, so
    `self.total()` counts as `self` too.
    """
    nodes = list(names.walk(expression))
    prefixes = {node.value for node in nodes if isinstance(node, cst.Attribute) and dotted_name(node)}
    non_variables = {node for node in nodes if isinstance(node, cst.Name)} - set(names.variables(expression))

    read_nodes = [node for node in nodes if node not in prefixes and node not in non_variables]
    own_variables: set[str] = set()  # those of its comprehensions and lambdas
    for node in nodes:
        own_variables |= names.bound_by(node)
        if isinstance(node, cst.Param):
            own_variables.add(node.name.value)
        elif isinstance(node, cst.Call) and isinstance(node.func, cst.Attribute):
            read_nodes.append(node.func.value)

    read_names = filter(None, map(dotted_name, read_nodes))
    return {name for name in read_names if name.partition(".")[0] not in own_variables}


def _names_changed(region: cst.CSTNode, expression: cst.CSTNode) -> set[str]:
    """Return the dotted names that the region rebinds or mutates.

    The expression may lie in the region. The variables that it binds are its own, so only its calls count.
    """
    in_expression = set(names.walk(expression))
    changed: set[str] = set()
    for node in names.walk(region):
        if node in in_expression and not isinstance(node, cst.Call):
            continue
        changed |= names.bound_by(node)
        for target in _targets_of(node):
            if name := _containing_name(target):
                changed.add(name)
    return changed


def _targets_of(node: cst.CSTNode) -> list[cst.CSTNode]:
    """Return the expressions that one node assigns to, deletes or mutates."""
    match node:
        case cst.Param():
            return [node.name]
        case cst.AssignTarget() | cst.AugAssign() | cst.AnnAssign() | cst.Del():
            if isinstance(node.target, (cst.Tuple, cst.List)):
                return [element.value for element in node.target.elements]
            return [node.target]
        case cst.Call(func=cst.Name(name) | cst.Attribute(attr=cst.Name(name)), args=[first_argument, *_]) if (
            name in _MUTATING_FUNCTIONS
        ):
            return [first_argument.value]
        case cst.Call(func=cst.Attribute(value=receiver, attr=cst.Name(name))) if name in MUTATING_METHODS:
            return [receiver]
    return []


def _containing_name(target: cst.CSTNode) -> str | None:
    """Return the dotted name of the object that holds a target: `self.rows` for `self.rows[0].total`."""
    while isinstance(target, (cst.Subscript, cst.Attribute)) and not dotted_name(target):
        target = target.value
    return dotted_name(target)
