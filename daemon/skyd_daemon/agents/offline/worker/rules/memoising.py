"""Recursion that may solve one subproblem many times remembers its answers, for the length of one call."""

from collections.abc import Iterator

import libcst as cst

from skyd_daemon.agents.offline.worker.scope import Changes, Idea, Scope, statements
from skyd_daemon.source import names, parts
from skyd_daemon.source.imports import Import
from skyd_daemon.source.names import code

_CACHE = (Import("functools", "cache"),)
_BLANK = cst.EmptyLine(indent=False)


def memoise(scope: Scope) -> Iterator[Idea]:
    for inner in scope.all(cst.FunctionDef):
        if not inner.decorators and _overlaps(scope, inner, _calls(inner, {inner.name.value})):
            cached = inner.with_changes(decorators=[cst.Decorator(cst.Name("cache"))])
            yield scope.idea(f"memoise {inner.name.value} within one call", {inner: cached}, imports=_CACHE)
    function = scope.function
    name, parameters = function.name.value, list(scope.parameters)
    receiver = (
        parameters[0]
        if scope.owner and parameters and "staticmethod" not in code(function).partition("def ")[0]
        else None
    )
    calls = _calls(function, {f"{receiver or scope.owner}.{name}" if scope.owner else name})
    if _overlaps(scope, function, calls):
        yield from _with_inner_function(scope, calls, parameters[bool(receiver) :])


def _calls(function: cst.FunctionDef, callees: set[str]) -> list[cst.Call]:
    return [each for each in names.find(function.body, cst.Call) if code(each.func) in callees]


def _overlaps(scope: Scope, function: cst.FunctionDef, calls: list[cst.Call]) -> bool:
    plain = not function.asynchronous and not names.find(function, cst.Yield)
    valued = [each for each in calls if not isinstance(scope.parent(each), cst.Expr)]
    return plain and (len(valued) > 1 or any(scope.loops(each) for each in valued))


def _with_inner_function(scope: Scope, calls: list[cst.Call], parameters: list[str]) -> Iterator[Idea]:
    """Arguments that every call passes on unchanged stay outside the cache, so they need not be hashable."""
    function = scope.function
    if any(each.star in ("*", "**") for each in scope.parameters.values()) or any(
        arg.star for call in calls for arg in call.args
    ):
        return
    passed: list[dict[str, cst.BaseExpression]] = []
    for call in calls:
        given = {name: default for name in parameters if (default := scope.parameters[name].default)}
        given |= {
            arg.keyword.value if arg.keyword else name: arg.value
            for name, arg in zip(parameters, call.args, strict=False)
        }
        if set(given) != set(parameters):
            return
        passed.append(given)
    rebound = names.bound(function.body)
    varying = [name for name in parameters if name in rebound or any(code(given[name]) != name for given in passed)]
    solve = scope.fresh("solve", f"_{function.name.value}")
    body = function.body
    # Inner calls first, since one recursive call may be an argument of another.
    changes: Changes = {}
    for call, given in reversed(list(zip(calls, passed, strict=True))):
        arguments = ", ".join(code(names.replaced(cst.Expr(given[name]), changes)) for name in varying)
        changes[call] = cst.parse_expression(f"{solve}({arguments})")
    lines = parts.statements_of(scope.changed(changes))
    docstring = lines[: function.get_docstring() is not None]
    signature = ", ".join(varying)
    (header,) = statements(f"@cache\ndef {solve}({signature}):\n    pass")
    inner = header.with_changes(
        body=cst.IndentedBlock(lines[len(docstring) :]), leading_lines=[_BLANK] * len(docstring)
    )
    ending = statements(f"return {solve}({signature})")[0].with_changes(leading_lines=[_BLANK])
    yield Idea(
        "memoise the recursion within one call",
        function.with_changes(body=body.with_changes(body=[*docstring, inner, ending])),
        _CACHE,
    )
