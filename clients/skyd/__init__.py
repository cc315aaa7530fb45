"""skyd's Python SDK, which searches for better programs through the skyd daemon and starts that when needed.

Where to begin:

- `discover_solution` and `run_discovery` evolve a program under an evaluator, in one call. `Runner` is for asyncio.
- `Climber` runs an algorithm of your choice on a `Problem` within a `Budget`, all at once or step by step.
- `open_search` reads the results of any search, whoever started it.
- `Client` and `AsyncClient` have every method of the daemon's protocol.

The SDK holds no search logic: whatever it does, any client can do over the protocol.

Each name is imported when it is first used, so that `import skyd` costs next to nothing.
"""

import importlib
from typing import TYPE_CHECKING, Any

from skyd_protocol import __version__

if TYPE_CHECKING:
    from skyd.api import Search, run
    from skyd.budget import Budget
    from skyd.client import AsyncClient, Client
    from skyd.climber import Climber
    from skyd.config import Config
    from skyd.discovery import DiscoveryResult, discover_solution, run_discovery
    from skyd.outcome import SearchOutcome, open_search
    from skyd.problem import Problem
    from skyd.runner import Runner
    from skyd.sdk import Action, Candidate, Outcome, SearchState, Selection, SkydError, Ticket
    from skyd.search.base_database import Program

__all__ = [
    "Action", "AsyncClient", "Budget", "Candidate", "Client", "Climber", "Config", "DiscoveryResult", "Outcome",
    "Problem", "Program", "Runner", "Search", "SearchOutcome", "SearchState", "Selection", "SkydError", "Ticket",
    "__version__", "discover_solution", "open_search", "run", "run_discovery",
]  # fmt: skip

_NAMES_BY_MODULE = {
    "api": ("Search", "run"),
    "budget": ("Budget",),
    "client": ("AsyncClient", "Client"),
    "climber": ("Climber",),
    "config": ("Config",),
    "discovery": ("DiscoveryResult", "discover_solution", "run_discovery"),
    "outcome": ("SearchOutcome", "open_search"),
    "policies": (),
    "problem": ("Problem",),
    "runner": ("Runner", "Program"),
    "sdk": ("Action", "Candidate", "Outcome", "SearchState", "Selection", "SkydError", "Ticket"),
    "selectors": (),
}

if not TYPE_CHECKING:  # or a type checker would take any misspelt name for one of these

    def __getattr__(name: str) -> Any:
        for module, names in _NAMES_BY_MODULE.items():
            if name == module or name in names:
                imported = importlib.import_module(f"skyd.{module}")
                return imported if name == module else getattr(imported, name)
        raise AttributeError(f"module 'skyd' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, *_NAMES_BY_MODULE]
