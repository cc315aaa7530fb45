"""Starts searches from a script. `Climber` forwards to these."""

import os
from collections.abc import Sequence
from typing import Any, Protocol, TypedDict, Unpack

from msgspec.structs import asdict, replace

from skyd._requests import program
from skyd._requests.settings import Settings
from skyd._session import Search
from skyd.budget import Budget
from skyd.config import Config, PromptConfig
from skyd.outcome import SearchOutcome, open_search
from skyd.policies import Greedy, OperatorPolicy
from skyd.problem import Problem
from skyd.selectors import Best, BuiltIn, Selector
from skyd_protocol.algorithms import SELECTORS
from skyd_protocol.errors import InvalidParams
from skyd_protocol.specs import FolderSpec, Noise

__all__ = ["Noise", "Options", "Search", "SearchOutcome", "open_search", "run", "start"]

_DEFAULT_BUDGET = Budget(evaluations=30)


class Options(TypedDict, total=False):
    """The keyword arguments of `start`, `run` and `Climber.search`. docs/sdk.md describes each."""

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
    @property
    def selector_policy(self) -> BuiltIn | Selector: ...
    @property
    def operator_policy(self) -> Greedy | OperatorPolicy | None: ...


def start(
    problem: Problem | str | os.PathLike[str], *, climber: Algorithm | None = None, **options: Unpack[Options]
) -> Search:
    """Open a search and score its baseline and seed. Nothing else runs until it is stepped or finished."""
    return begin(problem, climber, options, stepped=True)


def begin(
    problem: Problem | str | os.PathLike[str], climber: Algorithm | None, options: Options, stepped: bool
) -> Search:
    if unknown := options.keys() - Options.__annotations__.keys():
        raise TypeError(f"There is no option {min(unknown)!r}. The options are: {', '.join(Options.__annotations__)}.")
    selector, policy = (climber.selector_policy, climber.operator_policy) if climber else (Best(), None)
    own_policy = policy if isinstance(policy, OperatorPolicy) else None
    own_selector = selector if isinstance(selector, Selector) else None
    name, constants = _algorithm(selector, policy if isinstance(policy, Greedy) and not own_policy else None, options)
    plan = _plan(problem if isinstance(problem, Problem) else Problem(problem), options).with_(
        search=name,
        options=constants,
        selector="daemon" if own_selector is None else "client",
        policy="client" if own_policy else "daemon",
        stepped=stepped or own_policy is not None,
    )
    return Search(plan, own_policy, options.get("progress", True), own_selector).begin()


def _algorithm(selector: BuiltIn | Selector, policy: Greedy | None, options: Options) -> tuple[str, dict[str, Any]]:
    """Its name and constants. Under a selector of the user's own, the name stands for the policy alone."""
    if name := options.get("search"):
        if selector != Best() or policy:
            raise InvalidParams(f"search={name!r} names an algorithm, and so does the climber. Give one of them.")
        return name, {}
    constants = asdict(policy) if policy else {}
    if isinstance(selector, Selector):
        return "greedy" if policy else "topk", constants
    return next(name for name, kind in SELECTORS.items() if isinstance(selector, kind)), asdict(selector) | constants


def run(
    problem: Problem | str | os.PathLike[str], *, climber: Algorithm | None = None, **options: Unpack[Options]
) -> SearchOutcome:
    """Run a whole search. With `detach=True` it returns at once, and the outcome is a live reading."""
    return hand_over(begin(problem, climber, options, stepped=False), options)


def hand_over(search: Search, options: Options) -> SearchOutcome:
    return search.detach() if options.get("detach") else search.finish()


def _plan(problem: Problem, options: Options) -> program.PreparedSearch:
    flags: dict[str, Any] = {name: value for name, value in options.items() if name in Settings.__struct_fields__}
    agent, seed_from = options.get("agent"), options.get("seed_from")
    if agent not in (None, "model", "offline") or (
        agent == "offline" and (flags.get("model") or flags.get("agent_command"))
    ):
        raise InvalidParams(f"agent={agent!r} will not do. Give agent='offline', or else a model, as model=NAME.")
    wish = program.ProgramOptions(
        problem,
        program.Seed.read(seed_from) if seed_from else None,
        Config(diff_based_generation=False, prompt=PromptConfig(options.get("system_prompt"))),
        flags | ({"model": ""} if agent == "offline" else {}),
        output_dir=options.get("output_dir"),
        allow_write=options.get("allow_write", ()),
        env=options.get("env", ()),
    )
    plan = program.plan(wish)
    request = plan.request
    if agent == "model" and not request.models:
        raise InvalidParams("agent='model' needs a model. Give model=NAME, or set SKYD_MODEL.")
    budget = options.get("budget") or _DEFAULT_BUDGET
    limits, standing = (budget if isinstance(budget, Budget) else Budget(budget)).limits(), request.budget
    spec = replace(request.problem, noise=options.get("noise"))
    return plan.with_(
        problem=replace(spec, holdout=options.get("holdout", True)) if isinstance(spec, FolderSpec) else spec,
        budget=replace(limits, tokens=limits.tokens or standing.tokens, cost_usd=limits.cost_usd or standing.cost_usd),
        learning=options.get("learning", True),
        name=options.get("name"),
        tags=options.get("tags", ()),
        tied=not options.get("detach"),
    )
