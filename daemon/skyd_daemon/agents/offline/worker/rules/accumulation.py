"""Replaces a loop that only builds a list, set or dict with a comprehension, and `+=` on a string with `join`.

    doubled = []
    for value in values:
        if value > 0:
            doubled.append(value * 2)
    return doubled

becomes

    return [value * 2 for value in values if value > 0]

and

    text = ""
    for value in values:
        text += str(value)

becomes

    text = "".join(str(value) for value in values)

A loop that does more than add to the string stays, and appends to a list that is joined where the string is read.

It is safe if nothing reads the loop's variables afterwards, and no exception handler reads the half-built result.
For `join`, everything that is added must be a string.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import libcst as cst

from skyd_daemon.agents.offline.worker.ideas import Idea
from skyd_daemon.agents.offline.worker.scope import Scope
from skyd_daemon.agents.offline.worker.syntax import (
    Assignment,
    Replacements,
    as_assignment,
    dotted_name,
    lines_above,
    operand_code,
    parse_statements,
    receiver_of,
    sole_statement,
    with_value,
)
from skyd_daemon.source import names
from skyd_daemon.source.names import code

_LINE_WIDTH = 88
_INDENT = "    "
_OPPOSITE_OPERATORS = {
    cst.In: "not in",
    cst.NotIn: "in",
    cst.Is: "is not",
    cst.IsNot: "is",
    cst.Equal: "!=",
    cst.NotEqual: "==",
}


@dataclass(frozen=True)
class _Nest:
    """Nested loops and conditions around one statement, with each written as a clause of a comprehension."""

    clauses: list[str]
    innermost: cst.BaseSmallStatement


@dataclass(frozen=True)
class _Accumulator:
    """A variable's first value, and the loop whose innermost statement may add to it."""

    start: Assignment
    loop: cst.For
    nest: _Nest


@dataclass(frozen=True)
class _Comprehension:
    """The code of a comprehension, apart from its clauses."""

    opening: str
    element: str
    closing: str


def comprehension(scope: Scope) -> Iterator[Idea]:
    """Offer a comprehension for each loop that only fills an empty list, set or dict."""
    for accumulator in _find_accumulators(scope):
        if equivalent := _equivalent_comprehension(accumulator):
            summary = f"build {accumulator.start.name} with a comprehension"
            yield Idea(summary, _replace_loop(scope, accumulator, equivalent))


def join(scope: Scope) -> Iterator[Idea]:
    """Offer `join` for each string that a loop extends with `+=`."""
    accumulators = {accumulator.start.line: accumulator for accumulator in _find_accumulators(scope)}
    for line in scope.all(cst.SimpleStatementLine):
        start = as_assignment(line)
        if not start or not isinstance(start.value, cst.SimpleString) or "b" in start.value.prefix:
            continue
        additions = _additions_to(scope, start.name)
        if len(scope.assignments(start.name)) != 1 or not any(scope.loops(addition) for addition in additions):
            continue

        summary = f"build {start.name} with join"
        quote = start.value.quote[0]
        join_method = f"{quote}{quote}.join"
        starts_empty = not start.value.evaluated_value
        accumulator = accumulators.get(line)
        if accumulator and starts_empty and additions == [accumulator.nest.innermost]:
            generator = _Comprehension(f"{join_method}(", operand_code(additions[0].value), ")")
            yield Idea(summary, _replace_loop(scope, accumulator, generator))
            continue

        reads = [use for use in scope.uses(start.name)[1:] if scope.parent(use) not in additions]
        if any(set(scope.loops(read)) - set(scope.loops(line)) for read in reads):
            continue  # joining on every pass would be no faster
        pieces = scope.unused_name("parts", f"{start.name}_parts")
        replacements: Replacements = {read: cst.parse_expression(f"{join_method}({pieces})") for read in reads}
        for addition in additions:
            replacements[addition] = cst.Expr(cst.parse_expression(f"{pieces}.append({operand_code(addition.value)})"))
        first_piece = "" if starts_empty else code(start.value)
        (new_start,) = parse_statements(f"{pieces} = [{first_piece}]")
        replacements[line] = line.with_changes(body=[sole_statement(new_start)])
        yield Idea(summary, replacements)


def _additions_to(scope: Scope, name: str) -> list[cst.AugAssign]:
    """Return the statements of the form `name += value`."""
    return [
        statement
        for statement in scope.all(cst.AugAssign)
        if dotted_name(statement.target) == name and isinstance(statement.operator, cst.AddAssign)
    ]


def _equivalent_comprehension(accumulator: _Accumulator) -> _Comprehension | None:
    name, innermost = accumulator.start.name, accumulator.nest.innermost
    match code(accumulator.start.value):
        case "[]" | "list()":
            if element := _added_element(innermost, name, "append"):
                return _Comprehension("[", element, "]")
        case "set()":
            if element := _added_element(innermost, name, "add"):
                return _Comprehension("{", element, "}")
        case "{}" | "dict()":
            if entry := _added_entry(innermost, name):
                return _Comprehension("{", entry, "}")
    return None


def _added_element(statement: cst.BaseSmallStatement, name: str, method: str) -> str | None:
    """Return the code of `element` if the statement is `name.method(element)`."""
    if isinstance(statement, cst.Expr) and isinstance(statement.value, cst.Call):
        receiver = receiver_of(statement.value, method)
        if receiver and dotted_name(receiver) == name:
            return operand_code(statement.value.args[0].value)
    return None


