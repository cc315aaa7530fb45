"""The request that starts a search on a function, from the terminal and from an editor alike."""

import os
import shutil
from collections.abc import Iterable
from pathlib import Path

from msgspec.structs import replace

from skyd._requests import agents
from skyd._requests import settings as _settings
from skyd._requests.settings import Settings
from skyd.config import Config
from skyd_protocol.errors import InvalidParams
from skyd_protocol.methods import StartParams
from skyd_protocol.specs import Budget, FunctionSpec, Isolation, Tests
from skyd_protocol.verdicts import FLOAT_TOLERANCE

_DEFAULT_BUDGET = Budget(evaluations=20, seconds=600, patience=6)
_PARALLEL_WITH_A_MODEL = 3


def real_path(path: Path) -> Path:
    """The file's own name stays, even if it is a link, since that is the name by which it is imported."""
    return path.parent.resolve() / path.name


def problem(
    path: Path, text: str, function: str | int, calls: Iterable[str], settings: Settings, folder: Path | None = None
) -> FunctionSpec:
    """`function` is a name, or a line that counts from 1. Tests are read from `folder`, or else the project's root."""
    root = next((each for each in path.parents if (each / "pyproject.toml").is_file()), path.parent)
    return FunctionSpec(
        path=str(path),
        text=text,
        python=_settings.interpreter(settings.python, path),
        name=function if isinstance(function, str) else None,
        line=function if isinstance(function, int) else None,
        calls=tuple(calls),
        sandbox=settings.sandbox or Isolation.STRICT,
        tests=_tests(_settings.listed(settings.tests), folder or root, confined=folder is None),
        tolerance=FLOAT_TOLERANCE if settings.tolerance is None else settings.tolerance,
    )


def _tests(named: Iterable[str], folder: Path, confined: bool) -> tuple[Tests, ...]:
    """What names a file or folder is for pytest, unless it is a program. The rest are commands.

    The sandbox lets such a path be read, so one that a project may have set is `confined` to that project.
    """
    paths, commands = [], []
    for each in named:
        file, mark, test = each.partition("::")
        path = folder / os.path.expanduser(file)
        is_program = os.path.isfile(path) and path.suffix != ".py" and os.access(path, os.X_OK)
        if file and os.path.exists(path) and not is_program:
            if confined and not path.resolve().is_relative_to(folder.resolve()):
                raise InvalidParams(
                    f"The tests setting names {each}, which lies outside {folder}. Only the command line may."
                )
            paths.append(f"{path.resolve()}{mark}{test}")
        elif len(each.split()) > 1 or is_program or shutil.which(each) or each in ("pytest", "tox", "nox"):
            commands.append(Tests(command=f"./{each}" if is_program and "/" not in each else each, folder=str(folder)))
        else:
            raise InvalidParams(
                f"{'The tests setting' if confined else '--tests'} {each!r} is no path in {folder}, and no command."
            )
    return (*[Tests(tuple(paths))] * bool(paths), *commands)


def request(spec: FunctionSpec, given: Settings, settings: Settings) -> StartParams:
    """`settings` are those that were `given` for this search, over the standing ones."""
    agent = agents.chosen(given, Config(), settings, Path(spec.path).parent)
    base = Budget(settings.evaluations, settings.time) if settings.evaluations or settings.time else _DEFAULT_BUDGET
    return StartParams(
        problem=spec,
        budget=replace(base, tokens=settings.tokens, cost_usd=settings.cost),
        search=settings.search or "greedy",
        parallel=settings.parallel or (_PARALLEL_WITH_A_MODEL if agent.get("models") else 1),
        seed=settings.seed or 0,
        cluster=settings.cluster,
        **agent,
    )
