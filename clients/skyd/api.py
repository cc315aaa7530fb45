"""Functions that run a search, or open one to step through. `Climber` has the same as methods."""

import os
from collections.abc import Sequence
from typing import Any, Protocol, TypedDict, Unpack

from msgspec.structs import asdict, replace

from skyd import _controls
from skyd._requests import program
from skyd._requests.defaults import CLIMBER
from skyd._requests.settings import Settings
from skyd._session import Search
from skyd._text.fixes import worded_for_scripts
from skyd.budget import Budget
from skyd.client import Client, shared
from skyd.config import Config, PromptConfig
from skyd.outcome import SearchOutcome, open_search
from skyd.policies import Greedy, OperatorPolicy
from skyd.problem import Problem
from skyd.selectors import Best, BuiltIn, Selector
from skyd_protocol import specs
from skyd_protocol.algorithms import SELECTORS
from skyd_protocol.comparisons import Comparison
from skyd_protocol.errors import InvalidParams
from skyd_protocol.specs import FolderSpec, KnownAgent, Noise

__all__ = ["Noise", "Options", "Search", "SearchOutcome", "compare", "open_search", "rescore", "run", "start"]


class Options(TypedDict, total=False):
    """The keyword arguments of `start`, `run`, `Climber.start` and `Climber.search`.

    One that shares its name with a setting, such as `model`, defaults to that setting.

    Attributes:
        budget: A `Budget`, or a wall clock in seconds or as text such as "30m". The default is 30 evaluations.
        agent: "claude" or "codex" for that coding agent, "offline" for no model, or "model" to insist on one.
        model: A litellm name, or several with commas. With no model, the offline agent writes the candidates.
        api_base: The URL of the model's server.
        price: "IN,OUT", in dollars for a million tokens, to use in place of litellm's list.
        reasoning_effort: How hard the model is to think, in its provider's terms.
        param: Further parameters for each request to the model.
        search: The name of an algorithm, in place of the climber's.
        agentic: Whether the model may read and search your project before it answers.
        bandit: Whether to choose among the models by what they gain and cost.
        agent_command: The shell line of a coding agent, in place of a model.
        agent_timeout: How long that command may take for one attempt.
        agent_write: Paths that the command may write to, outside its scratch folder.
        system_prompt: Text that goes before every prompt.
        seed_from: A file, a folder or source text to start from. It is scored beside the baseline.
        edit: Patterns for the files of that folder that may change.
        start_from: The ref of a search whose candidates this one starts with.
        holdout: Whether to use the problem's holdout split, if it has one. The default is True.
        learning: Whether to take lessons from earlier searches, and leave some. The default is True.
        noise: How to treat noisy scores, in place of the problem's own rule.
        parallel: How many attempts may be in flight at once. The default is 1.
        seed: The seed of the search's choices. The default is 0.
        name: The run's name.
        tags: Labels, which the result's `meta` repeats.
        output_dir: A folder that gets a copy of the results.
        python: The interpreter that evaluates. The default is this script's.
        sandbox: "strict", "standard" (the default) or "off".
        cluster: The address of a Dask scheduler to evaluate on.
        allow_write: Paths that the evaluator may write to.
        env: The names of the secret environment variables that the evaluator may see.
        detach: Whether the search outlives this script. The default is False.
        progress: Whether to print progress on standard error. The default is True.
    """

    budget: Budget | float | str | None
    agent: str | None
    model: str | None
    api_base: str | None
    price: str | None
    reasoning_effort: str | None
    param: dict[str, Any] | None
    search: str | None
    agentic: bool | None
    bandit: bool | None
    agent_command: str | None
    agent_timeout: float | str | None
    agent_write: str | Sequence[str] | None
    system_prompt: str | None
    seed_from: str | os.PathLike[str] | None
    edit: str | Sequence[str]
    start_from: str | None
    holdout: bool
    learning: bool
    noise: Noise | None
    parallel: int | None
    seed: int | None
    name: str | None
    tags: Sequence[str]
    output_dir: str | os.PathLike[str] | None
    python: str | None
    sandbox: str | None
    cluster: str | None
    allow_write: Sequence[str | os.PathLike[str]]
    env: Sequence[str]
    detach: bool
    progress: bool


class Algorithm(Protocol):
    """A selector and an operator policy, such as a `Climber` has."""

    @property
    def selector_policy(self) -> BuiltIn | Selector: ...
    @property
    def operator_policy(self) -> Greedy | OperatorPolicy | None: ...


def start(
    problem: Problem | str | os.PathLike[str], *, climber: Algorithm | None = None, **options: Unpack[Options]
) -> Search:
    """Open a search, and score its baseline and seed. Nothing more runs until you step it or finish it.

    `problem` is a `Problem`, or its name or path. `climber` gives the algorithm, and `Options` describes the rest.
    """
    return begin(problem, climber, options, stepped=True)


def run(
    problem: Problem | str | os.PathLike[str], *, climber: Algorithm | None = None, **options: Unpack[Options]
) -> SearchOutcome:
    """Run a whole search, and return its result. It takes the same arguments as `start`.

    With `detach=True` it returns at once, and the result keeps up with the search.
    """
    return hand_over(begin(problem, climber, options, stepped=False), options)


