"""Replaces sums that do the same additions over and over.

    everything = sum(groups, [])

becomes

    everything = list(chain.from_iterable(groups))

A sum of a slice in a loop, such as `sum(amounts[: day + 1])`, becomes `totals[day + 1]`, after

    totals = [0, *accumulate(amounts)]

And `sum(paid)`, in a loop that appends to `paid`, becomes a total that grows with the list.

The first is safe if every group is a list. The others are safe for integers, while a slice stays within its sequence.
Floats may be rounded otherwise.
"""

from collections.abc import Iterator

import libcst as cst

from skyd_daemon.agents.offline.worker.ideas import Idea
from skyd_daemon.agents.offline.worker.mutation import MUTATING_METHODS
from skyd_daemon.agents.offline.worker.naming import noun_for, singular
from skyd_daemon.agents.offline.worker.scope import Scope
from skyd_daemon.agents.offline.worker.syntax import (
    Replacements,
    dotted_name,
    parse_statements,
    receiver_of,
    sole_argument,
    value_on,
)
from skyd_daemon.source.imports import Import
from skyd_daemon.source.names import code


def flatten(scope: Scope) -> Iterator[Idea]:
    """Offer `chain` for each sum of lists."""
    for call in scope.all(cst.Call):
        if code(call.func) == "sum" and len(call.args) == 2 and code(call.args[1].value) == "[]":
            lists = call.args[0].value
            if isinstance(lists, cst.GeneratorExp):
                lists = lists.with_changes(lpar=(), rpar=())
            chained = cst.parse_expression(f"list(chain.from_iterable({code(lists)}))")
            yield Idea(
                "chain the lists instead of adding them", {call: chained}, imports=(Import("itertools", "chain"),)
            )


def prefix_sums(scope: Scope) -> Iterator[Idea]:
    """Offer a table of totals for each sequence of which a loop sums slices."""
    groups: dict[tuple[cst.BaseStatement, str], list[tuple[cst.Call, cst.Slice]]] = {}
    for call in scope.all(cst.Call):
        match sole_argument(call, "sum"):
            case cst.Subscript(value=sequence, slice=[cst.SubscriptElement(slice=cst.Slice(step=None) as part)]):
                if loop := scope.outermost_invariant_loop(call, sequence):
                    groups.setdefault((scope.statement(loop), code(sequence)), []).append((call, part))

    for (loop_statement, sequence_code), sums in groups.items():
        table = scope.unused_name("totals", "running_totals")
        replacements: Replacements = {}
        for call, part in sums:
            total = f"{table}[{code(part.upper) if part.upper else -1}]"
            if part.lower:
                total = f"{total} - {table}[{code(part.lower)}]"
                total = total if isinstance(scope.parent(call), (cst.Assign, cst.Arg, cst.ListComp)) else f"({total})"
            replacements[call] = cst.parse_expression(total)
        yield Idea(
            f"add {sequence_code} up once, into a table of totals",
            replacements,
            {loop_statement: parse_statements(f"{table} = [0, *accumulate({sequence_code})]")},
            imports=(Import("itertools", "accumulate"),),
        )


def running_total(scope: Scope) -> Iterator[Idea]:
    """Offer a total beside each local list that a loop sums, and that changes only by `append`."""
    sums: dict[str, list[cst.Call]] = {}
    for call in scope.all(cst.Call):
        summed = sole_argument(call, "sum")
        if isinstance(summed, cst.Name) and scope.loops(call):
            sums.setdefault(summed.value, []).append(call)

    for name, calls in sums.items():
        assignments, appends = scope.assignments(name), _appends_on_own_lines(scope, name)
        if len(assignments) != 1 or code(assignments[0].value) != "[]" or not appends:
            continue
        noun = singular(noun_for(cst.Name(name)))
        total = scope.unused_name("total", f"{noun}_total".lstrip("_"))
        start = assignments[0].line
        replacements: Replacements = {call: cst.Name(total) for call in calls}
        replacements[start] = [start, *parse_statements(f"{total} = 0")]
        for append in appends:
            item, line = append.args[0].value, scope.statement(append)
            replacements[line] = [line, *parse_statements(f"{total} += {dotted_name(item) or f'{name}[-1]'}")]
        yield Idea(f"keep a running total beside {name}", replacements)


def _appends_on_own_lines(scope: Scope, name: str) -> list[cst.Call]:
    """Return none if the list changes in any other way, or if an append sums the list itself."""
    appends = []
    for use in scope.uses(name):
        method = scope.parent(use)
        if not (isinstance(method, cst.Attribute) and method.attr.value in MUTATING_METHODS):
            continue
        call = scope.parent(method)
        if not (isinstance(call, cst.Call) and receiver_of(call, "append")) or f"sum({name})" in code(call):
            return []
        if value_on(scope.statement(call)) is not call:
            return []
        appends.append(call)
    return appends
