"""One version of a project, as its source shows it: which definitions use which, and which are public.

A file is parsed only once its text is found to hold a name that is being looked for, so a large project costs little.
"""

import ast
import functools
import os
import posixpath
import tokenize
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from .definitions import Definition, Kind, Outline

_INIT = "__init__.py"
_CONSTRUCTORS = ("__init__", "__new__", "__post_init__")


class User(NamedTuple):
    """A definition that names another."""

    definition: Definition
    name: str
    """The name under which it does."""
    is_sure: bool
    """False if only the name of an attribute matches."""


class _Binding(NamedTuple):
    file: str
    name: str


class Tree:
    """`files` are its Python files, without the tests. Those that are not in `texts` are read from the disk."""

    def __init__(self, root: str, files: Iterable[str], texts: Mapping[str, str]) -> None:
        self.files = set(files)
        self._root = root
        self._texts = texts
        self._bindings: dict[_Binding, list[_Binding]] = {}
        self._users: dict[Definition, list[User]] = {}

    def text(self, file: str) -> str:
        return self._texts[file] if file in self._texts else read_source(os.path.join(self._root, file))

    def definitions(self, file: str) -> dict[str, Definition]:
        """By key. A file that it lacks, or that does not parse, has none."""
        outline = _outline(file, self.text(file)) if file in self.files else None
        return outline.definitions if outline else {}

    def find(self, key: str) -> Definition | None:
        return self.definitions(key.partition("::")[0]).get(key)

    def mentioning(self, word: str) -> Iterator[Definition]:
        for file in sorted(self.files):
            if word in self.text(file):
                yield from (found for found in self.definitions(file).values() if word in found.text)

    def imported_as(self, file: str, name: str) -> Definition | None:
        """Return the definition in another file that has this qualified name, and that `file` imports."""
        binding = self.find(f"{file}::{name.partition('.')[0]}")
        if binding is None or binding.kind is not Kind.IMPORT:
            return None
        source = self.source_of(binding.nodes[-1], file)
        return self.find(f"{source}::{name}") if source else None

    def source_of(self, statement: ast.Import | ast.ImportFrom, importer: str) -> str | None:
        """Return the file from which a statement takes its names."""
        return next(
            (file for file in sorted(self.files - {importer}) if _imports_from(statement, importer, file)), None
        )

    def modules_named(self, alias: str, user: Definition) -> list[str]:
        """Return the files that a definition may know under this name."""
        return [file for file in sorted(self.files - {user.file}) if alias in self._aliases_of(file, user)]

    def is_public(self, definition: Definition) -> bool:
        """Whether no part of its path starts with an underscore, or a public module exports it."""
        outermost, *inner = definition.name.split(".")
        if any(map(is_private, inner)):
            return False
        first, *others = self._bindings_of(_Binding(definition.file, outermost))
        exported = [binding for binding in others if self._exports(binding)]
        return any(_is_public_file(file) and not is_private(name) for file, name in [first, *exported])

    def is_exported(self, definition: Definition) -> bool:
        """For an import: whether its module offers it to others."""
        is_public = _is_public_file(definition.file) and not is_private(definition.name)
        return is_public and self._exports(_Binding(definition.file, definition.name))

    def users(self, definition: Definition) -> list[User]:
        if definition not in self._users:
            found = self._users_of_member(definition) if definition.owner else self._users_of_global(definition)
            self._users[definition] = [user for user in found if user.definition is not definition]
        return self._users[definition]

    def _exports(self, binding: _Binding) -> bool:
        listed = self.find(f"{binding.file}::__all__")
        if listed and any(isinstance(part, ast.Constant) and part.value == binding.name for part in listed.parts):
            return True
        imported = self.find(f"{binding.file}::{binding.name}")
        if imported is None or imported.kind is not Kind.IMPORT:  # it comes with a star
            return binding.file.endswith(_INIT)
        node = imported.nodes[-1]
        if node.names[0].asname == node.names[0].name:
            return True
        is_own = any(_imports_from(node, binding.file, other) for other in self.files)
        return binding.file.endswith(_INIT) and is_own

    def _bindings_of(self, first: _Binding) -> list[_Binding]:
        """Return the places where a module-level name can be found: its own, and then those that import it."""
        if first not in self._bindings:
            bindings = [first]
            for binding in bindings:  # the list grows meanwhile
                bindings += [found for found in dict.fromkeys(self._importers_of(binding)) if found not in bindings]
            self._bindings[first] = bindings
        return self._bindings[first]

    def _importers_of(self, binding: _Binding) -> Iterator[_Binding]:
        for definition in (*self.mentioning(binding.name), *self.mentioning("import *")):
            for node in _imports_in(definition):
                if isinstance(node, ast.ImportFrom) and _imports_from(node, definition.file, binding.file):
                    for alias in node.names:
                        if alias.name == binding.name or (alias.name == "*" and not is_private(binding.name)):
                            yield _Binding(definition.file, alias.asname or binding.name)

    def _users_of_global(self, definition: Definition) -> Iterator[User]:
        for file, name in self._bindings_of(_Binding(definition.file, definition.name)):
            for other in self.mentioning(name):
                is_by_name = other.file == file and name in other.globals
                if is_by_name or any((alias, name) in other.attributes for alias in self._aliases_of(file, other)):
                    yield User(other, name, is_sure=True)

    def _aliases_of(self, module_file: str, user: Definition) -> set[str]:
        """Return the last names under which a module may be known to a definition."""
        name = _module_path(module_file).rpartition("/")[2]
        aliases = {name}
        for other in (user, *self.definitions(user.file).values()):
            if other is user or other.kind is Kind.IMPORT:
                imported = [alias for node in _imports_in(other) for alias in node.names]
                aliases |= {alias.asname for alias in imported if alias.asname and alias.name.endswith(name)}
        return aliases

    def _users_of_member(self, member: Definition) -> Iterator[User]:
        """Python calls a special method without its name, so whatever names its class may be a user."""
        name, class_name = member.short_name, member.owner.rpartition(".")[2]
        owner = self.find(f"{member.file}::{member.owner}")
        if owner and name.startswith("__") and name.endswith("__"):
            for user in self.users(owner):
                yield User(user.definition, user.name, user.is_sure and name in _CONSTRUCTORS)
            return
        for other in self.mentioning(name):
            is_in_class = (other.file, other.owner) == (member.file, member.owner)
            holders = {holder for holder, attribute in other.attributes if attribute == name}
            if is_in_class and (holders & {"self", "cls"} or (other.kind is Kind.VALUE and name in other.globals)):
                yield User(other, name, is_sure=True)
            elif holders:
                yield User(other, name, is_sure=class_name in holders)


