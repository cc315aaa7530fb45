"""The request that starts a search on a function, from the terminal and from an editor alike."""

from collections.abc import Iterable
from pathlib import Path

from msgspec.structs import replace

from skyd import _models, _settings
from skyd._settings import Settings
from skyd.config import LLMConfig
from skyd_protocol.methods import StartParams
from skyd_protocol.specs import Budget, FunctionSpec, Isolation

_DEFAULT_BUDGET = Budget(evaluations=20, seconds=600, patience=6)
_PARALLEL_WITH_A_MODEL = 3


def real_path(path: Path) -> Path:
    """The file's own name stays, even if it is a link, since that is the name by which it is imported."""
    return path.parent.resolve() / path.name


def problem(path: Path, text: str, function: str | int, calls: Iterable[str], settings: Settings) -> FunctionSpec:
    """`function` is a name, or a line that counts from 1."""
    return FunctionSpec(
        path=str(path),
        text=text,
        python=_settings.interpreter(settings.python, path),
        name=function if isinstance(function, str) else None,
        line=function if isinstance(function, int) else None,
        calls=tuple(calls),
        sandbox=settings.sandbox or Isolation.STRICT,
    )


def request(spec: FunctionSpec, given: Settings, settings: Settings) -> StartParams:
    """`settings` are those that were `given` for this search, over the standing ones."""
    models, environment = _models.chosen(given, LLMConfig(), settings)
    base = Budget(settings.evaluations, settings.time) if settings.evaluations or settings.time else _DEFAULT_BUDGET
    return StartParams(
        problem=spec,
        budget=replace(base, tokens=settings.tokens, cost_usd=settings.cost),
        models=models,
        search=settings.search or "greedy",
        parallel=settings.parallel or (_PARALLEL_WITH_A_MODEL if models else 1),
        seed=settings.seed or 0,
        environment=environment,
    )
