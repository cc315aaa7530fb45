"""Caches the results of a recursion that may solve the same subproblem many times.

    def fib(n):
        return n if n < 2 else fib(n - 1) + fib(n - 2)

becomes

    def fib(n):
        @cache
        def solve(n):
            return n if n < 2 else solve(n - 1) + solve(n - 2)

        return solve(n)

The cache lasts for one call of the outer function. A recursive function that is already nested just gets `@cache`.

It is safe if the recursion has no side effects, the arguments that vary are hashable, and no caller mutates a result.
"""

from collections.abc import Iterator

import libcst as cst

from skyd_daemon.agents.offline.worker.ideas import Idea, apply_idea
from skyd_daemon.agents.offline.worker.scope import Scope
from skyd_daemon.agents.offline.worker.syntax import Replacements, parse_statements
from skyd_daemon.source import names, parts
from skyd_daemon.source.imports import Import
from skyd_daemon.source.names import code

_IMPORT_CACHE = (Import("functools", "cache"),)
_BLANK_LINE = cst.EmptyLine(indent=False)

_Arguments = dict[str, cst.BaseExpression]
"""What one call passes for each parameter."""


def memoise(scope: Scope) -> Iterator[Idea]:
    """Offer a cache for each recursive nested function, and then for the function itself."""
    for nested in scope.all(cst.FunctionDef):
        name = nested.name.value
        if not nested.decorators and _may_repeat_work(scope, nested, _calls_to(name, nested)):
            cached = nested.with_changes(decorators=[cst.Decorator(cst.Name("cache"))])
            yield Idea(f"memoise {name} within one call", {nested: cached}, imports=_IMPORT_CACHE)

    function = scope.function
    own_name = function.name.value
    parameters = list(scope.parameters)
    if scope.owner:
        # A method calls itself through `self` or `cls`, and a static method through its class.
        receiver = parameters.pop(0) if parameters and not _is_static(function) else scope.owner
        own_name = f"{receiver}.{own_name}"
    calls = _calls_to(own_name, function)
    if _may_repeat_work(scope, function, calls):
        yield from _move_into_cached_function(scope, calls, parameters)


def _is_static(method: cst.FunctionDef) -> bool:
    decorators = code(method).partition("def ")[0]
    return "staticmethod" in decorators


def _calls_to(name: str, function: cst.FunctionDef) -> list[cst.Call]:
    return [call for call in names.find(function.body, cst.Call) if code(call.func) == name]


def _may_repeat_work(scope: Scope, function: cst.FunctionDef, recursive_calls: list[cst.Call]) -> bool:
    """Return whether the function uses more than one recursive result, and its results can be cached."""
    if function.asynchronous or names.find(function, cst.Yield):
        return False
    used_calls = [call for call in recursive_calls if not isinstance(scope.parent(call), cst.Expr)]
    return len(used_calls) > 1 or any(scope.loops(call) for call in used_calls)


def _move_into_cached_function(scope: Scope, calls: list[cst.Call], parameters: list[str]) -> Iterator[Idea]:
    """Offer to move the function's body into a cached nested function, unless a call's arguments are unclear.

    A parameter that every call passes on unchanged is left out of the nested function's signature, so its value need
    not be hashable.
    """
    if any(parameter.star in ("*", "**") for parameter in scope.parameters.values()):
        return
    arguments_by_call: dict[cst.Call, _Arguments] = {}
    for call in calls:
        arguments = _bind_arguments(scope, call, parameters)
        if arguments is None:
            return
        arguments_by_call[call] = arguments

    reassigned = names.bound(scope.function.body)
    varying = []
    for name in parameters:
        is_passed_on = all(code(arguments[name]) == name for arguments in arguments_by_call.values())
        if name in reassigned or not is_passed_on:
            varying.append(name)

    nested_name = scope.unused_name("solve", f"_{scope.function.name.value}")
    new_calls: Replacements = {}
    # One recursive call may be an argument of another, so the later, inner calls are rewritten first.
    for call, arguments in reversed(arguments_by_call.items()):
        new_arguments = [code(names.replaced(cst.Expr(arguments[name]), new_calls)) for name in varying]
        new_calls[call] = cst.parse_expression(f"{nested_name}({', '.join(new_arguments)})")

    summary = "memoise the recursion within one call"
    with_new_calls = apply_idea(scope, Idea(summary, new_calls))
    statements = _nest_body(with_new_calls, f"{nested_name}({', '.join(varying)})")
    body = scope.function.body
    yield Idea(summary, {body: body.with_changes(body=statements)}, imports=_IMPORT_CACHE)


def _bind_arguments(scope: Scope, call: cst.Call, parameters: list[str]) -> _Arguments | None:
    """Return the call's argument or the default for each parameter, or None if they cannot be matched up."""
    if any(arg.star for arg in call.args):
        return None
    arguments: _Arguments = {}
    for name in parameters:
        if default := scope.parameters[name].default:
            arguments[name] = default
    for name_by_position, arg in zip(parameters, call.args, strict=False):
        name = arg.keyword.value if arg.keyword else name_by_position
        arguments[name] = arg.value
    return arguments if set(arguments) == set(parameters) else None


def _nest_body(function: cst.FunctionDef, signature: str) -> list[cst.BaseStatement]:
    """Return a new body: the docstring, a cached function that holds the rest of the old body, and a call of it."""
    statements = parts.statements_of(function)
    (nested,) = parse_statements(f"@cache\ndef {signature}:\n    pass")
    (call,) = parse_statements(f"return {signature}")
    call = call.with_changes(leading_lines=[_BLANK_LINE])
    if function.get_docstring() is None:
        return [nested.with_changes(body=cst.IndentedBlock(statements)), call]
    docstring, *rest = statements
    return [docstring, nested.with_changes(body=cst.IndentedBlock(rest), leading_lines=[_BLANK_LINE]), call]