def is_private(name: str) -> bool:
    return name.startswith("_") and not (name.startswith("__") and name.endswith("__"))


def _is_public_file(file: str) -> bool:
    return not any(map(is_private, file.removesuffix(".py").split("/")))


def _imports_in(definition: Definition) -> list[ast.Import | ast.ImportFrom]:
    if "import" not in definition.text:
        return []
    return [part for part in definition.parts if isinstance(part, ast.Import | ast.ImportFrom)]


def _module_path(file: str) -> str:
    return file.removesuffix(f"/{_INIT}").removesuffix(".py")


def _imports_from(node: ast.Import | ast.ImportFrom, importer: str, file: str) -> bool:
    """Whether a statement in the file `importer` takes names from `file`. Any folder may be on Python's path."""
    if not isinstance(node, ast.ImportFrom):
        return False
    path = (node.module or "").replace(".", "/")
    if node.level:
        folder = posixpath.join(posixpath.dirname(importer), *[".."] * (node.level - 1))
        return posixpath.normpath(posixpath.join(folder, path)) == _module_path(file)
    return f"/{_module_path(file)}".endswith(f"/{path}")


@functools.cache
def read_source(path: str) -> str:
    """A file that Python could not read either counts as empty."""
    try:
        with tokenize.open(path) as file:
            return file.read()
    except (OSError, SyntaxError, UnicodeError):
        return ""


@functools.cache
def _outline(file: str, text: str) -> Outline | None:
    try:
        return Outline(file, text)
    except (SyntaxError, ValueError):
        return None
