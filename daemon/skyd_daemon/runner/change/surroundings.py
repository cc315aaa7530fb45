"""The job that gathers what the author of a rewrite should read: the code around the function, and the libraries."""

import ast
import importlib.metadata
import platform
import re
import sys
import textwrap
from collections.abc import Iterator

from ..function.load import LoadedFunction
from ..messages.changes import Excerpt, FindSurroundings, Surroundings
from .definitions import Definition, Kind, last_name
from .tree import Tree
from .uses import defined_as, members_of, used_by

_MOST_USED = 150
_MOST_CALLERS = 5
_SHORT_CHARACTERS = 200
_MOST_SHORT = 80
_MOST_LONG = 15
_MOST_NAMESAKES = 3
_CONSTRUCTORS = ("__init__", "__new__", "__post_init__", "__slots__")
_BUILT_IN_ATTRIBUTES = {name for each in (str, list, dict, set, int, re.Pattern, re.Match) for name in dir(each)}
_WORD = re.compile(r"[A-Za-z]{3,}")


def find_surroundings(target: LoadedFunction, job: FindSurroundings) -> Iterator[Surroundings]:
    request = target.request
    loaded = Tree(request.root, [request.file, *job.imported], request.overlay)
    function = loaded.find(f"{request.file}::{request.name}")
    excerpts = []
    if function:
        whole = Tree(request.root, [*loaded.files, *job.others], request.overlay)
        excerpts = [*_for_type_checkers(function, loaded), *_Gathering(function, loaded).excerpts(job, whole)]
    yield Surroundings(excerpts, platform.python_version(), _libraries())


class _Gathering:
    """`tree` has the files that are loaded. The order of `_found` is that of usefulness."""

    def __init__(self, function: Definition, tree: Tree) -> None:
        self._function = function
        self._tree = tree
        self._found: dict[Definition, None] = {}

    def excerpts(self, job: FindSurroundings, whole: Tree) -> list[Excerpt]:
        """The function's needs are looked for twice, since the first time finds the classes."""
        classes = [found for name in job.classes for found in self._classes_named(name)]
        latest = self._add([*self._needs_of(self._function), *classes])
        latest += self._add([*self._needs_of(self._function), *filter(None, map(self._tree.find, job.helpers))])
        while latest and len(self._found) < _MOST_USED:
            latest = self._add([need for user in filter(self._may_run, latest) for need in self._needs_of(user)])
        used = set(self._found)

        users = sorted(whole.users(self._function), key=lambda user: not user.is_sure)
        callers = [user.definition for user in users if user.definition.kind is Kind.FUNCTION][:_MOST_CALLERS]
        likely = self._add(self._methods_named_by([self._function]))
        self._add(callers, whole)
        self._add(self._methods_named_by([*likely, *sorted(used, key=lambda each: each.key)]))
        self._add([need for user in likely for need in self._needs_of(user)])
        self._add(self._nearby())

        excerpts: dict[tuple[str, int], Excerpt] = {}
        for each in self._found:  # one statement may define several names
            excerpt = Excerpt(each.file, each.name, each.line, _text_of(each), each in used, each in callers)
            excerpts.setdefault((each.file, each.line), excerpt)
        return list(excerpts.values())

    def _add(self, definitions: list[Definition], tree: Tree | None = None) -> list[Definition]:
        """Return those that are new. A member comes after its class."""
        before = len(self._found)
        for definition in definitions:
            owner = (tree or self._tree).find(f"{definition.file}::{definition.owner}")
            self._found.update(
                dict.fromkeys(each for each in (owner, definition) if each and each is not self._function)
            )
        return list(self._found)[before:]

    def _may_run(self, definition: Definition) -> bool:
        """The constructor of an argument's class is worth reading, but what it calls in turn is not."""
        if definition.short_name not in _CONSTRUCTORS:
            return True
        functions = [each for each in (self._function, *self._found) if each.kind is Kind.FUNCTION]
        return any(definition.owner in each.globals for each in functions if each.short_name not in _CONSTRUCTORS)

    def _needs_of(self, user: Definition) -> Iterator[Definition]:
        tree = self._tree
        annotated = sorted(_names_in_annotations(user)) if user is self._function else []
        for name in (*sorted(user.globals), *annotated):
            imported = tree.find(f"{user.file}::{name}")
            if imported and imported.kind is Kind.IMPORT:
                yield imported
        yield from used_by(user, tree)
        if owner := tree.find(f"{user.file}::{user.owner}"):
            yield owner
        yield from (member for member in members_of(user, tree) if member.short_name in _CONSTRUCTORS)
        for name in annotated:
            found = defined_as(user.file, name, tree)
            yield from [found] if found else self._classes_named(name)
        # An attribute may belong to any of the classes that are involved.
        attributes = {attribute for _, attribute in user.attributes}
        for known in list(self._found):
            yield from (member for member in members_of(known, tree) if member.short_name in attributes)

    def _methods_named_by(self, users: list[Definition]) -> list[Definition]:
        """Only their names suggest that these are called."""
        methods = []
        for attribute in dict.fromkeys(name for user in users for _, name in sorted(user.attributes)):
            mentioning = [] if attribute in _BUILT_IN_ATTRIBUTES else self._tree.mentioning(attribute)
            namesakes = [found for found in mentioning if found.owner and found.short_name == attribute]
            if len(namesakes) <= _MOST_NAMESAKES:
                methods += namesakes
        return methods

    def _classes_named(self, name: str) -> list[Definition]:
        found = self._tree.mentioning(f"class {name}")
        return [each for each in found if each.kind is Kind.CLASS and each.short_name == name][:_MOST_NAMESAKES]

    def _nearby(self) -> list[Definition]:
        """More of its file, and of the classes and the modules that it uses. Short definitions cost little."""
        tree, function = self._tree, self._function
        involved = [member for owner in self._found for member in members_of(owner, tree)]
        for holder in sorted({holder for holder, _ in function.attributes}):
            involved += [
                each for file in tree.modules_named(holder, function) for each in tree.definitions(file).values()
            ]
        words = set(_WORD.findall(function.text.lower()))

        def unlikeness(definition: Definition) -> float:
            others = set(_WORD.findall(definition.text.lower()))
            return -len(words & others) / (len(others) + 1)

        short, long = [], []
        for group in (involved, list(tree.definitions(function.file).values())):
            wanted = [each for each in group if each.kind is not Kind.STATEMENTS and each not in self._found]
            wanted.sort(key=unlikeness)
            short += [each for each in wanted if len(each.text) <= _SHORT_CHARACTERS][:_MOST_SHORT]
            long += [each for each in wanted if len(each.text) > _SHORT_CHARACTERS][:_MOST_LONG]
        return short + long


