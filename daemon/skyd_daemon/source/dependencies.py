"""Finds the statements of a module or a class that a function depends on."""

from collections.abc import Sequence

import libcst as cst

from skyd_daemon.source import imports, names
from skyd_daemon.source.parse import FunctionNode, ParsedFile
from skyd_daemon.source.statements import Statement

_CONSTRUCTORS = {"__init__", "__post_init__"}


def statements_for(wanted: set[str], statements: Sequence[Statement]) -> list[cst.BaseStatement]:
    """Return the statements that define or fill in the wanted names, and those that they need in turn, in order."""
    wanted = set(wanted)
    chosen: set[Statement] = set()
    defined: set[str] = set()

    def is_needed(statement: Statement) -> bool:
        if not statement.binds.isdisjoint(wanted):
            return True
        if statement.is_definition or not statement.may_mention(defined):
            return False
        return _may_fill_in(statement.node) and bool(statement.free & defined)

    while True:
        found = [statement for statement in statements if statement not in chosen and is_needed(statement)]
        if not found:
            return [statement.node for statement in statements if statement in chosen]
        for statement in found:
            chosen.add(statement)
            wanted |= statement.free
            if not imports.is_import_line(statement):
                defined |= statement.binds


def _may_fill_in(statement: cst.BaseStatement) -> bool:
    """Return whether a statement may change an object, as `TABLE[0] = 1`, `TABLE.append(1)` or a loop may.

    A call of a plain function, such as `print(TABLE)`, is taken not to.
    """
    if isinstance(statement, (cst.For, cst.While)):
        return True
    if not isinstance(statement, cst.SimpleStatementLine):
        return False
    first = statement.body[0]
    if isinstance(first, cst.Expr):
        return isinstance(first.value, cst.Call) and isinstance(first.value.func, cst.Attribute)
    return isinstance(first, (cst.Assign, cst.AugAssign, cst.Del)) and not names.bound(statement)


def context_of(file: ParsedFile, function: FunctionNode, also_wanted: set[str]) -> list[cst.BaseStatement]:
    """Return the code in its own file that a function uses: module-level statements, then part of its class."""
    classes: list[cst.BaseStatement] = []
    if function.owner:
        members = _members_used_by(function.node, function.owner)
        classes.append(function.owner.with_changes(body=cst.IndentedBlock(members)))
    wanted = also_wanted | names.free(function.node, *classes)
    other_statements = [statement for statement in file.statements if statement is not function.top_statement]
    return statements_for(wanted, other_statements) + classes


def _members_used_by(method: cst.FunctionDef, owner: cst.ClassDef) -> list[cst.BaseStatement]:
    """Return the class's fields and constructors, and the other members that these or the method may reach."""
    members = [member for member in owner.body.body if isinstance(member, cst.BaseStatement) and member is not method]
    attributes = _CONSTRUCTORS | names.attributes(method)
    chosen: set[cst.BaseStatement] = set()

    def is_needed(member: cst.BaseStatement) -> bool:
        return isinstance(member, cst.SimpleStatementLine) or bool(names.bound(member) & attributes)

    while True:
        found = [member for member in members if member not in chosen and is_needed(member)]
        if not found:
            return [member for member in members if member in chosen]
        chosen.update(found)
        attributes |= names.attributes(*found)
