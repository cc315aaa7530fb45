"""The constants of the selectors and policies. A client sends them as a search's `options`."""

from typing import Annotated

from msgspec import Meta, Struct

Number = Annotated[int, Meta(ge=0)]


class Best(Struct, frozen=True):
    """Repair what broke, keep a few independent drafts, build on the leader, and near the end combine the best."""

    num_drafts: Number = 3
    debug: bool = True
    max_debug_depth: Number = 3
    ensemble: bool = True
    ensemble_reserve_fraction: Annotated[float, Meta(ge=0, le=1)] = 0.2
    ensemble_top_k: Number = 3
    ensemble_max_attempts: Number = 2


class Greedy(Struct, frozen=True):
    """Draft from nothing, debug what failed, tune or improve what works, and combine several.

    A candidate gets `tune_budget` further trials at most, and `tune_burst` of them before each improve.
    """

    tune_budget: Number = 8
    tune_burst: Number = 2


class TopK(Struct, frozen=True):
    """Always start from the best, and show the next few as context."""

    num_context_programs: Number = 4
