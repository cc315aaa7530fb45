"""Keeps a loop from making the same call again.

    for order in orders:
        if total(order) > limit:
            large.append(total(order))

becomes

    for order in orders:
        order_total = total(order)
        if order_total > limit:
            large.append(order_total)

And where a call's arguments may recur from pass to pass, as in `rate(order.currency)`, it goes through a cache that
lasts for one call of the outer function: `cached_rate = cache(rate)`.

It is safe if the function has no side effects, and nothing changes its result. For a cache, the arguments must be
hashable too, and equal ones must give the same result.
"""

import builtins
from collections.abc import Iterator

import libcst as cst

from skyd_daemon.agents.offline.worker.ideas import Idea
from skyd_daemon.agents.offline.worker.mutation import may_change
from skyd_daemon.agents.offline.worker.naming import noun_for
from skyd_daemon.agents.offline.worker.scope import Scope
from skyd_daemon.agents.offline.worker.syntax import Replacements, called_name, parse_statements
from skyd_daemon.source import names
from skyd_daemon.source.imports import Import
from skyd_daemon.source.names import code


def call_once(scope: Scope) -> Iterator[Idea]:
    """Offer a variable for each call that one pass of a loop makes more than once."""
    groups: dict[tuple[cst.CSTNode, str], list[cst.Call]] = {}
    for call in _calls_in_loops(scope):
        groups.setdefault((scope.loops(call)[0], code(call)), []).append(call)

    for (loop, text), calls in groups.items():
        if len(calls) == 1:
            continue
        verb = called_name(calls[0]).strip("_").removeprefix("get_")
        name = scope.unused_name(f"{noun_for(calls[0].args[0].value)}_{verb}".lstrip("_"), f"{verb}_value")
        replacements: Replacements = {call: cst.Name(name) for call in calls}
        summary = f"call {' '.join(text.split())} once in each pass"
        line = scope.statement(calls[0])
        if isinstance(loop, cst.For):
            block = scope.block_of(line)
            following = cst.IndentedBlock(block[block.index(line) :])
            if set(calls) <= set(names.walk(following)) and not may_change(following, calls[0]):
                yield Idea(summary, replacements, {line: parse_statements(f"{name} = {text}")})
        elif in_tests := [call for call in calls if any(isinstance(up, cst.CompIf) for up in scope.ancestors(call))]:
            yield Idea(summary, {**replacements, in_tests[0]: cst.parse_expression(f"({name} := {text})")})


def cache_calls(scope: Scope) -> Iterator[Idea]:
    """Offer a cache for each function that a loop calls on parts of its items, which may well recur."""
    groups: dict[tuple[cst.BaseStatement, str], list[cst.Call]] = {}
    for call in _calls_in_loops(scope):
        takes_parts = any(isinstance(arg.value, (cst.Attribute, cst.Subscript)) for arg in call.args)
        if takes_parts and not scope.outermost_invariant_loop(call, call):
            groups.setdefault((scope.statement(scope.loops(call)[-1]), code(call.func)), []).append(call)

    for (loop_statement, function), calls in groups.items():
        name = scope.unused_name(f"cached_{function.lstrip('_')}")
        yield Idea(
            f"remember what {function}() returns, within one call",
            {call.func: cst.Name(name) for call in calls},
            {loop_statement: parse_statements(f"{name} = cache({function})")},
            imports=(Import("functools", "cache"),),
        )


def _calls_in_loops(scope: Scope) -> Iterator[cst.Call]:
    """Yield those of the module's own functions, whose results are used. A capital most likely names a class."""
    local = names.bound(scope.function.body) | scope.parameters.keys() | {scope.function.name.value}
    for call in scope.all(cst.Call):
        name = code(call.func)
        is_own = isinstance(call.func, cst.Name) and name not in local and not hasattr(builtins, name)
        is_used = not isinstance(scope.parent(call), (cst.Expr, cst.Await))
        if is_own and is_used and call.args and not name.lstrip("_")[:1].isupper() and scope.loops(call):
            yield call
