"""Describes the changes in a user's rewrite that would not reach the file.

Only a function's body, and new imports, helpers and methods, are ever judged and accepted. If the user's code changes
anything else, a verdict would not be about that code, so it is refused with these descriptions.

Each description completes a sentence that begins with "it", such as "changes the decorators".
"""

import ast
import builtins
import warnings
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

import libcst as cst

from skyd_daemon.source import imports, layout, names
from skyd_daemon.source.imports import Import
from skyd_daemon.source.parse import FunctionNode, ParsedFile
from skyd_daemon.source.statements import Statement

_LONGEST_QUOTED_LINE = 60
_BUILTINS = set(vars(builtins))


class _Parameter(NamedTuple):
    kind: str
    name: str
    default: str


def describe_left_out(
    reply: ParsedFile, found: FunctionNode, file: ParsedFile, original: FunctionNode, kept: list[cst.CSTNode]
) -> list[str]:
    """Describe whatever `reply` changes, other than the body of `found` and the helpers and methods in `kept`.

    `found` is its version of `original`, which is in `file`. Code that only repeats the file's is no change.
    """
    changes = _changes_to_heading(found.node, original.node)

    not_yet_repeated = _by_names_bound(file.statements)
    repeated: list[Statement] = []
    file_imports = imports.in_file(file)
    for statement in reply.statements:
        if statement is found.top_statement or _is_inert(statement):
            continue
        if statement.binds.isdisjoint(file.globals) and statement.node in kept:
            continue
        if twin := _twin_of(statement, not_yet_repeated[statement.binds]):
            not_yet_repeated[statement.binds].remove(twin)
            repeated.append(statement)
        elif imports.is_import_line(statement):
            changes += _changes_by_import(statement.node, file, file_imports)
        else:
            changes.append(_describe(statement.node, file.globals))
    changes += _changes_to_repeated_code(reply, file, repeated, original)

    is_in_if_or_try = found.top_statement.node is not found.node and not original.owner
    if found.owner and original.owner:
        changes += _changes_to_class(found.node, found.owner, original.owner, kept)
    elif is_in_if_or_try and _enclosing_code(found) != _enclosing_code(original):
        changes.append("changes the statement around the function")
    return changes


def _changes_to_heading(new: cst.FunctionDef, old: cst.FunctionDef) -> list[str]:
    changes = []
    if _parameters(new) != _parameters(old):
        changes.append("changes the parameters or their defaults")
    if _decorators(new) != _decorators(old):
        changes.append("changes the decorators")
    return changes


def _changes_by_import(statement: cst.BaseStatement, file: ParsedFile, file_imports: list[Import]) -> list[str]:
    return [
        f"gives {imported.binding} another meaning"
        for imported in imports.imports_in(statement)
        if imported.binding in file.globals and not any(map(imported.binds_same_as, file_imports))
    ]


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


def _changes_to_repeated_code(
    reply: ParsedFile, file: ParsedFile, repeated: list[Statement], original: FunctionNode
) -> list[str]:
    """Describe how the code that the reply repeats from the file would behave differently in the reply."""
    shadowed_builtins = (reply.globals - file.globals) & _BUILTINS
    changes = [f"gives {name} another meaning" for name in _used_among(shadowed_builtins, repeated)]

    definitions = [statement for statement in file.statements if statement.is_definition]
    others = [statement for statement in definitions if statement is not original.top_statement]
    in_reply = _by_names_bound(repeated)
    # Only in a copy of the whole file does a missing name mean that it was deleted.
    if others and all(_twin_of(statement, in_reply[statement.binds]) for statement in others):
        dropped = file.globals - reply.globals
        changes += [f"drops {name}, which it still uses" for name in _used_among(dropped, repeated)]
    return changes


def _used_among(wanted: set[str], statements: list[Statement]) -> list[str]:
    used = {name for statement in statements if statement.may_mention(wanted) for name in statement.free}
    return sorted(used & wanted)


def _changes_to_class(
    method: cst.FunctionDef, new: cst.ClassDef, old: cst.ClassDef, kept: list[cst.CSTNode]
) -> list[str]:
    changes = []
    # A bare `class Name:` only says where the method belongs.
    new_heading = _class_heading(new)
    if new_heading and new_heading != _class_heading(old):
        changes.append(f"changes the bases or decorators of {old.name.value}")
    old_members = set(map(_normalised, old.body.body))
    for member in new.body.body:
        if member is method or member in kept or _has_no_effect(member) or _normalised(member) in old_members:
            continue
        changes.append(_describe(member, names.bound(old.body), prefix=f"{old.name.value}."))
    return changes


def _describe(statement: cst.CSTNode, existing_names: set[str], prefix: str = "") -> str:
    """Describe a statement by the first name that it changes or adds, or else by its first line."""
    bound = names.bound(statement)
    if changed := bound & existing_names:
        return f"changes {prefix}{min(changed)}"
    if bound:
        return f"adds {prefix}{min(bound)}"
    lines = [line.strip() for line in names.code(statement).splitlines()]
    first_line = next(line for line in lines if line and not line.startswith("#"))
    return f"runs `{first_line[:_LONGEST_QUOTED_LINE]}` on import"


def _is_inert(statement: Statement) -> bool:
    """Like `_has_no_effect`, but without parsing a statement that plainly has one."""
    may_be_main_block = not statement.is_definition and "__name__" in statement.text
    return (may_be_main_block or not statement.binds) and _has_no_effect(statement.node)


def _has_no_effect(statement: cst.CSTNode) -> bool:
    """Return whether a statement does nothing on import: a docstring, `pass`, `...` or a `__main__` block."""
    match statement:
        case cst.If(test=test):
            return _normalised(test) == _normalised(cst.parse_expression('__name__ == "__main__"'))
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
                default = _normalised(slot.default) if slot.default else ""
                parameters.append(_Parameter(kind, slot.name.value, default))
    return parameters


def _decorators(definition: cst.FunctionDef | cst.ClassDef) -> list[str]:
    return [_normalised(decorator.decorator) for decorator in definition.decorators]


def _class_heading(definition: cst.ClassDef) -> list[str]:
    arguments = [_normalised(argument.value) for argument in (*definition.bases, *definition.keywords)]
    return arguments + _decorators(definition)


def _enclosing_code(function: FunctionNode) -> str:
    """Return the module-level statement that holds a function, with `pass` in the function's place."""
    return _normalised(names.replaced(function.top_statement.node, {function.node: cst.parse_statement("pass")}))


def _normalised(node: cst.CSTNode) -> str:
    """Return a string that is the same for code that differs only in comments, spacing and the kind of quotes."""
    code = names.code(node)
    return _normalised_code(f"({code})" if isinstance(node, cst.BaseExpression) else code)


def _normalised_code(code: str) -> str:
    try:
        with warnings.catch_warnings(action="ignore"):  # a warning would quote the source in the log
            return ast.dump(ast.parse(code))
    except SyntaxError:  # the code is for a later Python than the daemon's
        return layout.fingerprint(code)
