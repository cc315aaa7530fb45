"""Replaces `count` or `index` in a loop, which scan the sequence on every pass, with a table that is built once.

    return [words.count(word) for word in wanted]

becomes

    counts = Counter(words)
    return [counts[word] for word in wanted]

and `words.index(word)` likewise becomes `positions[word]`.

It is safe if the sequence does not change during the loop and its items are hashable. On a string, both methods look
for substrings, so it is safe only for single characters. For an absent item `index` raises ValueError and the table
raises KeyError, so a second idea falls back on `index`.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import libcst as cst

from skyd_daemon.agents.offline.worker.ideas import Idea
from skyd_daemon.agents.offline.worker.naming import noun_for, singular
from skyd_daemon.agents.offline.worker.scope import Scope
from skyd_daemon.agents.offline.worker.syntax import (
    Replacements,
    operand_code,
    parse_statements,
    receiver_of,
    standalone_code,
)
from skyd_daemon.source.imports import Import
from skyd_daemon.source.names import code

# Directly inside these, a conditional expression needs no parentheses.
_ACCEPT_A_CONDITIONAL = (cst.Assign, cst.Return, cst.Arg, cst.ListComp, cst.GeneratorExp, cst.Lambda)


@dataclass(frozen=True)
class _Scans:
    """The calls in one loop that scan the same sequence. The table goes above `loop_statement`."""

    loop_statement: cst.BaseStatement
    sequence: cst.BaseExpression
    calls: list[cst.Call]


def counts(scope: Scope) -> Iterator[Idea]:
    """Offer a `Counter` for each sequence whose `count` is called in a loop."""
    for scans in _find_scans(scope, "count"):
        sequence, noun = code(scans.sequence), singular(noun_for(scans.sequence))
        table = scope.unused_name("counts", f"{noun}_counts".lstrip("_"))
        yield Idea(
            f"count {sequence} once, into a table",
            {call: cst.parse_expression(_lookup(table, call)) for call in scans.calls},
            insert_before={scans.loop_statement: parse_statements(f"{table} = Counter({sequence})")},
            imports=(Import("collections", "Counter"),),
        )


def positions(scope: Scope) -> Iterator[Idea]:
    """Offer a dict of first positions for each sequence whose `index` is called in a loop."""
    for scans in _find_scans(scope, "index"):
        sequence, noun = code(scans.sequence), singular(noun_for(scans.sequence))
        table = scope.unused_name("positions", f"{noun}_positions".lstrip("_"))
        index = scope.unused_name("index", "position")
        item = scope.unused_name(noun or "item", "item", "entry")
        build_table = parse_statements(
            f"{table} = {{}}\nfor {index}, {item} in enumerate({sequence}):\n    {table}.setdefault({item}, {index})"
        )
        insertions = {scans.loop_statement: build_table}
        summary = f"find the positions in {sequence} once, into a table"

        simple: Replacements = {call: cst.parse_expression(_lookup(table, call)) for call in scans.calls}
        yield Idea(summary, simple, insertions)

        careful: Replacements = {call: _lookup_with_fallback(scope, table, call) for call in scans.calls}
        yield Idea(f"{summary}; absent items raise as before", careful, insertions)


def _find_scans(scope: Scope, method: str) -> list[_Scans]:
    """Return the calls of a method on sequences that stay the same during a loop, grouped by loop and sequence."""
    groups: dict[tuple[cst.BaseStatement, str], _Scans] = {}
    for call in scope.all(cst.Call):
        sequence = receiver_of(call, method)
        if sequence is None or _is_fallback(scope, call):
            continue
        if loop := scope.outermost_invariant_loop(call, sequence):
            statement = scope.statement(loop)
            scans = groups.setdefault((statement, code(sequence)), _Scans(statement, sequence, []))
            scans.calls.append(call)
    return list(groups.values())


def _is_fallback(scope: Scope, call: cst.Call) -> bool:
    """Return whether the call is in the place where `_lookup_with_fallback` leaves one, after a table was tried."""
    parent = scope.parent(call)
    return isinstance(parent, cst.IfExp) and parent.orelse is call


def _lookup(table: str, call: cst.Call) -> str:
    return f"{table}[{code(call.args[0].value)}]"


def _lookup_with_fallback(scope: Scope, table: str, call: cst.Call) -> cst.BaseExpression:
    """Return a lookup that makes the original call for an absent item, so that it raises the same error."""
    conditional = f"{_lookup(table, call)} if {operand_code(call.args[0].value)} in {table} else {code(call)}"
    if isinstance(scope.parent(call), _ACCEPT_A_CONDITIONAL):
        return cst.parse_expression(standalone_code(conditional))
    return cst.parse_expression(f"({conditional})")
