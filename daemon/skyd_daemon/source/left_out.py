"""Describes the changes in a user's rewrite that would not reach the file.

Only a function's body, and new imports, helpers and methods, are ever judged and accepted. If the user's code changes
anything else, a verdict would not be about that code, so it is refused with these descriptions.

Each description completes a sentence that begins with "it", such as "changes the decorators".
"""

import ast
import builtins
from collections import Counter
from typing import NamedTuple

import libcst as cst

from skyd_daemon.source import imports, layout, names
from skyd_daemon.source.imports import Import
from skyd_daemon.source.parse import FunctionNode, ParsedFile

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

    not_yet_repeated = Counter(map(_normalised, file.module.body))
    repeated: list[cst.BaseStatement] = []
    file_imports = list(imports.imports_in(file.module))
    for statement in reply.module.body:
        if statement is found.top_statement or statement in kept or _has_no_effect(statement):
            continue
        normalised = _normalised(statement)
        if not_yet_repeated[normalised]:
            not_yet_repeated[normalised] -= 1
            repeated.append(statement)
        elif imports.is_import(statement):
            changes += _changes_by_import(statement, file, file_imports)
        else:
            changes.append(_describe(statement, file.globals))
    changes += _changes_to_repeated_code(reply, file, repeated, original)

    is_in_if_or_try = found.top_statement is not found.node and not original.owner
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


def _changes_to_repeated_code(
    reply: ParsedFile, file: ParsedFile, repeated: list[cst.BaseStatement], original: FunctionNode
) -> list[str]:
    """Describe how the code that the reply repeats from the file would behave differently in the reply."""
    used = names.free(*repeated)
    shadowed_builtins = (reply.globals - file.globals) & _BUILTINS
    changes = [f"gives {name} another meaning" for name in sorted(used & shadowed_builtins)]

    other_definitions = {
        _normalised(statement)
        for statement in file.module.body
        if isinstance(statement, names.DEFINITIONS) and statement is not original.top_statement
    }
    # Only in a copy of the whole file does a missing name mean that it was deleted.
    is_whole_file = bool(other_definitions) and other_definitions <= set(map(_normalised, repeated))
    if is_whole_file:
        dropped = file.globals - reply.globals
        changes += [f"drops {name}, which it still uses" for name in sorted(used & dropped)]
    return changes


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
    return _normalised(names.replaced(function.top_statement, {function.node: cst.parse_statement("pass")}))


def _normalised(node: cst.CSTNode) -> str:
    """Return a string that is the same for code that differs only in comments, spacing and the kind of quotes."""
    code = names.code(node)
    try:
        return ast.dump(ast.parse(f"({code})" if isinstance(node, cst.BaseExpression) else code))
    except SyntaxError:  # the code is for a later Python than the daemon's
        return layout.fingerprint(code)