def _for_type_checkers(function: Definition, tree: Tree) -> Iterator[Excerpt]:
    """What only its annotations name never runs, and so is among no file's definitions."""
    text, annotated = tree.text(function.file).removeprefix("\ufeff"), set(_names_in_annotations(function))
    for node in ast.parse(text).body:
        if isinstance(node, ast.If) and last_name(node.test) == "TYPE_CHECKING":
            code = ast.unparse(node)
            if annotated & set(re.findall(r"\w+", code)):
                yield Excerpt(function.file, "TYPE_CHECKING", node.lineno, f"{code}\n", is_used=True, is_caller=False)


def _text_of(definition: Definition) -> str:
    if definition.kind is Kind.CLASS:
        node = definition.nodes[0]
        fields = [part for part in node.body if not isinstance(part, ast.Global)]
        heading = ast.unparse(type(node)(**{**dict(ast.iter_fields(node)), "body": fields}))
        return textwrap.indent(heading, " " * node.col_offset) + "\n"
    text = definition.text.replace("\r\n", "\n").rstrip("\n") + "\n"
    return text if definition.owner else textwrap.dedent(text)


def _names_in_annotations(definition: Definition) -> Iterator[str]:
    for part in (part for node in definition.nodes for part in ast.walk(node)):
        if annotation := getattr(part, "annotation", None) or getattr(part, "returns", None):
            yield from filter(None, map(last_name, ast.walk(annotation)))


def _libraries() -> list[str]:
    versions = {each.metadata["Name"]: each.version for each in importlib.metadata.distributions()}
    names = sorted(filter(None, versions), key=lambda name: (name.lower().replace("-", "_") not in sys.modules, name))
    return [f"{name} {versions[name]}" for name in names]