def _added_entry(statement: cst.BaseSmallStatement, name: str) -> str | None:
    """Return the code `key: value` if the statement is `name[key] = value`."""
    match statement:
        case cst.Assign(targets=[cst.AssignTarget(target=cst.Subscript(value=cst.Name(target), slice=[key]))]):
            if target == name:
                return f"{code(key)}: {operand_code(statement.value)}"
    return None


def _find_accumulators(scope: Scope) -> Iterator[_Accumulator]:
    """Yield each assignment whose variable is next used by a loop that could be a comprehension, and only once."""
    for block in scope.all(cst.IndentedBlock):
        for index, line in enumerate(block.body):
            start = as_assignment(line)
            if not start:
                continue
            later = block.body[index + 1 :]
            loop = next((statement for statement in later if start.name in names.mentioned(statement)), None)
            if not isinstance(loop, cst.For):
                continue
            nest = _as_nest(loop)
            uses = [variable for variable in names.variables(loop) if variable.value == start.name]
            if not nest or len(uses) != 1 or names.find(loop, cst.Yield):
                continue
            loop_variables = names.bound(loop) - {start.name}
            if not _reads_any(later[later.index(loop) + 1 :], loop_variables):
                yield _Accumulator(start, loop, nest)


def _reads_any(statements: Sequence[cst.BaseStatement], variables: set[str]) -> bool:
    """Return whether a statement mentions one of the variables without giving it a value of its own."""
    for statement in statements:
        rebound = {name for node in names.walk(statement) for name in names.bound_by(node)}
        if variables & (names.mentioned(statement) - rebound):
            return True
    return False


def _as_nest(statement: cst.CSTNode) -> _Nest | None:
    """Return a statement as comprehension clauses around a simple statement, or None if it has another shape."""
    if innermost := sole_statement(statement):
        return _Nest([], innermost)
    if isinstance(statement, cst.For) and not statement.orelse and not statement.asynchronous:
        clauses = [f"for {code(statement.target)} in {operand_code(statement.iter)}"]
    elif isinstance(statement, cst.If) and not statement.orelse:
        clauses = [f"if {operand_code(statement.test)}"]
    else:
        return None

    # The body may open with any number of `if ...: continue`.
    *guards, last = statement.body.body if isinstance(statement.body, cst.IndentedBlock) else [statement.body]
    for guard in guards:
        if not (isinstance(guard, cst.If) and _only_continues(guard)):
            return None
        clauses.append(f"if {_negated_code(guard.test)}")
    inner = _as_nest(last)
    if inner is None:
        return None
    return _Nest(clauses + inner.clauses, inner.innermost)


def _only_continues(statement: cst.If) -> bool:
    nest = _as_nest(statement)
    return nest is not None and len(nest.clauses) == 1 and isinstance(nest.innermost, cst.Continue)


def _negated_code(test: cst.BaseExpression) -> str:
    match test:
        case cst.UnaryOperation(operator=cst.Not(), expression=inner):
            return operand_code(inner)
        case cst.Comparison(left=left, comparisons=[right]) if type(right.operator) in _OPPOSITE_OPERATORS:
            return f"{code(left)} {_OPPOSITE_OPERATORS[type(right.operator)]} {code(right.comparator)}"
        case cst.BooleanOperation() if not test.lpar:
            return f"not ({code(test)})"
    return f"not {operand_code(test)}"


def _replace_loop(scope: Scope, accumulator: _Accumulator, equivalent: _Comprehension) -> Replacements:
    """Return the edits that put the comprehension where the loop was, and delete the variable's first assignment.

    If the next line returns the variable, the comprehension is returned directly.
    """
    start, loop = accumulator.start, accumulator.loop
    block = scope.block_of(loop)
    loop_index = block.index(loop)
    expression = _format(scope, accumulator, equivalent)

    following = block[loop_index + 1] if loop_index + 1 < len(block) else None
    replacements: Replacements = {start.line: []}
    if following and _returns(following, start.name):
        (new_line,) = parse_statements(f"return {expression}")
        replacements[following] = []
    else:
        new_line = with_value(start, expression)

    # One blank line is kept from above the code that is replaced. Its comments are put back by `apply_idea`.
    first_replaced = start.line if block[loop_index - 1] is start.line else loop
    blank_lines = [line for line in lines_above(first_replaced) if not line.comment]
    new_line = new_line.with_changes(leading_lines=blank_lines[:1], trailing_whitespace=cst.TrailingWhitespace())
    replacements[loop] = [new_line]
    return replacements


def _returns(line: cst.BaseStatement, name: str) -> bool:
    statement = sole_statement(line)
    return statement is not None and code(statement) == f"return {name}"


def _format(scope: Scope, accumulator: _Accumulator, equivalent: _Comprehension) -> str:
    """Return the comprehension's code on one line or, if that may not fit, with a line for each clause."""
    pieces = [equivalent.element, *accumulator.nest.clauses]
    one_line = equivalent.opening + " ".join(pieces) + equivalent.closing

    depth = sum(isinstance(node, cst.IndentedBlock) for node in scope.ancestors(accumulator.loop))
    if scope.owner:
        depth += 1
    # This leaves room for either `name = ` or `return `.
    prefix_width = len(_INDENT) * depth + len(accumulator.start.name) + len("return ")
    if prefix_width + len(one_line) <= _LINE_WIDTH:
        return one_line
    indented = [_INDENT + piece for piece in pieces]
    return "\n".join([equivalent.opening, *indented, equivalent.closing])
