"""Builds the request that starts a search for a program, from a command's flags or a call's arguments."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from skyd import _files
from skyd._requests import agents, callables, evaluator_env, prompts
from skyd._requests.defaults import RUN, SEED, SearchDefaults
from skyd._requests.settings import Settings, from_flags, load
from skyd._warning import warn
from skyd.config import Config, SearchConfig
from skyd.problem import Problem
from skyd_protocol import languages, specs
from skyd_protocol.errors import InvalidParams
from skyd_protocol.methods import StartParams
from skyd_protocol.records import hash_of

PathLike = str | os.PathLike[str]
Evaluator = Callable[[str], Any]

_MANIFEST = "problem.yaml"
_OPENEVOLVE = "openevolve_native"


@dataclass(frozen=True)
class Seed:
    """The program that a search starts from. `suffix` is that of its file, if it came from one."""

    text: str | None
    suffix: str | None = None
    folder: Path | None = None
    """In place of the `text`. The daemon reads it."""

    @classmethod
    def read(cls, given: "PathLike | Sequence[str] | Seed") -> "Seed":
        """Make a seed from the path of a file or a folder, from source text, or from a list of lines."""
        if isinstance(given, Seed):
            return given
        if not isinstance(given, str | os.PathLike):
            return cls("".join(line if line.endswith("\n") else f"{line}\n" for line in given))
        if given and os.path.isdir(os.path.expanduser(given)):
            return cls(None, folder=Path(given).expanduser().resolve())
        if isinstance(given, str) and not (os.path.isfile(given) or _files.looks_like_a_path(given)):
            return cls(given)
        return cls(_files.read_text(Path(given).expanduser()), Path(given).suffix)


@dataclass(frozen=True)
class ProgramOptions:
    """Everything that the user has given for a search for a program."""

    problem: Problem | Evaluator
    seed: Seed | None = None
    config: Config = field(default_factory=Config)
    flags: dict[str, Any] = field(default_factory=dict)
    """Settings by their Python names. They beat `config`, which beats the settings in files and the environment."""
    iterations: int | None = None
    output_dir: PathLike | None = None
    allow_write: PathLike | Sequence[PathLike] = ()
    env: str | Sequence[str] = ()
    """The names of the secret variables that the evaluator may see."""
    command: bool = False
    """Whether these come from the command line, whose own interpreter is not the one to evaluate with."""
    defaults: SearchDefaults = RUN
    edit: str | Sequence[str] = ()
    """Patterns for the files of a seed's folder that may change."""
    origin: str | None = None
    """The ref of the search whose candidates this one starts with."""


@dataclass(frozen=True)
class PreparedSearch:
    """A request that is ready to send, and its scoring function in case the daemon calls that back."""

    request: StartParams
    scoring_function: Callable[[Any], Any] | None

    def with_request(self, **changes: Any) -> "PreparedSearch":
        """Return a copy in which these fields of the request are changed."""
        return PreparedSearch(replace(self.request, **changes), self.scoring_function)


def prepare(options: ProgramOptions) -> PreparedSearch:
    config, defaults = options.config, options.defaults
    given = from_flags(options.flags)
    project_file = _project_file(options.problem)
    settings = load(project_file, options.flags)
    host = _host(options, settings, project_file)
    agent = agents.choose(given, config, settings, project_file.parent)

    default_algorithm = defaults.offline_algorithm if agent.is_offline else defaults.algorithm
    default_parallel = defaults.parallel_with_model if agent.models else defaults.parallel
    config_parallel = config.max_parallel_iterations or config.evaluator.parallel_evaluations
    seeds = (given.seed, config.random_seed, config.database.get("random_seed"), settings.seed, SEED)
    config_algorithm = config.search.type or (_OPENEVOLVE if config.is_for_openevolve else None)
    system_prompt, prompt_style = prompts.read(config.prompt)
    request = StartParams(
        problem=_problem_spec(options, host),
        budget=_budget(options, given, settings),
        search=given.search or config_algorithm or settings.search or default_algorithm,
        options=_algorithm_constants(config),
        parallel=given.parallel or config_parallel or settings.parallel or default_parallel,
        seed=next(seed for seed in seeds if seed is not None),
        system_prompt=system_prompt,
        prompt_style=prompt_style,
        early_stopping=_early_stopping(config),
        origin=specs.Origin(options.origin) if options.origin else None,
        edits=defaults.edits and config.diff_based_generation and config.diff_based_evolution,
        learning=defaults.learning,
        output_dir=str(Path(options.output_dir).expanduser().absolute()) if options.output_dir else None,
        cluster=settings.cluster,
        variables=evaluator_env.variables(host.passed, agent.models, agent.environment),
    )
    scoring_function = options.problem.score if isinstance(options.problem, Problem) else options.problem
    return PreparedSearch(agent.applied_to(request), scoring_function)


def _project_file(problem: Problem | Evaluator) -> Path:
    """Return a file, which need not exist, in the project whose settings and environment apply."""
    if isinstance(problem, Problem) and not problem.score:
        path = Path(problem.name_or_path).expanduser()
        if os.path.isfile(path):
            return path.absolute()
        if os.path.isdir(path):
            return path.absolute() / _MANIFEST
    return Path.cwd() / _MANIFEST


