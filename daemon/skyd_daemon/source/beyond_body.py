"""Tells whether a user's code changes more than one function's body, with new imports, helpers and methods.

If it does, it is judged as a change to the whole file. A verdict on the body alone would be about other code.
"""

import ast
import builtins
import warnings
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

import libcst as cst

from skyd_daemon.source import imports, layout, names
from skyd_daemon.source.parse import FunctionNode, ParsedFile
from skyd_daemon.source.statements import Statement

_BUILTINS = set(vars(builtins))


class _Parameter(NamedTuple):
    kind: str
    name: str
    default: str


def changes_more(
    reply: ParsedFile, found: FunctionNode, file: ParsedFile, original: FunctionNode, kept: list[cst.CSTNode]
) -> bool:
    """Whether `reply` changes anything but the body of `found`, and the helpers and methods in `kept`.

    `found` is its version of `original`, which is in `file`. Code that only repeats the file's is no change.
    """
    not_yet_repeated = _by_names_bound(file.statements)
    repeated: list[Statement] = []
    twins: list[Statement] = []
    for statement in reply.statements:
        if statement is found.top_statement or is_inert(statement):
            continue
        if statement.binds.isdisjoint(file.globals) and statement.node in kept:
            continue
        if twin := _twin_of(statement, not_yet_repeated[statement.binds]):
            not_yet_repeated[statement.binds].remove(twin)
            repeated.append(statement)
            twins.append(twin)
        elif not imports.is_import_line(statement) or _rebinds_name(statement.node, file):
            return True
    starts = [twin.start for twin in twins if not (twin.is_definition or twin.has_import)]
    if starts != sorted(starts) or _changes_repeated_code(reply, file, repeated, original):
        return True
    if found.owner and original.owner:
        return _changes_class(found.node, found.owner, original.owner, kept)
    is_in_if_or_try = found.top_statement.node is not found.node and not original.owner
    return is_in_if_or_try and _enclosing_code(found) != _enclosing_code(original)


def changes_heading(new: cst.FunctionDef, old: cst.FunctionDef) -> bool:
    is_other_kind = bool(new.asynchronous) != bool(old.asynchronous)
    return is_other_kind or _parameters(new) != _parameters(old) or _decorators(new) != _decorators(old)


def _rebinds_name(statement: cst.BaseStatement, file: ParsedFile) -> bool:
    file_imports = imports.in_file(file)
    return any(
        imported.binding in file.globals and not any(map(imported.binds_same_as, file_imports))
        for imported in imports.imports_in(statement)
    )


def _by_names_bound(statements: Iterable[Statement]) -> dict[frozenset[str], list[Statement]]:
    groups = defaultdict(list)
    for statement in statements:
        groups[statement.binds].append(statement)
    return groups


def _twin_of(statement: Statement, others: list[Statement]) -> Statement | None:
    """Return one of the others that is the same code. Most often it has the very same text, and needs no parsing."""
    for other in others:
        if other.text == statement.text:
            return other
    normalised = _normalised_code(statement.text)
    return next((other for other in others if _normalised_code(other.text) == normalised), None)


def _changes_repeated_code(
    reply: ParsedFile, file: ParsedFile, repeated: list[Statement], original: FunctionNode
) -> bool:
    """Whether the code that the reply repeats from the file would behave differently in the reply."""
    if _use_any(repeated, (reply.globals - file.globals) & _BUILTINS):
        return True
    definitions = [statement for statement in file.statements if statement.is_definition]
    others = [statement for statement in definitions if statement is not original.top_statement]
    in_reply = _by_names_bound(repeated)
    # Only in a copy of the whole file does a missing name mean that it was deleted.
    is_copy = bool(others) and all(_twin_of(statement, in_reply[statement.binds]) for statement in others)
    if not is_copy:
        return False
    values = [statement for statement in file.statements if not (statement.is_definition or statement.has_import)]
    drops_value = any(not (_twin_of(value, in_reply[value.binds]) or is_inert(value)) for value in values)
    return drops_value or _use_any(repeated, file.globals - reply.globals)


