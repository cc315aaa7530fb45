"""Which names a piece of code binds and reads, and renaming them."""

from collections.abc import Iterator, Mapping
from typing import TypeVar

import libcst as cst
from libcst.helpers import get_full_name_for_node

N = TypeVar("N", bound=cst.CSTNode)

_DEFINITIONS = (cst.FunctionDef, cst.ClassDef)
COMPREHENSIONS = (cst.ListComp, cst.SetComp, cst.DictComp, cst.GeneratorExp)
SCOPES = (*_DEFINITIONS, cst.Lambda, *COMPREHENSIONS)


def walk(node: cst.CSTNode, stop: tuple[type[cst.CSTNode], ...] = ()) -> Iterator[cst.CSTNode]:
    """The node and all beneath it in source order, without entering nodes of the `stop` kinds."""
    stack = [node]
    while stack:
        current = stack.pop()
        yield current
        if not isinstance(current, stop):
            stack += reversed(current.children)


def code(node: cst.CSTNode) -> str:
    return cst.Module([]).code_for_node(node)


def find(node: cst.CSTNode, kind: type[N]) -> list[N]:
    return [each for each in walk(node) if isinstance(each, kind)]


def variables(node: cst.CSTNode) -> list[cst.Name]:
    """Every name that stands for a variable, unlike an attribute's or a keyword argument's."""
    nodes = list(walk(node, (cst.Import, cst.ImportFrom)))
    labels = {each.attr for each in nodes if isinstance(each, cst.Attribute)}
    labels |= {each.keyword for each in nodes if isinstance(each, cst.Arg) and each.keyword}
    return [each for each in nodes if isinstance(each, cst.Name) and each not in labels]


def mentioned(*nodes: cst.CSTNode) -> set[str]:
    return {name.value for node in nodes for name in variables(node)}


def bound(node: cst.CSTNode) -> set[str]:
    """The names that a statement or block binds in the scope where it stands."""
    return {name for each in walk(node, SCOPES) for name in bound_by(each)}


def bound_by(node: cst.CSTNode) -> set[str]:
    match node:
        case cst.FunctionDef() | cst.ClassDef() | cst.AsName() | cst.TypeAlias():
            return _targets(node.name)
        case cst.AssignTarget() | cst.AnnAssign() | cst.AugAssign() | cst.For() | cst.CompFor():
            return _targets(node.target)
        case cst.NamedExpr():
            return _targets(node.target)
        case cst.Import() | cst.ImportFrom() if not isinstance(node.names, cst.ImportStar):
            return {alias.evaluated_alias or alias.evaluated_name.partition(".")[0] for alias in node.names}
    return set()


def _targets(target: cst.CSTNode) -> set[str]:
    if isinstance(target, cst.Name):
        return {target.value}
    if isinstance(target, (cst.Tuple, cst.List)):
        return {name for element in target.elements for name in _targets(element.value)}
    return set()


def parameters(function: cst.FunctionDef | cst.Lambda) -> list[cst.Param]:
    given = function.params
    every = (*given.posonly_params, *given.params, given.star_arg, *given.kwonly_params, given.star_kwarg)
    return [each for each in every if isinstance(each, cst.Param)]


def free(node: cst.CSTNode) -> set[str]:
    """The names that a statement takes from the module around it."""
    if not isinstance(node, cst.FunctionDef):
        inner = {
            name for each in walk(node, (cst.FunctionDef,)) if isinstance(each, cst.FunctionDef) for name in free(each)
        }
        functions = {name for each in find(node, cst.FunctionDef) for name in variables(each)}
        return inner | {name.value for name in variables(node) if name not in functions}
    local = {each.name.value for each in find(node, cst.Param)}
    local |= {name for each in walk(node.body) for name in bound_by(each)}
    local -= {item.name.value for each in find(node, cst.Global) for item in each.names}
    return mentioned(node.params, node.body, *node.decorators, *([node.returns] if node.returns else [])) - local


def dotted(node: cst.CSTNode) -> set[str]:
    """Each `name.attribute` that the code reads."""
    pairs = (each for each in find(node, cst.Attribute) if isinstance(each.value, cst.Name))
    return {get_full_name_for_node(each) or "" for each in pairs}


def replaced(node: N, changes: Mapping[cst.CSTNode, cst.CSTNode | list[cst.BaseStatement]]) -> N:
    """A copy with nodes swapped for others; a statement may give way to a list of them, or to none."""

    class Swap(cst.CSTTransformer):
        def on_leave(self, original_node: cst.CSTNode, updated_node: cst.CSTNode) -> object:  # type: ignore[override]
            new = changes.get(original_node, updated_node)
            return cst.FlattenSentinel(new) if isinstance(new, list) else new

    return cst.ensure_type(node.visit(Swap()), type(node))


def renamed(node: N, names: Mapping[str, str]) -> N:
    return replaced(
        node, {name: name.with_changes(value=names[name.value]) for name in variables(node) if name.value in names}
    )
