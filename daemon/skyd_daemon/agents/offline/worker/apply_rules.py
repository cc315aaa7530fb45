"""Lists the offline rules, and applies all of them to a function. `rules/__init__.py` says how to add one."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import lru_cache

import libcst as cst

from skyd_daemon.agents.offline.worker.ideas import Idea, apply_idea
from skyd_daemon.agents.offline.worker.rules import (
    accumulation,
    constants,
    dataframes,
    extremes,
    hoisting,
    indexes,
    laziness,
    membership,
    memoising,
    queues,
    repeats,
    sums,
    tables,
)
from skyd_daemon.agents.offline.worker.scope import Scope
from skyd_daemon.agents.offline.worker_api import Suggest, Suggestion
from skyd_daemon.source import names
from skyd_daemon.source.parts import Parts

Rule = Callable[[Scope], Iterable[Idea]]

# The rules that improve the order of growth come first. `count` comes before `in`, since it never ends a scan early.
RULES: tuple[Rule, ...] = (
    memoising.memoise,
    indexes.index,
    tables.counts,
    membership.growing_list,
    membership.fixed_list,
    tables.positions,
    sums.flatten,
    sums.prefix_sums,
    sums.running_total,
    dataframes.whole_columns,
    hoisting.hoist,
    queues.deque,
    extremes.min_or_max,
    extremes.top_few,
    laziness.stop_early,
    constants.tables,
    constants.patterns,
    repeats.call_once,
    repeats.cache_calls,
    accumulation.join,
    accumulation.comprehension,
)


@lru_cache(maxsize=64)
def suggest(request: Suggest) -> list[Suggestion]:
    """Return every rule's rewrites of the function, in the order of `RULES`."""
    parts = Parts.read(request.source, request.name)
    indent = cst.parse_module(request.source).default_indent
    scope = Scope(parts.function, parts.owner, [*request.taken, *names.bound(*parts.helpers)])
    suggestions = []
    for rule in RULES:
        for idea in rule(scope):
            imports, helpers = [*parts.imports, *idea.imports], [*parts.helpers, *idea.constants]
            new_parts = replace(parts, function=apply_idea(scope, idea), imports=imports, helpers=helpers)
            rewrite = new_parts.to_rewrite(indent)
            suggestions.append(Suggestion(rewrite.source, rewrite.fingerprint, idea.summary))
    return suggestions
