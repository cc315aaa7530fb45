"""Walks a syntax tree, finds the names that it binds and reads, and replaces its nodes."""

import dataclasses
import functools
from collections.abc import Iterator, Mapping
from typing import TypeVar

import libcst as cst
from libcst.helpers import get_full_name_for_node

N = TypeVar("N", bound=cst.CSTNode)

DEFINITIONS = (cst.FunctionDef, cst.ClassDef)
COMPREHENSIONS = (cst.ListComp, cst.SetComp, cst.DictComp, cst.GeneratorExp)
SCOPES = (*DEFINITIONS, cst.Lambda, *COMPREHENSIONS)
_IMPORTS = (cst.Import, cst.ImportFrom)


def walk(node: cst.CSTNode, stop_at: tuple[type[cst.CSTNode], ...] = ()) -> Iterator[cst.CSTNode]:
    """Yield the node and its descendants in source order. A node of a `stop_at` type is yielded but not entered."""
    stack = [node]
    while stack:
        current = stack.pop()
        yield current
        if not isinstance(current, stop_at):
            stack += reversed(current.children)


def _walk_quickly(root: cst.CSTNode, stop_at: tuple[type[cst.CSTNode], ...] = ()) -> list[cst.CSTNode]:
    """Like `walk`, but in no order and without whitespace. LibCST copies a node to list its children in order."""
    nodes = [root]
    for node in nodes:  # the list grows meanwhile
        if isinstance(node, stop_at):
            continue
        for field in _fields_with_code(type(node)):
            value = getattr(node, field)
            if isinstance(value, (list, tuple)):
                nodes += value
            elif isinstance(value, cst.CSTNode):
                nodes.append(value)
    return nodes


@functools.cache
def _fields_with_code(kind: type[cst.CSTNode]) -> list[str]:
    return [field.name for field in dataclasses.fields(kind) if "whitespace" not in field.name]


def code(node: cst.CSTNode) -> str:
    """Return a node's source code."""
    return cst.Module([]).code_for_node(node)


def find(root: cst.CSTNode, kind: type[N]) -> list[N]:
    """Return the nodes of one type in a tree, in source order."""
    return [node for node in walk(root) if isinstance(node, kind)]


def variables(root: cst.CSTNode) -> list[cst.Name]:
    """Return the `Name` nodes that are variables: not attributes, keywords of arguments or parts of an import."""
    return _variables_among(list(walk(root, stop_at=_IMPORTS)))


def _variables_among(nodes: list[cst.CSTNode]) -> list[cst.Name]:
    others = {node.attr for node in nodes if isinstance(node, cst.Attribute)}
    others |= {node.keyword for node in nodes if isinstance(node, cst.Arg) and node.keyword}
    return [node for node in nodes if isinstance(node, cst.Name) and node not in others]


def mentioned(*roots: cst.CSTNode) -> set[str]:
    """Return the names of all the variables in the code, whether they are read or assigned."""
    return {variable.value for root in roots for variable in _variables_among(_walk_quickly(root, _IMPORTS))}


def attributes(*roots: cst.CSTNode) -> set[str]:
    """Return the names of all the attributes in the code, of whatever object."""
    return {node.attr.value for root in roots for node in _walk_quickly(root) if isinstance(node, cst.Attribute)}


def dotted(root: cst.CSTNode) -> set[str]:
    """Return every `name.attribute` in the code."""
    of_variables = [attribute for attribute in find(root, cst.Attribute) if isinstance(attribute.value, cst.Name)]
    return {get_full_name_for_node(attribute) or "" for attribute in of_variables}


def bound(*roots: cst.CSTNode) -> set[str]:
    """Return the names that statements or blocks bind in the scope where they stand."""
    names: set[str] = set()
    for root in roots:
        for node in _walk_quickly(root, stop_at=SCOPES):
            names |= bound_by(node)
    return names


def bound_by(node: cst.CSTNode) -> set[str]:
    """Return the names that one node binds, without those that its children bind."""
    match node:
        case cst.FunctionDef() | cst.ClassDef() | cst.AsName() | cst.TypeAlias():
            return _target_names(node.name)
        case cst.AssignTarget() | cst.AnnAssign() | cst.AugAssign() | cst.For() | cst.CompFor() | cst.NamedExpr():
            return _target_names(node.target)
        case cst.Import() | cst.ImportFrom() if not isinstance(node.names, cst.ImportStar):
            return {alias.evaluated_alias or alias.evaluated_name.partition(".")[0] for alias in node.names}
    return set()


def _target_names(target: cst.CSTNode) -> set[str]:
    if isinstance(target, cst.Name):
        return {target.value}
    if isinstance(target, (cst.Tuple, cst.List)):
        return {name for element in target.elements for name in _target_names(element.value)}
    return set()


def parameters(function: cst.FunctionDef | cst.Lambda) -> list[cst.Param]:
    """Return the parameters of every kind, in order."""
    params = function.params
    slots = (*params.posonly_params, *params.params, params.star_arg, *params.kwonly_params, params.star_kwarg)
    return [slot for slot in slots if isinstance(slot, cst.Param)]


def free(*roots: cst.CSTNode) -> set[str]:
    """Return the names that module-level code looks up in its module: all but the local variables of its functions."""
    names: set[str] = set()
    for root in roots:
        nodes = _walk_quickly(root, stop_at=(cst.FunctionDef, *_IMPORTS))
        names |= {variable.value for variable in _variables_among(nodes)}
        for node in nodes:
            if isinstance(node, cst.FunctionDef):
                names |= _free_in_function(node)
    return names


def _free_in_function(function: cst.FunctionDef) -> set[str]:
    nodes = _walk_quickly(function)
    local = {node.name.value for node in nodes if isinstance(node, cst.Param)}
    local |= {name for node in _walk_quickly(function.body) for name in bound_by(node)}
    local -= {item.name.value for node in nodes if isinstance(node, cst.Global) for item in node.names}
    used = mentioned(function.params, function.body, *function.decorators)
    if function.returns:
        used |= mentioned(function.returns)
    return used - local


def replaced(root: N, replacements: Mapping[cst.CSTNode, cst.CSTNode | list[cst.BaseStatement]]) -> N:
    """Return a copy of a tree with some nodes replaced. A statement may be replaced by a list, even an empty one."""

    class Replace(cst.CSTTransformer):
        def on_leave(self, original_node: cst.CSTNode, updated_node: cst.CSTNode) -> object:  # type: ignore[override]
            new = replacements.get(original_node, updated_node)
            return cst.FlattenSentinel(new) if isinstance(new, list) else new

    return cst.ensure_type(root.visit(Replace()), type(root))


def renamed(root: N, new_names: Mapping[str, str]) -> N:
    """Return a copy of a tree with some variables renamed."""
    affected = [variable for variable in variables(root) if variable.value in new_names]
    return replaced(root, {variable: variable.with_changes(value=new_names[variable.value]) for variable in affected})
