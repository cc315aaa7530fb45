"""Turns what a user gives, in a command or a call, into the request that starts a search for a program."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from skyd import _files
from skyd._requests import agents, callables, evaluator_env
from skyd._requests import settings as _settings
from skyd._warning import warn
from skyd.config import Config, SearchConfig
from skyd.problem import Problem
from skyd_protocol import languages, specs
from skyd_protocol.errors import InvalidParams
from skyd_protocol.methods import StartParams
from skyd_protocol.records import hash_of

PathLike = str | os.PathLike[str]
Evaluator = Callable[[str], Any]

_OFFLINE_SEARCH = "blend"


@dataclass(frozen=True)
class Seed:
    text: str
    suffix: str | None = None

    @classmethod
    def read(cls, given: "PathLike | Sequence[str] | Seed") -> "Seed":
        """From a file, source text, or a list of lines."""
        if isinstance(given, Seed):
            return given
        if not isinstance(given, str | os.PathLike):
            return cls("".join(line if line.endswith("\n") else f"{line}\n" for line in given))
        if isinstance(given, str) and not (os.path.isfile(given) or _files.looks_like_a_path(given)):
            return cls(given)
        return cls(_files.text_of(Path(given).expanduser()), Path(given).suffix)


@dataclass(frozen=True)
class ProgramOptions:
    """`flags` holds settings by their Python names, and beats `config`, which beats the standing settings.

    A `command` has no interpreter of its own to lend. `search` is a model's algorithm if nothing names one.
    """

    problem: Problem | Evaluator
    seed: Seed | None = None
    config: Config = field(default_factory=Config)
    flags: dict[str, Any] = field(default_factory=dict)
    iterations: int | None = None
    output_dir: PathLike | None = None
    allow_write: PathLike | Sequence[PathLike] = ()
    env: str | Sequence[str] = ()
    command: bool = False
    search: str = "greedy"


@dataclass(frozen=True)
class PreparedSearch:
    """`function` is the scoring function, if the problem has one."""

    request: StartParams
    function: Callable[[Any], Any] | None

    def with_(self, **changes: Any) -> "PreparedSearch":
        return PreparedSearch(replace(self.request, **changes), self.function)


def plan(wish: ProgramOptions) -> PreparedSearch:
    config, given = wish.config, _settings.from_flags(wish.flags)
    near = _near(wish.problem)
    settings = _settings.load(near, wish.flags)
    passed = [wish.env] if isinstance(wish.env, str) else wish.env
    writable = [wish.allow_write] if isinstance(wish.allow_write, str | os.PathLike) else wish.allow_write
    host = evaluator_env.host(settings, near if wish.command else None, writable, passed)
    agent = agents.chosen(given, config, settings, near.parent)
    usual = wish.search if agent.get("models") or agent.get("command") else _OFFLINE_SEARCH
    options = config.database | config.search.database
    if config.search.num_context_programs != SearchConfig.num_context_programs:
        options["num_context_programs"] = config.search.num_context_programs
    iterations = wish.iterations
    if iterations is None and not (given.evaluations or given.time):
        iterations = config.max_iterations
    asked = wish.iterations is not None and not wish.command
    limits = given if asked else settings
    problem, function = _problem(wish, host)
    request = StartParams(
        problem=problem,
        budget=specs.Budget(limits.evaluations, limits.time, settings.tokens, settings.cost, iterations=iterations),
        search=given.search or config.search.type or settings.search or usual,
        options=options,
        parallel=given.parallel
        or config.max_parallel_iterations
        or config.evaluator.parallel_evaluations
        or settings.parallel
        or 1,
        seed=next(each for each in (given.seed, config.random_seed, settings.seed, 0) if each is not None),
        system_prompt=config.prompt.system_message,
        edits=config.diff_based_generation and config.diff_based_evolution,
        output_dir=str(Path(wish.output_dir).expanduser().absolute()) if wish.output_dir else None,
        cluster=settings.cluster,
        variables=evaluator_env.variables(passed, agent.get("models", ()), agent.get("environment", {})),
        **agent,
    )
    return PreparedSearch(request, function)


def warn_of_callback(name: str, why: str) -> None:
    warn(f"{name} {why}, so it is called in this process, where a bad candidate can crash or hang the script.")


def _near(problem: Problem | Evaluator) -> Path:
    """A file in the project whose settings and environment apply."""
    path = Path(problem.name_or_path).expanduser() if isinstance(problem, Problem) and not problem.score else Path()
    return (
        path.absolute()
        if os.path.isfile(path)
        else (path if os.path.isdir(path) else Path()).absolute() / "problem.yaml"
    )


def _problem(wish: ProgramOptions, host: specs.Host) -> tuple[specs.AnyProgramSpec, Callable[[Any], Any] | None]:
    problem, seed, config = wish.problem, wish.seed, wish.config
    written = config.file_suffix and f".{config.file_suffix.lstrip('.')}"
    common: dict[str, Any] = {
        "host": host,
        "seed": seed and seed.text,
        "suffix": (seed and seed.suffix) or written or languages.suffix_of(config.language or "python"),
        "language": config.language,
        "timeout": config.evaluator.timeout,
        "max_length": config.max_solution_length,
        "slots": config.evaluator.parallel_evaluations,
    }
    if not isinstance(problem, Problem):
        return specs.CallableSpec(callables.name_of(problem), *_packed(problem), **common), problem
    common["description"] = problem.description
    if problem.score:
        given = problem.baseline
        baseline = Seed.read(given).text if isinstance(given, str | os.PathLike) else given
        fields = (*_packed(problem.score), problem.metric, problem.higher_is_better, baseline)
        return specs.ScorerSpec(str(problem.name_or_path), *fields, **common), problem.score
    path = Path(problem.name_or_path).expanduser().absolute()
    if not os.path.isfile(path):
        return specs.FolderSpec(str(path if os.path.isdir(path) else problem.name_or_path), **common), None
    if path.name == "problem.yaml":
        return specs.FolderSpec(str(path.parent), **common), None
    if path.suffix.lower() != ".py":
        raise InvalidParams(f"{problem.name_or_path} is not an evaluator, which is a .py file. A seed comes before it.")
    cascade = tuple(config.evaluator.cascade_thresholds) if config.evaluator.cascade_evaluation else None
    return specs.EvaluatorSpec(str(path), cascade, **common), None


def _packed(function: Callable[[Any], Any]) -> tuple[str | None, str]:
    """Its pickle, if it can have one, and its identity."""
    try:
        pickle = callables.pickled(function)
    except callables.Unpicklable as error:
        warn_of_callback(callables.name_of(function), str(error))
        return None, callables.identity_of(function)
    return pickle, hash_of(pickle)
