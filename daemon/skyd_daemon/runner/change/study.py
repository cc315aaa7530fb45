"""Compares two trees definition by definition, and finds the public functions that lead to each change."""

import ast
import os
import posixpath
from collections.abc import Iterator
from dataclasses import replace
from enum import IntEnum

from ..messages.changes import (
    Breakage,
    Change,
    ChangeKind,
    ChangeStudy,
    FindWays,
    Function,
    StudyChange,
    Use,
    Watched,
    Way,
)
from ..test_paths import belongs_to_tests
from . import signatures, test_files
from .definitions import (
    MODULE,
    Definition,
    FunctionNode,
    Kind,
    changed_lines,
    changed_parts,
    first_line,
    is_plain_function,
    nested_functions,
)
from .layouts import layouts_of
from .tree import Tree, User

_MOST_USERS = 200
# What is in these folders uses the project, and is no part of it.
_OUTER_FOLDERS = ("doc", "docs", "example", "examples", "bench", "benchmark", "benchmarks", "scripts")


class _Link(IntEnum):
    """How surely a definition leads to a change. A way is as sure as its weakest link."""

    SURE = 0
    INDIRECT = 1
    LIKELY = 2


_LINK_THROUGH = {Kind.FUNCTION: _Link.SURE, Kind.VALUE: _Link.INDIRECT}


def _link_of(user: User) -> _Link:
    return _Link.SURE if user.is_sure else _Link.LIKELY


