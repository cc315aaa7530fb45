"""One call that evolves a program under an evaluator, and returns the best that it found."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypedDict, Unpack

from skyd._requests import program
from skyd._requests.program import PathLike
from skyd._session import Search
from skyd._warning import warn
from skyd.config import Config, PromptConfig
from skyd.outcome import SearchOutcome
from skyd.problem import Problem
from skyd.search.base_database import Program, ProgramDatabase
from skyd_protocol import errors
from skyd_protocol.states import State


@dataclass
class DiscoveryResult:
    """With no valid program, `best_program` is None and the rest are empty."""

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
    """skyd's own keyword arguments to a discovery call, which mean what they do for `Climber.search`."""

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
    """`evaluator` is a file with `evaluate(program_path)`, or a function of source text. Either returns metrics.

    `initial_program` is a file, source text or a list of lines; without one, the model starts from scratch.
    """
    if callable(initial_program):
        raise errors.InvalidParams("The evaluator comes first, and then the seed.")
    if not isinstance(config, Config):
        config = Config.from_yaml(config) if isinstance(config, str | os.PathLike) else Config.from_dict(config or {})
    config = replace(
        config,
        prompt=PromptConfig(system_prompt) if system_prompt else config.prompt,
        agentic=replace(config.agentic, enabled=agentic or config.agentic.enabled),
    )
    wish = program.ProgramOptions(
        evaluator if callable(evaluator) else Problem(evaluator),
        program.Seed.read(initial_program) if initial_program else None,
        config,
        {"model": model, "search": search, "api_base": api_base},
        iterations,
        output_dir,
    )
    outcome = conclude(prepare(wish, extras).begin())
    best, status = ProgramDatabase(outcome).get_best_program(), outcome.status
    given = [each for each in outcome.candidates if each.operator.is_floor]
    return DiscoveryResult(
        best_program=best,
        best_score=(best and best.metadata["score"]) or 0.0,
        best_solution=best.solution if best else "",
        metrics=dict(best.metrics) if best else {},
        output_dir=None if cleanup else status.spec.output_dir or status.folder,
        initial_score=given[-1].trials[0].val_score if given else None,
    )


def discover_solution(
    evaluator: Callable[[str], Any],
    initial_solution: str | None = None,
    iterations: int = 100,
    search: str | None = None,
    model: str | None = None,
    **kwargs: Any,
) -> DiscoveryResult:
    """`run_discovery` for a solution that is text, even text that could be a file's name."""
    seed: Any = (
        program.Seed(initial_solution) if initial_solution and isinstance(initial_solution, str) else initial_solution
    )
    return run_discovery(evaluator, seed, model, iterations, search, **kwargs)


def prepare(wish: program.ProgramOptions, extras: Extras) -> Search:
    if unknown := extras.keys() - Extras.__annotations__.keys():
        raise TypeError(f"There is no argument {min(unknown)!r}.")
    if wish.iterations is not None and not (isinstance(wish.iterations, int) and wish.iterations >= 1):
        raise errors.InvalidParams(f"iterations must be a whole number from 1, not {wish.iterations!r}.")
    flags = {name: value for name, value in extras.items() if name not in ("allow_write", "env", "progress")}
    wish = replace(
        wish,
        flags=wish.flags | flags,
        allow_write=extras.get("allow_write", ()),
        env=extras.get("env", ()),
        search="topk",
    )
    return Search(program.plan(wish).with_(tied=True), progress=extras.get("progress", True))


def conclude(search: Search) -> SearchOutcome:
    """A search that was cut short still has a result, with a warning, unless it never got going."""
    outcome = search.finish()
    status = outcome.status
    if status.cause == errors.NoMetrics.code or (status.cause and not status.spend.evaluations):
        raise errors.from_wire({"code": status.cause, "message": status.reason})
    if status.state is not State.DONE:
        warn(f"The search is {status.state}: {status.reason.rstrip('.')}. To go on: skyd resume {status.ref}")
    return outcome
