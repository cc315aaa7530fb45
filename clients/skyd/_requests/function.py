"""Builds the request that starts a search on a function, for the command line and the editors alike."""

import os
import re
import shutil
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from skyd._requests import agents, function_env
from skyd._requests.defaults import EVOLVE, SEED, SearchDefaults
from skyd._requests.settings import Settings, as_tuple, interpreter
from skyd.config import Config
from skyd_protocol.context import check_address
from skyd_protocol.errors import InvalidParams
from skyd_protocol.methods import StartParams
from skyd_protocol.projects import project_root, settings_file
from skyd_protocol.specs import Budget, FunctionSpec, Tests, VariableSource, WorkloadSpec
from skyd_protocol.verdicts import FLOAT_TOLERANCE

_TEST_RUNNERS = ("pytest", "tox", "nox")
"""These count as commands even if they are not on the PATH, since the project's environment may have them."""


TARGET_PATTERN = re.compile(r"(?P<file>.+?)(?:::(?P<name>[^/]+)|:(?P<line>[1-9]\d{0,8}))")
"""Matches FILE::NAME or FILE:LINE."""


def parse_target(target: str) -> tuple[str, str | int]:
    """Return the file, and the function's name or a line in it."""
    match = TARGET_PATTERN.fullmatch(target)
    if not match:
        raise InvalidParams(f"{target!r} names no function. Write FILE::NAME or FILE:LINE, such as slow.py::dedupe.")
    return match["file"], int(match["line"]) if match["line"] else match["name"].replace("::", ".")


def real_path(path: Path) -> Path:
    """Resolve the links in a file's folder, but not the file itself, which is imported by its own name."""
    return path.parent.resolve() / path.name


def problem(
    path: Path,
    text: str,
    function: str | int,
    calls: Iterable[str],
    settings: Settings,
    folder: Path | None = None,
    given_by: VariableSource = VariableSource.FLAG,
) -> FunctionSpec:
    """Describe the function to make faster. `function` is its name, or a line inside it, counted from 1.

    Give `folder` if the tests were named on the command line, so that they are looked for there. Tests that come from
    a setting are looked for beside the `pyproject.toml` that applies, or else in the project's root. `given_by` is
    the source of the `settings` that are in no file.
    """
    return FunctionSpec(
        path=str(path),
        text=text,
        name=function if isinstance(function, str) else None,
        line=function if isinstance(function, int) else None,
        calls=tuple(calls),
        **shared_fields(settings, path, folder),
        sources=function_env.sources(settings.env or (), path, given_by),
    )


def shared_fields(settings: Settings, near: Path, tests_folder: Path | None) -> dict[str, Any]:
    """Return what the settings give to the spec of a function, a change and a workload alike."""
    assumptions = settings.assume or {}
    return {
        "python": interpreter(settings.python, near),
        "sandbox": settings.sandbox or EVOLVE.sandbox,
        "tests": tests_in(settings, near, tests_folder),
        "tolerance": FLOAT_TOLERANCE if settings.tolerance is None else settings.tolerance,
        "setup": settings.setup or None,
        "passed": function_env.names(settings.env or ()),
        "allow_connect": tuple(map(address, as_tuple(settings.allow_connect))),
        "assume": assumptions.get("", ()),
        "assume_for": {function: conditions for function, conditions in assumptions.items() if function},
    }


def variables(settings: Settings) -> dict[str, str]:
    """Return the values of the variables that `problem` names."""
    return function_env.values(settings.env or ())


def address(entry: str) -> str:
    """A socket's path may be relative, and need not exist until the tests start their server."""
    is_path = "://" not in entry and ("/" in entry or Path(entry).is_socket())
    full_address = os.path.abspath(os.path.expanduser(entry)) if is_path else entry
    check_address(full_address)
    return full_address


def tests_in(settings: Settings, near: Path, folder: Path | None) -> tuple[Tests, ...]:
    """`problem` says where they are looked for."""
    return _tests(as_tuple(settings.tests), folder or _folder_of_settings(near), from_setting=folder is None)


def _folder_of_settings(path: Path) -> Path:
    file = settings_file(path.parent)
    return file.parent if file else project_root(path.parent)


def _tests(entries: Iterable[str], folder: Path, from_setting: bool) -> tuple[Tests, ...]:
    """Sort the entries into paths for one run of pytest, and commands. An executable file is a command.

    The sandbox lets the tests read each path. A project may have written the setting, so a path that comes from a
    setting must lie inside that project.
    """
    pytest_paths = []
    commands = []
    for entry in entries:
        file, separator, test_name = entry.partition("::")
        path = folder / os.path.expanduser(file)
        is_executable = os.path.isfile(path) and path.suffix != ".py" and os.access(path, os.X_OK)
        if file and os.path.exists(path) and not is_executable:
            if from_setting and not path.resolve().is_relative_to(folder.resolve()):
                raise InvalidParams(
                    f"The tests setting names {entry}, which lies outside {folder}. Only the command line may."
                )
            pytest_paths.append(f"{path.resolve()}{separator}{test_name}")
        elif is_executable and "/" not in entry:
            commands.append(Tests(command=f"./{entry}", folder=str(folder)))
        elif is_executable or len(entry.split()) > 1 or shutil.which(entry) or entry in _TEST_RUNNERS:
            commands.append(Tests(command=entry, folder=str(folder)))
        else:
            source = "The tests setting" if from_setting else "--tests"
            raise InvalidParams(f"{source} {entry!r} is no path in {folder}, and no command.")
    if pytest_paths:
        return (Tests(tuple(pytest_paths)), *commands)
    return tuple(commands)


def request(
    spec: FunctionSpec | WorkloadSpec, given: Settings, settings: Settings, defaults: SearchDefaults = EVOLVE
) -> StartParams:
    """Build the request. `given` holds what the user gave for this search, and `settings` holds all that applies."""
    agent = agents.choose(given, Config(), settings, function_env.file_of(spec).parent)
    has_own_limit = settings.evaluations or settings.time
    budget = Budget(settings.evaluations, settings.time) if has_own_limit else defaults.budget
    start = StartParams(
        problem=spec,
        variables=variables(settings),
        budget=replace(budget, tokens=settings.tokens, cost_usd=settings.cost),
        search=settings.search or (defaults.offline_algorithm if agent.is_offline else defaults.algorithm),
        parallel=settings.parallel or (defaults.parallel_with_model if agent.models else defaults.parallel),
        seed=settings.seed or SEED,
        edits=defaults.edits,
        learning=defaults.learning,
        cluster=settings.cluster,
    )
    return agent.applied_to(start)