def _use_any(statements: list[Statement], wanted: set[str]) -> bool:
    return any(statement.may_mention(wanted) and statement.free & wanted for statement in statements)


def _changes_class(method: cst.FunctionDef, new: cst.ClassDef, old: cst.ClassDef, kept: list[cst.CSTNode]) -> bool:
    if class_heading(new) not in ([], class_heading(old)):  # a bare `class Name:` only says where the method belongs
        return True
    old_members = [normalised(member) for member in old.body.body if not has_no_effect(member)]
    others = [member for member in new.body.body if not (member is method or member in kept or has_no_effect(member))]
    if any(normalised(member) not in old_members for member in others):
        return True
    # The order of fields matters, as in a dataclass or an enum.
    places = [old_members.index(normalised(member)) for member in others if not isinstance(member, cst.FunctionDef)]
    lacks_something = len(others) < len(old_members) - 1 or class_heading(new) != class_heading(old)
    return places != sorted(places) or (bool(others) and lacks_something and is_whole_class(new, old))


def is_whole_class(new: cst.ClassDef, old: cst.ClassDef) -> bool:
    """A class without its bases, its constructor or most of its public members only says where the rest belongs."""
    public = {name for name in names.bound(old.body) if name[0] != "_" or name.startswith("__")}
    lacking = public - names.bound(new.body)
    used = names.attributes(new) & names.bound(old.body) - names.bound(new.body)
    return not ("__init__" in lacking or used or 2 * len(lacking) >= len(public) > 0 or (old.bases and not new.bases))


def is_inert(statement: Statement) -> bool:
    """Like `has_no_effect`, but without parsing a statement that plainly has one."""
    may_be_main_block = not statement.is_definition and "__name__" in statement.text
    return (may_be_main_block or not statement.binds) and has_no_effect(statement.node)


def has_no_effect(statement: cst.CSTNode) -> bool:
    """Return whether a statement does nothing on import: a docstring, `pass`, `...` or a `__main__` block."""
    match statement:
        case cst.If(test=test):
            return normalised(test) == normalised(cst.parse_expression('__name__ == "__main__"'))
        case cst.SimpleStatementLine(body=[cst.Pass() | cst.Expr(value=cst.SimpleString() | cst.Ellipsis())]):
            return True
    return False


def _parameters(function: cst.FunctionDef) -> list[_Parameter]:
    params = function.params
    by_kind = {
        "positional-only": params.posonly_params,
        "ordinary": params.params,
        "*": [params.star_arg],
        "keyword-only": params.kwonly_params,
        "**": [params.star_kwarg],
    }
    parameters = []
    for kind, slots in by_kind.items():
        for slot in slots:
            if isinstance(slot, cst.Param):
                default = normalised(slot.default) if slot.default else ""
                parameters.append(_Parameter(kind, slot.name.value, default))
    return parameters


def _decorators(definition: cst.FunctionDef | cst.ClassDef) -> list[str]:
    return [normalised(decorator.decorator) for decorator in definition.decorators]


def class_heading(definition: cst.ClassDef) -> list[str]:
    arguments = [normalised(argument.value) for argument in (*definition.bases, *definition.keywords)]
    return arguments + _decorators(definition)


def _enclosing_code(function: FunctionNode) -> str:
    """Return the module-level statement that holds a function, with `pass` in the function's place."""
    return normalised(names.replaced(function.top_statement.node, {function.node: cst.parse_statement("pass")}))


def normalised(node: cst.CSTNode) -> str:
    """Return a string that is the same for code that differs only in comments, spacing and the kind of quotes."""
    code = names.code(node)
    return _normalised_code(f"({code})" if isinstance(node, cst.BaseExpression) else code)


def _normalised_code(code: str) -> str:
    try:
        with warnings.catch_warnings(action="ignore"):  # a warning would quote the source in the log
            return ast.dump(ast.parse(code))
    except SyntaxError:  # the code is for a later Python than the daemon's
        return layout.fingerprint(code)
