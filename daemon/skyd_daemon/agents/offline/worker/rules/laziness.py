"""Lets `any` and `all` stop at the first item that decides them, instead of building a list of every item.

    return any([is_late(order) for order in orders])

becomes

    return any(is_late(order) for order in orders)

It is safe if working out an item has no side effects, and raises on none of those that are now skipped.
"""

from collections.abc import Iterator

import libcst as cst

from skyd_daemon.agents.offline.worker.ideas import Idea
from skyd_daemon.agents.offline.worker.scope import Scope
from skyd_daemon.agents.offline.worker.syntax import sole_argument
from skyd_daemon.source.names import code


def stop_early(scope: Scope) -> Iterator[Idea]:
    """Offer a generator for each list comprehension that is given to `any` or `all`."""
    for call in scope.all(cst.Call):
        items = sole_argument(call, "any", "all")
        if isinstance(items, cst.ListComp):
            inside = code(items.with_changes(lpar=(), rpar=()))[1:-1]
            function = code(call.func)
            yield Idea(f"let {function}() stop early", {call: cst.parse_expression(f"{function}({inside})")})
