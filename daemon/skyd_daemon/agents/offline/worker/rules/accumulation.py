"""A loop that only builds a list, set, dict or string becomes a comprehension or a `join`."""

from collections.abc import Iterator
from dataclasses import dataclass

import libcst as cst

from skyd_daemon.agents.offline.worker.scope import (
    Changes,
    Idea,
    Scope,
    assignment,
    lines_above,
    method_call,
    only,
    operand,
    path_of,
    reassigned,
    statements,
)
from skyd_daemon.source import names
from skyd_daemon.source.names import code

_WIDTH = 88
_EMPTY = {"[]": "append", "list()": "append", "set()": "add", "{}": "", "dict()": ""}


@dataclass(frozen=True)
class _Nest:
    """Loops and conditions, as the clauses of a comprehension, around one innermost statement."""

    clauses: list[str]
    core: cst.BaseSmallStatement


def comprehension(scope: Scope) -> Iterator[Idea]:
    for line, name, start, loop, nest in _accumulators(scope):
        method = _EMPTY.get(code(start))
        match nest.core:
            case cst.Expr(value=cst.Call() as call) if method and path_of(method_call(call, method) or call) == name:
                item = operand(call.args[0].value)
            case cst.Assign(
                targets=[cst.AssignTarget(target=cst.Subscript(value=cst.Name(target), slice=[key]))], value=value
            ) if method == "" and target == name:
                item = f"{code(key)}: {operand(value)}"
            case _:
                continue
        brackets = ("[", "]") if method == "append" else ("{", "}")
        yield scope.idea(
            f"build {name} with a comprehension", _collapsed(scope, line, loop, brackets, [item, *nest.clauses])
        )


def join(scope: Scope) -> Iterator[Idea]:
    simple = {line: (loop, nest) for line, _, _, loop, nest in _accumulators(scope)}
    for line in scope.all(cst.SimpleStatementLine):
        name, start = assignment(line) or ("", None)
        if not isinstance(start, cst.SimpleString) or "b" in start.prefix or len(scope.assignments(name)) != 1:
            continue
        adds = [
            each
            for each in scope.all(cst.AugAssign)
            if path_of(each.target) == name and isinstance(each.operator, cst.AddAssign)
        ]
        if not any(scope.loops(each) for each in adds):
            continue
        summary, glue = f"build {name} with join", f"{start.quote[0] * 2}.join"
        if line in simple and adds == [simple[line][1].core] and not start.evaluated_value:
            loop, nest = simple[line]
            yield scope.idea(
                summary, _collapsed(scope, line, loop, (f"{glue}(", ")"), [operand(adds[0].value), *nest.clauses])
            )
            continue
        reads = [each for each in scope.uses(name)[1:] if scope.parent(each) not in adds]
        if any(set(scope.loops(each)) - set(scope.loops(line)) for each in reads):
            continue
        pieces = scope.fresh("parts", f"{name}_parts")
        changes: Changes = {each: cst.parse_expression(f"{glue}({pieces})") for each in reads}
        changes |= {each: cst.Expr(cst.parse_expression(f"{pieces}.append({operand(each.value)})")) for each in adds}
        (opening,) = statements(f"{pieces} = [{code(start) if start.evaluated_value else ''}]")
        changes[line] = line.with_changes(body=[only(opening)])
        yield scope.idea(summary, changes)


def _accumulators(scope: Scope) -> Iterator[tuple[cst.BaseStatement, str, cst.BaseExpression, cst.For, _Nest]]:
    """Each assignment whose name is next used by a simple loop, which uses it once and leaks no variable."""
    for block in scope.all(cst.IndentedBlock):
        for index, line in enumerate(block.body):
            if found := assignment(line):
                name, later = found[0], block.body[index + 1 :]
                loop = next((each for each in later if name in names.mentioned(each)), None)
                if isinstance(loop, cst.For) and (nest := _nest(loop)):
                    once = sum(each.value == name for each in names.variables(loop)) == 1
                    after = later[later.index(loop) + 1 :]
                    leaks = any(
                        (names.bound(loop) - {name}) & (names.mentioned(each) - _rebound(each)) for each in after
                    )
                    if once and not leaks and not names.find(loop, cst.Yield):
                        yield line, name, found[1], loop, nest


def _rebound(statement: cst.BaseStatement) -> set[str]:
    return {name for each in names.walk(statement) for name in names.bound_by(each)}


def _nest(statement: cst.CSTNode) -> _Nest | None:
    if core := only(statement):
        return _Nest([], core)
    if isinstance(statement, cst.For) and not statement.orelse and not statement.asynchronous:
        clauses = [f"for {code(statement.target)} in {operand(statement.iter)}"]
    elif isinstance(statement, cst.If) and not statement.orelse:
        clauses = [f"if {operand(statement.test)}"]
    else:
        return None
    *skips, last = statement.body.body if isinstance(statement.body, cst.IndentedBlock) else [statement.body]
    for each in skips:
        skip = _nest(each) if isinstance(each, cst.If) else None
        if not (isinstance(each, cst.If) and skip and len(skip.clauses) == 1 and isinstance(skip.core, cst.Continue)):
            return None
        clauses.append(f"if {_negated(each.test)}")
    inner = _nest(last)
    return inner and _Nest(clauses + inner.clauses, inner.core)


def _negated(test: cst.BaseExpression) -> str:
    opposites = {
        cst.In: "not in",
        cst.NotIn: "in",
        cst.Is: "is not",
        cst.IsNot: "is",
        cst.Equal: "!=",
        cst.NotEqual: "==",
    }
    match test:
        case cst.UnaryOperation(operator=cst.Not(), expression=inner):
            return operand(inner)
        case cst.Comparison(left=left, comparisons=[right]) if type(right.operator) in opposites:
            return f"{code(left)} {opposites[type(right.operator)]} {code(right.comparator)}"
    return f"not ({code(test)})" if isinstance(test, cst.BooleanOperation) and not test.lpar else f"not {operand(test)}"


def _collapsed(
    scope: Scope, line: cst.BaseStatement, loop: cst.For, brackets: tuple[str, str], pieces: list[str]
) -> Changes:
    """Put the expression where the loop was, and straight into a `return` that follows and is its only use."""
    name, _ = assignment(line) or ("", None)
    siblings = cst.ensure_type(scope.parent(loop), cst.IndentedBlock).body
    following = siblings[siblings.index(loop) + 1 :][:1]
    returned = bool(following) and code(only(following[0]) or loop) == f"return {name}"
    depth = sum(isinstance(each, cst.IndentedBlock) for each in scope.ancestors(loop)) + bool(scope.owner)
    text = f"{brackets[0]}{' '.join(pieces)}{brackets[1]}"
    if 4 * depth + len(name) + 7 + len(text) > _WIDTH:
        text = "\n    ".join([brackets[0], *pieces]) + f"\n{brackets[1]}"
    new = statements(f"return {text}")[0] if returned else reassigned(line, text)
    gone = [line, loop, *following[:returned]]
    first = line if siblings.index(line) + 1 == siblings.index(loop) else loop
    blanks = [each for each in lines_above(first) if not each.comment]
    new = new.with_changes(leading_lines=blanks[:1], trailing_whitespace=cst.TrailingWhitespace())
    return {**{each: [] for each in gone}, loop: [new]}