def rescore(search: SearchOutcome | str) -> SearchOutcome:
    """Score a search's candidates under its evaluator as that is now, and return the new search that has them.

    No model is asked. Each candidate's `inherited.score` is the score that it had.
    """
    with Client() as client:
        summary = _controls.rescore(client, client.open_search(_ref_of(search)))
        return SearchOutcome(client.finish(summary.ref).ref)


def compare(*searches: SearchOutcome | str) -> Comparison:
    """Compare searches of one problem. Those that differ only in their seed are grouped, to give an interval."""
    return shared().compare(tuple(map(_ref_of, searches)))


def _ref_of(search: SearchOutcome | str) -> str:
    return search if isinstance(search, str) else search.ref


def begin(
    problem: Problem | str | os.PathLike[str], climber: Algorithm | None, options: Options, stepped: bool
) -> Search:
    """Open a search. It is `stepped` if the caller, rather than the daemon, will drive it."""
    if unknown := options.keys() - Options.__annotations__.keys():
        raise TypeError(f"There is no option {min(unknown)!r}. The options are: {', '.join(Options.__annotations__)}.")
    selector = climber.selector_policy if climber else Best()
    policy = climber.operator_policy if climber else None
    users_selector = selector if isinstance(selector, Selector) else None
    users_policy = policy if isinstance(policy, OperatorPolicy) else None
    built_in_policy = policy if isinstance(policy, Greedy) and not users_policy else None

    name, constants = _algorithm(selector, built_in_policy, options.get("search"))
    with worded_for_scripts():
        prepared = _prepare(problem if isinstance(problem, Problem) else Problem(problem), options)
    prepared = prepared.with_request(
        search=name,
        options=constants,
        selector="daemon" if users_selector is None else "client",
        policy="client" if users_policy else "daemon",
        stepped=stepped or users_policy is not None,
    )
    return Search(prepared, users_policy, options.get("progress", True), users_selector).begin()


def hand_over(search: Search, options: Options) -> SearchOutcome:
    """Let the daemon run an open search, and wait for it unless the options say to detach."""
    return search.detach() if options.get("detach") else search.finish()


def _algorithm(selector: BuiltIn | Selector, policy: Greedy | None, name: str | None) -> tuple[str, dict[str, Any]]:
    """Return the name and the constants of the daemon's algorithm. `name` is the one that the user gave, if any."""
    if name:
        if selector != Best() or policy:
            raise InvalidParams(f"search={name!r} names an algorithm, and so does the climber. Give one of them.")
        return name, {}
    policy_constants = asdict(policy) if policy else {}
    if isinstance(selector, Selector):
        # The user's selector does the picking, so only the algorithm's policy counts. That of topk always improves.
        return "greedy" if policy else "topk", policy_constants
    name = next(name for name, selector_class in SELECTORS.items() if isinstance(selector, selector_class))
    return name, asdict(selector) | policy_constants


def _prepare(problem: Problem, options: Options) -> program.PreparedSearch:
    flags = _flags(options)
    seed_from = options.get("seed_from")
    prepared = program.prepare(
        program.ProgramOptions(
            problem,
            seed=program.Seed.read(seed_from) if seed_from else None,
            config=Config(prompt=PromptConfig(options.get("system_prompt"))),
            flags=flags,
            output_dir=options.get("output_dir"),
            allow_write=options.get("allow_write", ()),
            env=options.get("env", ()),
            defaults=CLIMBER,
            edit=options.get("edit", ()),
            origin=options.get("start_from"),
        )
    )
    request = prepared.request
    if options.get("agent") == "model" and not request.models:
        raise InvalidParams("agent='model' needs a model. Give model=NAME, or set SKYD_MODEL.")
    problem_spec = replace(request.problem, noise=options.get("noise"))
    if isinstance(problem_spec, FolderSpec):
        problem_spec = replace(problem_spec, holdout=options.get("holdout", True))
    return prepared.with_request(
        problem=problem_spec,
        budget=_budget(options.get("budget"), request.budget),
        learning=options.get("learning", CLIMBER.learning),
        name=options.get("name"),
        tags=options.get("tags", ()),
        tied=not options.get("detach"),
    )


def _flags(options: Options) -> dict[str, Any]:
    """Return the options that are also settings."""
    flags: dict[str, Any] = {name: value for name, value in options.items() if name in Settings.__struct_fields__}
    agent = options.get("agent")
    names_an_agent = flags.get("model") or flags.get("agent_command")
    if agent in ("model", "offline"):
        del flags["agent"]
    if agent not in (None, "model", "offline", *KnownAgent) or (agent == "offline" and names_an_agent):
        raise InvalidParams(f"agent={agent!r} will not do. Give agent='offline', or else a model, as model=NAME.")
    if agent == "offline":
        flags["model"] = ""  # which overrides a model in the settings
    return flags


def _budget(given: Budget | float | str | None, from_settings: specs.Budget) -> specs.Budget:
    """Return the search's limits. Of those in the settings, only the caps on tokens and cost apply to a climber."""
    if not given:
        limits = CLIMBER.budget
    elif isinstance(given, Budget):
        limits = given.limits()
    else:
        limits = Budget(wall_clock=given).limits()
    return replace(
        limits, tokens=limits.tokens or from_settings.tokens, cost_usd=limits.cost_usd or from_settings.cost_usd
    )
