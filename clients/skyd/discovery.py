"""Functions that evolve a program under an evaluator in one call, and return the best program that they find."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypedDict, Unpack

from skyd._requests import defaults, program
from skyd._requests.program import PathLike
from skyd._session import Search
from skyd._text.fixes import worded_for_scripts
from skyd._warning import warn
from skyd.config import Config, PromptConfig
from skyd.outcome import SearchOutcome
from skyd.problem import Problem
from skyd.search.base_database import Program, ProgramDatabase
from skyd_protocol import errors
from skyd_protocol.fixes import Explanation
from skyd_protocol.states import State


@dataclass
class DiscoveryResult:
    """What a discovery call has found.

    Attributes:
        best_program: The best `Program`. If no program was valid it is None, and the next three are 0.0, "" and {}.
        best_score: Its score.
        best_solution: Its source.
        metrics: What the evaluator returned for it.
        output_dir: The folder that holds the results. It is None unless the call had `cleanup=False`.
        initial_score: The score of the seed, or else of the baseline, if there is one.
    """

    best_program: Program | None
    best_score: float
    best_solution: str
    metrics: dict[str, Any]
    output_dir: str | None
    initial_score: float | None = None

    def __repr__(self) -> str:
        initial = "None" if self.initial_score is None else f"{self.initial_score:.4f}"
        return f"DiscoveryResult(best_score={self.best_score:.4f}, initial_score={initial})"


class Extras(TypedDict, total=False):
    """The further keyword arguments of `run_discovery`, `discover_solution` and `Runner`.

    `tokens` and `cost` cap what the models may use, the latter in US dollars. `skyd.api.Options` describes the rest.
    """

    parallel: int | None
    seed: int | None
    tokens: int | None
    cost: float | None
    price: str | None
    reasoning_effort: str | None
    param: dict[str, Any] | None
    bandit: bool | None
    agent_command: str | None
    agent_timeout: float | str | None
    agent_write: str | Sequence[str] | None
    python: str | None
    sandbox: str | None
    cluster: str | None
    allow_write: Sequence[PathLike]
    env: Sequence[str]
    progress: bool


def run_discovery(
    evaluator: PathLike | Callable[[str], Any],
    initial_program: PathLike | Sequence[str] | None = None,
    model: str | None = None,
    iterations: int | None = None,
    search: str | None = None,
    config: PathLike | Config | Mapping[str, Any] | None = None,
    agentic: bool = False,
    output_dir: PathLike | None = None,
    system_prompt: str | None = None,
    api_base: str | None = None,
    cleanup: bool = True,
    **extras: Unpack[Extras],
) -> DiscoveryResult:
    """Evolve a program under an evaluator, and return the best one found.

    An interrupt stops the search. A search that is cut short returns its result so far with a warning, or raises if it
    has evaluated nothing.

    Args:
        evaluator: A file that defines `evaluate(program_path)`, or a function that takes source text. Either returns a
            dict of metrics, such as {"combined_score": 0.5}.
        initial_program: The seed, as a file, source text or a list of lines. Without one, a model starts from scratch.
        model: A litellm name, or several with commas. With no model here, in the config or in your settings, the
            offline agent varies the seed's numbers.
        iterations: How many iterations to run. The default is the config's `max_iterations`.
        search: The name of the algorithm. The default is "topk", or "blend" with no model.
        config: A `Config`, a dict, or the path of a `config.yaml`. The other arguments beat it.
        agentic: Whether the model may read and search your project before it answers.
        output_dir: A folder that gets a copy of the results. It is never deleted.
        system_prompt: Text that goes before every prompt.
        api_base: The URL of the model's server.
        cleanup: If True, the result's `output_dir` is None. The daemon keeps the search either way.
        **extras: See `Extras`.
    """
    if callable(initial_program):
        raise errors.InvalidParams("The evaluator comes first, and then the seed.")
    config = _read_config(config)
    if system_prompt:
        config = replace(config, prompt=PromptConfig(system_prompt))
    if agentic:
        config = replace(config, agentic=replace(config.agentic, enabled=True))
    options = program.ProgramOptions(
        problem=evaluator if callable(evaluator) else Problem(evaluator),
        seed=program.Seed.read(initial_program) if initial_program else None,
        config=config,
        flags={"model": model, "search": search, "api_base": api_base},
        iterations=iterations,
        output_dir=output_dir,
    )
    outcome = conclude(prepare(options, extras).begin())
    return _result(outcome, cleanup)


def discover_solution(
    evaluator: Callable[[str], Any],
    initial_solution: str | None = None,
    iterations: int = defaults.ITERATIONS,
    search: str | None = None,
    model: str | None = None,
    **kwargs: Any,
) -> DiscoveryResult:
    """Evolve a solution that is text, under a function that takes the text and returns a dict of metrics.

    This is `run_discovery`, and takes its other arguments, except that `initial_solution` is never read as a path.
    """
    seed: Any = initial_solution
    if initial_solution and isinstance(initial_solution, str):
        seed = program.Seed(initial_solution)
    return run_discovery(evaluator, seed, model, iterations, search, **kwargs)


def prepare(options: program.ProgramOptions, extras: Extras) -> Search:
    """Check the arguments of a discovery call, and return its search, which has not yet begun."""
    if unknown := extras.keys() - Extras.__annotations__.keys():
        raise TypeError(f"There is no argument {min(unknown)!r}.")
    if options.iterations is not None and not (isinstance(options.iterations, int) and options.iterations >= 1):
        raise errors.InvalidParams(f"iterations must be a whole number from 1, not {options.iterations!r}.")
    flags = {name: value for name, value in extras.items() if name not in ("allow_write", "env", "progress")}
    options = replace(
        options,
        flags=options.flags | flags,
        allow_write=extras.get("allow_write", ()),
        env=extras.get("env", ()),
        defaults=defaults.DISCOVERY,
    )
    with worded_for_scripts():
        prepared = program.prepare(options)
    return Search(prepared.with_request(tied=True), progress=extras.get("progress", True))


def conclude(search: Search) -> SearchOutcome:
    """Run a search to its end. One that is cut short still has a result, with a warning, unless it never got going."""
    outcome = search.finish()
    status = outcome.status
    if status.cause == errors.NoMetrics.code or (status.cause and not status.spend.evaluations):
        error_class = errors.BY_CODE.get(status.cause, errors.SkydError)
        with worded_for_scripts():
            raise error_class.from_explanation(status.explanation or Explanation(status.reason))
    if status.state is not State.DONE:
        warn(f"The search is {status.state}: {status.reason.rstrip('.')}. To go on: skyd resume {status.ref}")
    return outcome


def _read_config(config: PathLike | Config | Mapping[str, Any] | None) -> Config:
    if isinstance(config, Config):
        return config
    if isinstance(config, str | os.PathLike):
        return Config.from_yaml(config)
    return Config.from_dict(config or {})


def _result(outcome: SearchOutcome, cleanup: bool) -> DiscoveryResult:
    best = ProgramDatabase(outcome).get_best_program()
    status = outcome.status
    output_dir = None if cleanup else status.spec.output_dir or status.folder
    starting_points = [candidate for candidate in outcome.candidates if candidate.operator.is_starting_point]
    initial_score = starting_points[-1].trials[0].val_score if starting_points else None
    if not best:
        return DiscoveryResult(None, 0.0, "", {}, output_dir, initial_score)
    best_score = best.metadata["score"] or 0.0
    return DiscoveryResult(best, best_score, best.solution, dict(best.metrics), output_dir, initial_score)
