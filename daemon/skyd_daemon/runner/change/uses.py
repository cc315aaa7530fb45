"""Finds the project's definitions that one definition names."""

import ast
from collections.abc import Iterator

from .definitions import Definition, Kind
from .tree import Tree, is_private


def members_of(owner: Definition, tree: Tree) -> list[Definition]:
    """What is no class has none."""
    if owner.kind is not Kind.CLASS:
        return []
    return [found for found in tree.definitions(owner.file).values() if found.owner == owner.name]


def used_by(user: Definition, tree: Tree) -> Iterator[Definition]:
    for name in sorted(user.globals):
        if found := defined_as(user.file, name, tree):
            yield found
    for holder, attribute in sorted(user.attributes):
        owner = user.owner if holder in ("self", "cls") else holder
        candidates = [tree.find(f"{user.file}::{owner}.{attribute}")]
        candidates += [defined_as(file, attribute, tree) for file in tree.modules_named(holder, user)]
        if is_private(attribute) and not any(candidates):
            candidates = [found for found in tree.definitions(user.file).values() if found.short_name == attribute]
        yield from filter(None, candidates)


def defined_as(file: str, name: str, tree: Tree) -> Definition | None:
    """Follow a name through the imports that bring it."""
    seen = set()
    found = tree.find(f"{file}::{name}")
    while found and found.kind is Kind.IMPORT and found not in seen:
        seen.add(found)
        node = found.nodes[-1]
        source = tree.source_of(node, found.file) if isinstance(node, ast.ImportFrom) else None
        found = tree.find(f"{source}::{node.names[0].name}") if source else None
    return None if found in seen else found
