"""Finds the classes whose instances may hold other attributes, or other things in them, once a change is made."""

import ast
from collections.abc import Collection, Iterator

from ..effects.variables import names_changed_by
from ..messages.changes import Layouts
from .definitions import Definition, Kind, last_name
from .tree import Tree, is_private

_CONSTRUCTORS = ("__init__", "__new__", "__post_init__", "__setstate__", "__setattr__")
_READING_METHODS = ("get", "keys", "values", "items", "copy", "index", "count", "match", "search", "fullmatch")
_MOST_RELATED_FILES = 10
_CHANGING_FUNCTIONS = ("insort", "heap", "shuffle", "setattr")


def layouts_of(changed: Collection[Definition], base: Tree, head: Tree) -> Layouts:
    classes: set[str] = set()
    attributes: set[str] = set()
    for definition in changed:
        owner = definition.name if definition.kind is Kind.CLASS else definition.owner
        writes_private = any(map(is_private, _written_by(definition)))
        if owner and (writes_private or definition.kind is Kind.CLASS or definition.short_name in _CONSTRUCTORS):
            classes.add(owner.rpartition(".")[2])
        elif writes_private:
            in_file = [*base.definitions(definition.file).values(), *head.definitions(definition.file).values()]
            classes.update(found.short_name for found in in_file if found.kind is Kind.CLASS)
        if owner:
            attributes |= _stored_in(base, definition.file, owner) ^ _stored_in(head, definition.file, owner)
    related = {file for definition in changed for file in _files_related_to(definition, head)}
    public = sorted(name for name in attributes if not is_private(name))
    return Layouts(sorted(classes), public, sorted(related & base.files)[:_MOST_RELATED_FILES])


def _files_related_to(changed: Definition, tree: Tree) -> Iterator[str]:
    if changed.kind is not Kind.FUNCTION:
        return
    if owner := tree.find(f"{changed.file}::{changed.owner}"):
        yield from (user.definition.file for user in tree.users(owner) if user.definition.kind is Kind.CLASS)
    for value in filter(None, (tree.find(f"{changed.file}::{name}") for name in changed.globals)):
        for user, name, _ in tree.users(value) if value.kind is Kind.VALUE else ():
            if user.kind is Kind.FUNCTION and name in names_changed_by(user.nodes[0]):
                yield user.file


def _written_by(definition: Definition) -> Iterator[str]:
    """Yield the attributes that it sets, or whose values it may change."""
    for part in definition.parts:
        if isinstance(part, ast.Attribute | ast.Subscript) and not isinstance(part.ctx, ast.Load):
            yield _attribute_in(part)
        elif isinstance(part, ast.Call) and any(word in last_name(part.func) for word in _CHANGING_FUNCTIONS):
            yield from map(_attribute_in, part.args[:1])
        elif isinstance(part, ast.Call) and isinstance(part.func, ast.Attribute):
            yield "" if part.func.attr in _READING_METHODS else _attribute_in(part.func.value)


def _attribute_in(node: ast.AST) -> str:
    """Return `_rows` for `self._rows[0][1]`."""
    while isinstance(node, ast.Subscript):
        node = node.value
    return node.attr if isinstance(node, ast.Attribute) else ""


def _stored_in(tree: Tree, file: str, class_name: str) -> set[str]:
    """Return the attributes that a class's instances hold themselves, as far as its own code shows."""
    stored: set[str] = set()
    methods = set()
    for definition in tree.definitions(file).values():
        if definition.kind is Kind.CLASS and definition.name == class_name:
            stored.update(last_name(part.target) for part in definition.parts if isinstance(part, ast.AnnAssign))
        if definition.kind is Kind.FUNCTION and definition.owner == class_name:
            methods.add(definition.short_name)
            for part in definition.parts:
                if isinstance(part, ast.Attribute) and isinstance(part.ctx, ast.Store):
                    stored.update([part.attr] if last_name(part.value) == "self" else [])
    return stored - methods
