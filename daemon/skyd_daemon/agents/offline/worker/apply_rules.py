"""Applies every rule to a function, in the worker."""

from dataclasses import replace
from functools import lru_cache

import libcst as cst

from skyd_daemon.agents.offline.worker.rules import (
    accumulation,
    extremes,
    hoisting,
    membership,
    memoising,
    queues,
    tables,
)
from skyd_daemon.agents.offline.worker.scope import Rule, Scope
from skyd_daemon.agents.offline.worker_api import Suggest, Suggestion
from skyd_daemon.source.parts import Parts

# Those that change the order of growth come first; `count` before `in`, since it never stops its scan early.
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
def suggest(call: Suggest) -> list[Suggestion]:
    parts = Parts.read(call.source, call.name)
    indent = cst.parse_module(call.source).default_indent
    scope = Scope(parts.function, parts.owner, call.taken)
    suggestions = []
    for rule in RULES:
        for idea in rule(scope):
            rewrite = replace(parts, function=idea.function, imports=[*parts.imports, *idea.imports]).rewrite(indent)
            suggestions.append(Suggestion(rewrite.source, rewrite.fingerprint, idea.summary))
    return suggestions
