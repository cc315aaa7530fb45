"""Matches and builds the small pieces of code that several rules need."""

from collections.abc import Sequence
from dataclasses import dataclass

import libcst as cst

from skyd_daemon.source import names
from skyd_daemon.source.names import code

Replacements = dict[cst.CSTNode, cst.CSTNode | list[cst.BaseStatement]]
"""The new code for each node. A statement may be replaced by a list of statements; an empty list deletes it."""

_LOOSELY_BINDING = (cst.IfExp, cst.Lambda, cst.NamedExpr, cst.Tuple, cst.Yield)


@dataclass(frozen=True)
class Assignment:
    """A line that holds only `name = value`, with or without an annotation."""

    line: cst.BaseStatement
    name: str
    value: cst.BaseExpression


def dotted_name(node: cst.CSTNode) -> str | None:
    """Return the code of a name or a chain of attributes, such as `self.items`, and None for any other node."""
    if isinstance(node, cst.Name):
        return node.value
    if isinstance(node, cst.Attribute) and (base := dotted_name(node.value)):
        return f"{base}.{node.attr.value}"
    return None


def called_name(call: cst.Call) -> str:
    """Return the last part of what is called: `compile` for `re.compile(pattern)`."""
    return code(call.func).rpartition(".")[2]


def receiver_of(node: cst.CSTNode, method: str, arguments: int = 1) -> cst.BaseExpression | None:
    """Return `x` if the node is `x.method(...)` with that many plain positional arguments, and otherwise None."""
    match node:
        case cst.Call(func=cst.Attribute(value=receiver, attr=cst.Name(name)), args=args) if name == method:
            if len(args) == arguments and not any(arg.star or arg.keyword for arg in args):
                return receiver
    return None


def sole_argument(node: cst.CSTNode, *functions: str) -> cst.BaseExpression | None:
    """Return `x` if the node is `function(x)` for one of these functions, and otherwise None."""
    match node:
        case cst.Call(func=cst.Name(name), args=[cst.Arg(value=value, keyword=None, star="")]) if name in functions:
            return value
    return None


def body_of(statement: cst.For | cst.If) -> list[cst.BaseStatement]:
    """Return the statements of its indented block, or none if its body follows the colon."""
    return list(statement.body.body) if isinstance(statement.body, cst.IndentedBlock) else []


def sole_statement(line: cst.CSTNode) -> cst.BaseSmallStatement | None:
    """Return the simple statement on a line, or None if the line has several or is a compound statement."""
    if isinstance(line, (cst.SimpleStatementLine, cst.SimpleStatementSuite)) and len(line.body) == 1:
        return line.body[0]
    return None


def value_on(line: cst.CSTNode) -> cst.CSTNode | None:
    """Return the expression that a line evaluates, assigns or returns, if it has one."""
    return getattr(sole_statement(line), "value", None)


def as_assignment(line: cst.BaseStatement) -> Assignment | None:
    match sole_statement(line):
        case cst.Assign(targets=[cst.AssignTarget(target=cst.Name(name))], value=value):
            return Assignment(line, name, value)
        case cst.AnnAssign(target=cst.Name(name), value=cst.BaseExpression() as value):
            return Assignment(line, name, value)
    return None


def lines_above(statement: cst.BaseStatement) -> list[cst.EmptyLine]:
    """Return the blank lines and the comment lines directly above a statement."""
    return list(getattr(statement, "leading_lines", ()))


def operand_code(node: cst.BaseExpression) -> str:
    """Return an expression's code, in parentheses if it binds too loosely to stand in a comprehension."""
    if isinstance(node, _LOOSELY_BINDING) and not node.lpar:
        return f"({code(node)})"
    return code(node)


def argument_code(node: cst.BaseExpression) -> str:
    """Return an expression's code, with the parentheses that a generator may lack as a call's only argument."""
    return f"({code(node)})" if isinstance(node, cst.GeneratorExp) and not node.lpar else code(node)


def standalone_code(expression: str) -> str:
    """Return an expression's code, in parentheses if it has a line break that is legal only inside brackets."""
    try:
        cst.parse_expression(expression)
    except cst.ParserSyntaxError:
        return f"({expression})"
    return expression


def parse_statements(text: str) -> list[cst.BaseStatement]:
    return list(cst.parse_module(f"{text}\n").body)


def with_value(assignment: Assignment, value: str, container: str | None = None) -> cst.BaseStatement:
    """Return the assignment's line with a new value.

    With `container="set"`, an annotation such as `list[int]` also becomes `set[int]`.
    """
    replacements: Replacements = {assignment.value: cst.parse_expression(value)}
    statement = sole_statement(assignment.line)
    if container and isinstance(statement, cst.AnnAssign):
        annotation_names = names.variables(statement.annotation)
        if annotation_names:
            replacements[annotation_names[0]] = cst.Name(container)
    return names.replaced(assignment.line, replacements)


def preceded_by(statement: cst.BaseStatement, new: Sequence[cst.BaseStatement]) -> list[cst.BaseStatement]:
    """Return the new statements followed by `statement`.

    The blank lines above `statement` move above the new ones. Its comments stay with it.
    """
    above = lines_above(statement)
    first_comment = next((index for index, line in enumerate(above) if line.comment), len(above))
    first = new[0].with_changes(leading_lines=[*above[:first_comment], *lines_above(new[0])])
    return [first, *new[1:], statement.with_changes(leading_lines=above[first_comment:])]