def _host(options: ProgramOptions, settings: Settings, project_file: Path) -> specs.Host:
    allow_write = options.allow_write
    return evaluator_env.host(
        python=settings.python,
        near=project_file if options.command else None,
        sandbox=settings.sandbox or options.defaults.sandbox,
        allow_write=[allow_write] if isinstance(allow_write, str | os.PathLike) else allow_write,
        passed=[options.env] if isinstance(options.env, str) else options.env,
    )


def _budget(options: ProgramOptions, given: Settings, settings: Settings) -> specs.Budget:
    iterations = options.iterations
    if iterations is None and not (given.evaluations or given.time):
        iterations = options.config.max_iterations
    # A script that asks for so many iterations is not cut short by the evaluations or time in a settings file.
    script_set_iterations = options.iterations is not None and not options.command
    limits = given if script_set_iterations else settings
    return specs.Budget(limits.evaluations, limits.time, settings.tokens, settings.cost, iterations=iterations)


def _algorithm_constants(config: Config) -> dict[str, Any]:
    constants = config.database | config.search.database
    constants.pop("random_seed", None)
    top, diverse = config.prompt.num_top_programs, config.prompt.num_diverse_programs
    if top is not None or diverse is not None:
        constants["num_context_programs"] = (3 if top is None else top) + (2 if diverse is None else diverse)
    if config.search.num_context_programs != SearchConfig.num_context_programs:
        constants["num_context_programs"] = config.search.num_context_programs
    return constants


def _early_stopping(config: Config) -> specs.EarlyStopping | None:
    if not config.early_stopping_patience:
        return None
    if config.early_stopping_patience < 0:
        warn("skyd does not use a negative early_stopping_patience, so the search runs to its budget.")
        return None
    metric = None if config.early_stopping_metric == Config.early_stopping_metric else config.early_stopping_metric
    return specs.EarlyStopping(config.early_stopping_patience, config.convergence_threshold, metric)


def _seed_folder(options: ProgramOptions) -> specs.SeedFolder | None:
    edit = (options.edit,) if isinstance(options.edit, str) else tuple(options.edit)
    if options.seed and options.seed.folder:
        return specs.SeedFolder(str(options.seed.folder), edit)
    if edit:
        raise InvalidParams("--edit says which files of a folder may change. Give a folder as the seed.")
    return None


def _problem_spec(options: ProgramOptions, host: specs.Host) -> specs.AnyProgramSpec:
    problem, config = options.problem, options.config
    common: dict[str, Any] = {
        "host": host,
        "seed": options.seed.text if options.seed else None,
        "suffix": _suffix(options.seed, config),
        "language": config.language,
        "timeout": config.evaluator.timeout,
        "seed_folder": _seed_folder(options),
        "max_length": config.max_code_length or config.max_solution_length,
        "slots": config.evaluator.parallel_evaluations,
    }
    if not isinstance(problem, Problem):
        pickle, identity = _pickle_and_identity(problem)
        return specs.CallableSpec(callables.name_of(problem), pickle, identity, **common)

    common["description"] = problem.description
    if problem.score:
        baseline = problem.baseline
        if isinstance(baseline, str | os.PathLike):
            baseline = Seed.read(baseline).text
        pickle, identity = _pickle_and_identity(problem.score)
        name = str(problem.name_or_path)
        return specs.ScorerSpec(name, pickle, identity, problem.metric, problem.higher_is_better, baseline, **common)

    path = Path(problem.name_or_path).expanduser().absolute()
    if os.path.isdir(path):
        return specs.FolderSpec(str(path), **common)
    if not os.path.isfile(path):  # so it should be the name of a bundled problem
        return specs.FolderSpec(str(problem.name_or_path), **common)
    if path.name in (_MANIFEST, "evaluate.sh"):
        return specs.FolderSpec(str(path.parent), **common)
    if path.suffix.lower() != ".py":
        raise InvalidParams(f"{problem.name_or_path} is not an evaluator, which is a .py file. A seed comes before it.")
    cascade = tuple(config.evaluator.cascade_thresholds) if config.evaluator.cascade_evaluation else None
    return specs.EvaluatorSpec(str(path), cascade, **common)


def _suffix(seed: Seed | None, config: Config) -> str:
    """Return the suffix of the candidates' files."""
    if seed and seed.suffix:
        return seed.suffix
    if config.file_suffix:
        return f".{config.file_suffix.lstrip('.')}"
    return languages.suffix_of(config.language or "python")


def _pickle_and_identity(function: Callable[[Any], Any]) -> tuple[str | None, str]:
    """Return a function's pickle, or None with a warning if it cannot have one, and a hash that identifies its code."""
    try:
        pickle = callables.to_pickle(function)
    except callables.Unpicklable as error:
        callables.warn_of_callback(callables.name_of(function), str(error))
        return None, callables.identity_of(function)
    return pickle, hash_of(pickle)