class Study:
    """The two trees. A function has its base's key in both, even if it has moved."""

    def __init__(self, request: StudyChange) -> None:
        changed = sorted({*request.base, *request.head})
        code = [file for file in request.files if not belongs_to_tests(request.root, file)]
        unchanged = [file for file in code if file not in changed and file.split("/")[0] not in _OUTER_FOLDERS]
        self.base = Tree(request.root, [*unchanged, *request.base], request.base)
        self.head = Tree(request.root, [*unchanged, *request.head], request.head)
        self._request = request
        self._changed_files = changed
        self._moved_from: dict[str, Definition] = {}
        self._watched: dict[Tree, dict[str, Watched]] = {self.base: {}, self.head: {}}
        self._affected_names: set[str] = set()

    def report(self) -> ChangeStudy:
        pairs = list(self._differing_pairs())
        changed = {definition for pair in pairs for definition in pair if definition}
        found = [self._change(old, new, changed) for old, new in pairs]
        found += map(self._change_of_order, self._changed_files)
        found += map(self._change_of_data, self._request.data_files)
        changes = sorted(filter(None, found), key=lambda change: (change.file, change.line))

        names = [change.name for change in changes] + [caller.name for change in changes for caller in change.callers]
        hints = sorted({part for name in names for part in name.split(".") if not part.startswith(("__", "<"))})
        hints += sorted({name.rpartition(".")[2].strip("_") for name in names if name.endswith("__")} - {"init"})
        modules = {posixpath.basename(file).removesuffix(".py").lstrip("_") for file in self._changed_files}
        named = self.base.find(self._request.named)
        return ChangeStudy(
            changes=changes,
            base=list(self._watched[self.base].values()),
            head=list(self._watched[self.head].values()),
            altered_files=sorted({definition.file for definition in changed} & self._request.head.keys()),
            affected_names=sorted(self._affected_names),
            test_files=test_files.ranked(self._request.root, self._request.files, hints, modules),
            hints=hints,
            layouts=layouts_of(changed, self.base, self.head),
            named=self._function(named, self.base) if named else None,
        )

    def way_of(self, stack: list[str], tree: Tree) -> Way | None:
        """Its boundary is the innermost public function, or else the outermost private one that takes what it took."""
        functions = []
        for frame in stack:
            file, _, line = frame.rpartition(":")
            for definition in tree.definitions(file).values():
                if definition.kind is Kind.FUNCTION and definition.line == int(line):
                    functions.append(self._function(definition, tree))
        comparable = list(filter(None, functions))
        usable = [function for function in comparable if function.is_public] or comparable[-1:]
        return Way(usable[0], usable[-1]) if usable else None

    # Pairing the definitions.

    def _differing_pairs(self) -> Iterator[tuple[Definition | None, Definition | None]]:
        olds = [old for file in self._changed_files for old in self.base.definitions(file).values()]
        news = [new for file in self._changed_files for new in self.head.definitions(file).values()]
        counterparts = {old: self._in_head(old) for old in olds}
        self._moved_from = {new.key: old for old, new in counterparts.items() if new and new.key != old.key}
        for old, new in counterparts.items():
            # Code that has moved may find other things under the same names.
            if new is None or (new.file != old.file and new.kind is Kind.FUNCTION) or not old.is_same_as(new):
                yield old, new
        yield from ((None, new) for new in news if self._in_base(new) is None)

    def _in_head(self, old: Definition) -> Definition | None:
        new = self.head.find(old.key)
        if old.kind is not Kind.IMPORT and (new is None or new.kind is Kind.IMPORT):
            moved = self.head.imported_as(old.file, old.name)
            if moved and moved.kind is old.kind and not old.occurrence:
                return moved
        return new

    def _in_base(self, new: Definition) -> Definition | None:
        return self._moved_from.get(new.key) or self.base.find(new.key)

    def _pair_of(self, definition: Definition, tree: Tree) -> tuple[Definition | None, Definition | None]:
        return (definition, self._in_head(definition)) if tree is self.base else (self._in_base(definition), definition)

    def _function(self, definition: Definition, tree: Tree) -> Function | None:
        """None unless the two trees can be compared at it."""
        old, new = self._pair_of(definition, tree)
        if not (old and new and old.kind is new.kind is Kind.FUNCTION):
            return None
        is_public = old.key == self._request.named or self.base.is_public(old)
        if (is_public and not signatures.narrowing(old, new)) or signatures.has_same_parameters(old, new):
            return Function(old.key, old.file, old.name, old.line, new.file, is_public)
        return None

    # Describing a change.

    def _change(self, old: Definition | None, new: Definition | None, changed: set[Definition]) -> Change | None:
        """None if no caller could notice it, but through other changes."""
        sides = [(tree, found) for tree, found in ((self.base, old), (self.head, new)) if found]
        named, kinds = sides[0][1], {definition.kind for _, definition in sides}
        line = new.line if new and new.file == named.file else named.line
        change = Change(named.file, named.name, line, ChangeKind.FUNCTION, breakage=self._breakage(old, new))
        self._affected_names.add(named.short_name)
        if change.breakage:
            return change
        if kinds == {Kind.STATEMENTS}:
            return replace(change, kind=ChangeKind.STATEMENTS)
        if kinds == {Kind.FUNCTION}:
            return self._change_of_function(change, old, new, sides)
        if named.short_name == "__all__":
            return None

        users = [(tree, user) for tree, definition in sides for user in self._functions_using(definition, tree)]
        is_only_seen_in_changes = all(user.definition in changed for _, user in users)
        if is_only_seen_in_changes and (kinds == {Kind.IMPORT} or (len(sides) == 1 and not _is_registered(named))):
            return None
        return self._with_users(replace(change, kind=ChangeKind.VALUE, is_class=kinds == {Kind.CLASS}), users)

    def _change_of_function(
        self, change: Change, old: Definition | None, new: Definition | None, sides: list[tuple[Tree, Definition]]
    ) -> Change | None:
        tree, named = sides[0]
        users = [user for side, definition in sides for user in side.users(definition)]
        if new is None and not users and not _is_registered(named):
            return None
        itself = self._function(named, tree)
        itself = itself if itself and itself.is_public else None
        runs_on_import = bool(users) and all(user.definition.calls_on_import(user.name) for user in users)

        makers = []
        has_parts = False
        for side, definition in sides:
            parts = _parts_to_run(definition, new if side is self.base else old)
            if runs_on_import and not itself and parts == [definition.code[0]]:
                parts = nested_functions(parts[0])
            elif itself and parts != [definition.code[0]] and _outlives_call(parts, definition):
                makers, itself = [itself], None
            has_parts |= bool(parts)
            other = new if side is self.base else old
            self._watch(named.key, definition, side, parts, changed_lines(definition, other))
        if not has_parts:
            functions = [(side, user) for side, found in sides for user in self._functions_using(found, side)]
            return self._with_users(replace(change, kind=ChangeKind.VALUE), functions)

        change = replace(change, key=named.key, itself=itself)
        starts = [(side, user) for side, definition in sides for user in side.users(definition)]
        if itself:
            return change
        # Failing any caller, what it returns can be called with made-up arguments.
        change = self._with_callers(change, starts)
        return replace(change, likely_callers=[*makers, *change.likely_callers])

    def _breakage(self, old: Definition | None, new: Definition | None) -> Breakage | None:
        if old is None or old.kind is Kind.STATEMENTS or old.short_name in ("*", "__all__") or old.occurrence:
            return None
        if not (self.base.is_exported(old) if old.kind is Kind.IMPORT else self.base.is_public(old)):
            return None
        if new is None:
            is_inherited = old.owner and (old.short_name.startswith("__") or self._has_bases(old))
            return None if is_inherited else Breakage(f"{old.name} is public, and has been removed.", old.name)
        return signatures.narrowing(old, new) if old.kind is new.kind is Kind.FUNCTION else None

    def _has_bases(self, member: Definition) -> bool:
        """Whether a base that the head has in the project defines a member of this name."""
        owner = self.head.find(f"{member.file}::{member.owner}")
        bases = {ast.unparse(base).rpartition(".")[2] for base in getattr(owner and owner.nodes[0], "bases", ())}
        namesakes = [
            found for found in self.head.mentioning(member.short_name) if found.short_name == member.short_name
        ]
        return any(found.owner.rpartition(".")[2] in bases for found in namesakes)

    def _change_of_order(self, file: str) -> Change | None:
        """The order of plain functions cannot matter. That of values, statements and registered functions can."""
        olds, news = self.base.definitions(file), self.head.definitions(file)
        order = [key for key, old in olds.items() if key in news and _depends_on_order(old)]
        for key, new_key in zip(order, (key for key in news if key in order), strict=True):
            if key != new_key:
                return Change(file, MODULE, news[new_key].line, ChangeKind.STATEMENTS)
        return None

    def _change_of_data(self, file: str) -> Change:
        name = posixpath.basename(file)
        users = []
        for definition in self.head.mentioning(name):
            if any(isinstance(part, ast.Constant) and name in str(part.value) for part in definition.parts):
                self._affected_names.add(definition.short_name)
                is_function = definition.kind is Kind.FUNCTION
                users += [User(definition, "", True)] if is_function else self._functions_using(definition, self.head)
        folders = [file.rsplit("/", depth)[0] for depth in range(1, file.count("/") + 1)]
        is_in_package = any(f"{folder}/__init__.py" in self.head.files for folder in folders)
        is_document = os.path.splitext(name)[1] in (".md", ".rst", ".pyi", ".typed")
        change = Change(file, "", 1, ChangeKind.DATA, is_only_if_read=not users and (is_document or not is_in_package))
        return self._with_users(change, [(self.head, user) for user in users])

    # Following the users.

    def _functions_using(self, value: Definition, tree: Tree) -> list[User]:
        """The functions that name a value, or any value that is made from it. A class is used by its constructor."""
        functions: dict[Definition, User] = {}
        values = {value: True}
        waiting = [value]
        while waiting and len(values) < _MOST_USERS:
            current = waiting.pop(0)
            self._affected_names.add(current.short_name)
            for user in [*_constructors_of(current, tree), *tree.users(current)]:
                is_sure = user.is_sure and values[current] and current.kind is not Kind.CLASS
                self._affected_names.add(user.name)
                if user.definition.kind is Kind.FUNCTION:
                    functions.setdefault(user.definition, user._replace(is_sure=is_sure or not user.name))
                    self._affected_names.add(user.definition.short_name)
                elif user.definition not in values and user.definition.kind is not Kind.STATEMENTS:
                    values[user.definition] = is_sure
                    waiting.append(user.definition)
        return list(functions.values())

    def _with_users(self, change: Change, users: list[tuple[Tree, User]]) -> Change:
        uses = {}
        for tree, user in users:
            old, new = self._pair_of(user.definition, tree)
            key = (old or user.definition).key
            uses[key, user.name] = Use(key, user.name)
            for side, found in ((self.base, old), (self.head, new)):
                if found and found.kind is Kind.FUNCTION:
                    self._watch(key, found, side, found.code[:1], wanted=[])
        return self._with_callers(replace(change, uses=list(uses.values())), users)

    def _with_callers(self, change: Change, starts: list[tuple[Tree, User]]) -> Change:
        """Go from user to user, up to the first public function on each way. The surest ways are taken first."""
        callers: dict[Function, _Link] = {}
        seen: set[tuple[Tree, Definition]] = set()
        waiting = [(tree, user.definition, _link_of(user)) for tree, user in starts]
        while waiting and len(seen) < _MOST_USERS:
            waiting.sort(key=lambda entry: entry[2])
            tree, definition, link = waiting.pop(0)
            if (tree, definition) in seen:
                continue
            seen.add((tree, definition))
            function = self._function(definition, tree)
            if function and function.is_public:
                callers.setdefault(
                    function, max(link, _Link.INDIRECT) if nested_functions(definition.nodes[0]) else link
                )
            elif definition.kind is not Kind.STATEMENTS:
                link = max(link, _LINK_THROUGH.get(definition.kind, _Link.LIKELY))
                waiting += [(tree, user.definition, max(link, _link_of(user))) for user in tree.users(definition)]
        return replace(
            change,
            callers=[function for function, link in callers.items() if link is _Link.SURE],
            indirect_callers=[function for function, link in callers.items() if link is _Link.INDIRECT],
            likely_callers=[function for function, link in callers.items() if link is _Link.LIKELY],
        )

    def _watch(
        self, key: str, function: Definition, tree: Tree, parts: list[FunctionNode], wanted: list[list[int]]
    ) -> None:
        spans = [[first_line(part), part.end_lineno or 0] for part in parts]
        wanted = [lines for lines in wanted if any(first <= lines[0] <= last for first, last in spans)]
        earlier = self._watched[tree].get(key) or Watched(key, function.file, function.line, [])
        wanted = earlier.wanted + wanted
        self._watched[tree][key] = replace(earlier, spans=earlier.spans + spans, wanted=wanted, is_changed=bool(wanted))


