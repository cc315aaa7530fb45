"""Lists the offline rules, and applies all of them to a function. `rules/__init__.py` says how to add one."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import lru_cache

import libcst as cst

from skyd_daemon.agents.offline.worker.ideas import Idea, apply_idea
from skyd_daemon.agents.offline.worker.rules import (
    accumulation,
    extremes,
    hoisting,
    membership,
    memoising,
    queues,
    tables,
)
from skyd_daemon.agents.offline.worker.scope import Scope
from skyd_daemon.agents.offline.worker_api import Suggest, Suggestion
from skyd_daemon.source.parts import Parts

Rule = Callable[[Scope], Iterable[Idea]]

# The rules that improve the order of growth come first. `count` comes before `in`, since it never ends a scan early.
RULES: tuple[Rule, ...] = (
    memoising.memoise,
    tables.counts,
    membership.growing_list,
    membership.fixed_list,
    tables.positions,
    hoisting.hoist,
    queues.deque,
    extremes.min_or_max,
    accumulation.join,
    accumulation.comprehension,
)


@lru_cache(maxsize=64)
def suggest(request: Suggest) -> list[Suggestion]:
    """Return every rule's rewrites of the function, in the order of `RULES`."""
    parts = Parts.read(request.source, request.name)
    indent = cst.parse_module(request.source).default_indent
    scope = Scope(parts.function, parts.owner, request.taken)
    suggestions = []
    for rule in RULES:
        for idea in rule(scope):
            new_parts = replace(parts, function=apply_idea(scope, idea), imports=[*parts.imports, *idea.imports])
            rewrite = new_parts.to_rewrite(indent)
            suggestions.append(Suggestion(rewrite.source, rewrite.fingerprint, idea.summary))
    return suggestions
