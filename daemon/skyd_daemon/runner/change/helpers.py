"""The job that finds what a rewrite may change besides its function: the private helpers and the constants it uses."""

import ast
from collections.abc import Iterator

from ..function.load import LoadedFunction
from ..messages.changes import FindHelpers, Helper
from .definitions import Definition, Kind
from .tree import Tree, is_private

_MOST_HELPERS = 60


def find_helpers(target: LoadedFunction, job: FindHelpers) -> Iterator[Helper]:
    request = target.request
    tree = Tree(request.root, [request.file, *job.files], request.overlay)
    function, *also = map(tree.find, [f"{request.file}::{request.name}", *job.also])
    found = [definition for named in filter(None, also) for definition in _with_members(named, tree)]
    users = [*filter(None, [function]), *found]
    for user in users:  # the list grows meanwhile
        for used in _used_by(user, tree):
            is_constant = used.kind is Kind.VALUE and used.short_name.isupper()
            if used not in users and len(found) < _MOST_HELPERS and (is_constant or not tree.is_public(used)):
                new = [definition for definition in _with_members(used, tree) if definition not in users]
                found += new
                users += new
    for definition in found:
        if definition.kind in (Kind.FUNCTION, Kind.VALUE) and len(definition.nodes) == 1 and not definition.guards:
            yield Helper(definition.file, definition.name, definition.text)


def _with_members(definition: Definition, tree: Tree) -> list[Definition]:
    members = [found for found in tree.definitions(definition.file).values() if found.owner == definition.name]
    return [definition, *members] if definition.kind is Kind.CLASS else [definition]


def _used_by(user: Definition, tree: Tree) -> Iterator[Definition]:
    for name in sorted(user.globals):
        if found := _defined_as(user.file, name, tree):
            yield found
    for holder, attribute in sorted(user.attributes):
        owner = user.owner if holder in ("self", "cls") else holder
        candidates = [tree.find(f"{user.file}::{owner}.{attribute}")]
        candidates += [_defined_as(file, attribute, tree) for file in tree.modules_named(holder, user)]
        if is_private(attribute) and not any(candidates):
            candidates = [found for found in tree.definitions(user.file).values() if found.short_name == attribute]
        yield from filter(None, candidates)


def _defined_as(file: str, name: str, tree: Tree) -> Definition | None:
    """Follow a name through the imports that bring it."""
    seen = set()
    found = tree.find(f"{file}::{name}")
    while found and found.kind is Kind.IMPORT and found not in seen:
        seen.add(found)
        node = found.nodes[-1]
        source = tree.source_of(node, found.file) if isinstance(node, ast.ImportFrom) else None
        found = tree.find(f"{source}::{node.names[0].name}") if source else None
    return None if found in seen else found
