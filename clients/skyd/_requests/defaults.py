"""What a search does where the user has not said, for each way of starting one.

The differences are deliberate. A function's search is short, since its user waits for it. The discovery calls and the
climber default to what scripts written for SkyDiscover and hillclimb expect.
"""

from dataclasses import dataclass

from skyd_protocol.specs import Budget, Isolation

ITERATIONS = 100
"""The default of a config's `max_iterations`."""

SEED = 0


@dataclass(frozen=True, kw_only=True)
class SearchDefaults:
    algorithm: str
    offline_algorithm: str
    """The algorithm when there is neither a model nor an agent command."""
    budget: Budget
    """An empty budget leaves the limit to the config's `max_iterations`."""
    sandbox: Isolation
    parallel: int = 1
    parallel_with_model: int = 1
    edits: bool = False
    """Whether a model is asked for edits rather than whole programs. A config can still turn that off."""
    learning: bool = False


EVOLVE = SearchDefaults(
    algorithm="greedy",
    offline_algorithm="greedy",
    budget=Budget(evaluations=20, seconds=600, patience=6),
    sandbox=Isolation.STRICT,
    parallel_with_model=3,
)
"""`skyd evolve`, and the editors."""

WORKLOAD = SearchDefaults(
    algorithm="greedy",
    offline_algorithm="greedy",
    budget=Budget(evaluations=30, seconds=3600),
    sandbox=Isolation.STRICT,
)
"""`skyd evolve --workload` with no function. It ends sooner if no function is worth another try."""
WORKLOAD_OPTIONS = {"num_drafts": 0, "ensemble": False, "max_debug_depth": 1}

RUN = SearchDefaults(
    algorithm="greedy",
    offline_algorithm="blend",
    budget=Budget(),
    sandbox=Isolation.STANDARD,
    edits=True,
)
"""`skyd run`."""

DISCOVERY = SearchDefaults(
    algorithm="topk",
    offline_algorithm="blend",
    budget=Budget(),
    sandbox=Isolation.STANDARD,
    edits=True,
)
"""`run_discovery`, `discover_solution` and `Runner`."""

CLIMBER = SearchDefaults(
    algorithm="greedy",
    offline_algorithm="greedy",
    budget=Budget(evaluations=30),
    sandbox=Isolation.STANDARD,
    learning=True,
)
"""`Climber` and `skyd.api`. The algorithm is that of `Best`, the default selector."""