def _parts_to_run(function: Definition, other: Definition | None) -> list[FunctionNode]:
    parts = changed_parts(function.code[0], other.code[0]) if other else []
    return parts or [function.code[0]]


def _outlives_call(nested: list[FunctionNode], outer: Definition) -> bool:
    """Whether any of these nested functions is a method, or is returned, so that some other call runs it."""
    methods = [member for part in outer.parts if isinstance(part, ast.ClassDef) for member in ast.walk(part)]
    returned = {ast.unparse(part.value) for part in outer.parts if isinstance(part, ast.Return) and part.value}
    return any(function in methods or function.name in returned for function in nested)


def _constructors_of(definition: Definition, tree: Tree) -> list[User]:
    if definition.kind is not Kind.CLASS:
        return []
    found = [tree.find(f"{definition.file}::{definition.name}.{name}") for name in ("__init__", "__post_init__")]
    return [User(method, "", is_sure=True) for method in found if method and method.kind is Kind.FUNCTION]


def _is_registered(definition: Definition) -> bool:
    """Whether something may find it without its name: by a decorator, or as a member of a class."""
    if definition.kind is Kind.FUNCTION:
        return not is_plain_function(definition.nodes[0]) or definition.short_name.startswith("__")
    is_decorated = bool(getattr(definition.nodes[0], "decorator_list", ()))
    is_special = definition.short_name.startswith("__")
    return is_special or (is_decorated and "dataclass" not in definition.text.partition("class ")[0])


def _depends_on_order(definition: Definition) -> bool:
    if definition.kind is Kind.FUNCTION:
        return not is_plain_function(definition.nodes[0]) and not definition.owner
    is_statement = definition.kind in (Kind.VALUE, Kind.STATEMENTS) and not definition.owner
    return is_statement and "(" in definition.text and any(isinstance(part, ast.Call) for part in definition.parts)


def study_change(request: StudyChange) -> tuple[Study, ChangeStudy]:
    study = Study(request)
    for file, text in request.head.items():
        try:
            compile(text.removeprefix("\ufeff"), file, "exec", dont_inherit=True)
        except (SyntaxError, ValueError) as error:
            return study, ChangeStudy(syntax_error=f"{file} does not compile: {error}.")
    return study, study.report()


def find_ways(study: Study, job: FindWays) -> Iterator[Way | None]:
    for stack in job.stacks:
        yield study.way_of(stack, study.head if job.is_head else study.base)
