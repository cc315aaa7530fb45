"""The constants of the selectors and policies. A client sends them as a search's `options`."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

Number = Annotated[int, Meta(ge=0)]
Count = Annotated[int, Meta(ge=1)]
Size = Annotated[int, Meta(ge=1, le=1000)]
Share = Annotated[float, Meta(ge=0, le=1)]
Weight = Annotated[float, Meta(ge=0, le=1e6)]


class Best(Struct, frozen=True):
    """Repair what broke, keep a few independent drafts, build on the leader, and near the end combine the best."""

    num_drafts: Number = 3
    debug: bool = True
    max_debug_depth: Number = 3
    ensemble: bool = True
    ensemble_reserve_fraction: Share = 0.2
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


class Independent(Struct, frozen=True):
    """Start every attempt from the original, and tell it nothing of the others. It is the baseline to beat."""


class BestOfN(Struct, frozen=True):
    """Keep to one parent until `best_of_n` of its children have a score, then move on to the best so far."""

    best_of_n: Count = 5
    num_context_programs: Number = 4


class BeamSearch(Struct, frozen=True):
    """Keep a few candidates that are both good and unlike each other, and extend those."""

    beam_width: Size = 5
    beam_selection_strategy: Literal["diversity_weighted", "best", "stochastic", "round_robin"] = "diversity_weighted"
    beam_diversity_weight: Share = 0.3
    beam_temperature: Weight = 1
    beam_depth_penalty: Weight = 0
    num_context_programs: Number = 4


class AdaEvolve(Struct, frozen=True):
    """Islands that explore more as their gains fade, get attempts by what they yield, and ask for ideas when stuck.

    `higher_is_better` gives the direction of any of the `pareto_objectives`, which name metrics.
    """

    num_islands: Size = 2
    population_size: Size = 20
    num_context_programs: Number = 4
    local_inspiration_ratio: Share = 0.6
    sibling_context_limit: Number = 5
    decay: Share = 0.9
    use_adaptive_search: bool = True
    intensity_min: Share = 0.15
    intensity_max: Share = 0.5
    fixed_intensity: Share = 0.4
    use_ucb_selection: bool = True
    use_migration: bool = True
    migration_interval: Count = 15
    migration_count: Number = 5
    archive_elite_ratio: Share = 0.2
    fitness_weight: Weight = 1
    pareto_weight: Weight = 0.4
    novelty_weight: Weight = 0
    k_neighbors: Count = 5
    use_dynamic_islands: bool = True
    max_islands: Size = 5
    spawn_productivity_threshold: Share = 0.015
    spawn_cooldown_iterations: Number = 30
    use_paradigm_breakthrough: bool = True
    paradigm_window_size: Count = 10
    paradigm_improvement_threshold: Share = 0.12
    paradigm_num_to_generate: Count = 3
    paradigm_max_uses: Count = 2
    paradigm_max_tried: Number = 10
    pareto_objectives: tuple[str, ...] = ()
    pareto_objectives_weight: Weight = 0.4
    higher_is_better: dict[str, bool] = {}


class EvoX(Struct, frozen=True):
    """After `switch_interval` tries with little gain, a model rewrites the strategy that picks parents.

    The interval is a tenth of the budget unless it is given.
    """

    switch_interval: Count | None = None
    auto_generate_variation_operators: bool = True
    num_context_programs: Number = 4


class OpenEvolve(Struct, frozen=True):
    """Islands, each with a grid that keeps the best program of each kind.

    An axis of the grid is `complexity` (the length), `diversity`, `score` or the name of a metric.
    """

    num_islands: Size = 5
    population_size: Count = 40
    archive_size: Count = 100
    feature_dimensions: Annotated[tuple[str, ...], Meta(min_length=1)] = ("complexity", "diversity")
    feature_bins: Count | dict[str, Count] = 10
    diversity_reference_size: Size = 20
    exploration_ratio: Share = 0.2
    exploitation_ratio: Share = 0.7
    elite_selection_ratio: Share = 0.1
    migration_interval: Count = 10
    migration_rate: Share = 0.1
    num_context_programs: Number = 4


class Gepa(Struct, frozen=True):
    """Keep only children that beat their parent, reflect on the rest, and merge the leaders of different metrics.

    `higher_is_better` gives the direction of any metric.
    """

    population_size: Size = 40
    candidate_selection_strategy: Literal["epsilon_greedy", "best", "pareto"] = "epsilon_greedy"
    epsilon: Share = 0.1
    acceptance_gating: bool = True
    max_rejection_history: Number = 20
    max_recent_failures: Number = 5
    use_merge: bool = True
    merge_after_stagnation: Count = 15
    max_merge_attempts: Number = 10
    num_context_programs: Number = 4
    higher_is_better: dict[str, bool] = {}


class Blend(Struct, frozen=True):
    """Favour good parents that have had few children, make each move as often as it pays, and restart on a plateau.

    A run restarts after `restart_after` tries without a gain. The last `final_share` of the budget goes to the leader.
    """

    restart_after: Count = 40
    final_share: Share = 0.25
    pool_size: Size = 8
    tune: bool = True
    num_context_programs: Number = 4


SELECTORS: dict[str, type[Struct]] = {
    "greedy": Best,
    "topk": TopK,
    "best_of_n": BestOfN,
    "beam_search": BeamSearch,
    "adaevolve": AdaEvolve,
    "evox": EvoX,
    "openevolve_native": OpenEvolve,
    "gepa_native": Gepa,
    "gepa": Gepa,
    "blend": Blend,
    "independent": Independent,
}
"""Each name that a search may have, and the constants of its selector."""
