"""Works out a function's environment variables from `env` entries, each of which is NAME or NAME=VALUE.

A function gets only the variables that are named. An entry that is a name alone takes this process's value.
"""

import os
from collections.abc import Iterable
from pathlib import Path

from skyd._requests import evaluator_env, settings
from skyd_protocol.errors import InvalidParams
from skyd_protocol.specs import FunctionSpec, ProblemSpec, VariableSource, WorkloadSpec


def names(entries: Iterable[str]) -> tuple[str, ...]:
    return tuple(_by_name(entries))


def sources(entries: Iterable[str], near: Path, other_source: VariableSource) -> dict[str, VariableSource]:
    """Return where each value comes from. `other_source` is that of one which no file of settings gives."""
    in_files = {source: _by_name(found) for source, found in settings.env_in_files(near).items()}

    def source_of(name: str, value: str | None) -> VariableSource:
        if value is None:
            return VariableSource.SHELL
        return next((source for source, found in in_files.items() if found.get(name) == value), other_source)

    return {name: source_of(name, value) for name, value in _by_name(entries).items()}


def values(entries: Iterable[str]) -> dict[str, str]:
    """Return the variables. Raises `InvalidParams` if this process lacks one that it is to pass on."""
    available = evaluator_env.all_variables()
    variables = {}
    for name, value in _by_name(entries).items():
        if value is None and name not in available:
            raise InvalidParams(f"{name} is not set, so it cannot be passed on. Set it, or write {name}=VALUE.")
        variables[name] = available[name] if value is None else value
    if "PYTHONPATH" in variables:  # the function runs in another folder
        folders = filter(None, variables["PYTHONPATH"].split(os.pathsep))
        variables["PYTHONPATH"] = os.pathsep.join(map(os.path.abspath, folders))
    return variables


def values_again(spec: ProblemSpec, given: Iterable[str] = (), in_editor: Iterable[str] = ()) -> dict[str, str]:
    """Return those of a search's variables that this process can supply, for a daemon that no longer has them.

    Unless the user has just `given` a value, it comes only from where it came at the start. The DATABASE_URL of the
    shell, or of the project, may well be another than the one that was written out for the search.
    """
    if not isinstance(spec, FunctionSpec | WorkloadSpec) or not spec.passed:
        return {}
    by_source = {
        **settings.env_in_files(file_of(spec)),
        VariableSource.EDITOR: tuple(in_editor),
        VariableSource.SHELL: spec.passed,
    }
    entries: dict[str, str | None] = {}
    for source, found in by_source.items():
        for name, value in _by_name(found).items():
            if spec.sources.get(name) is source and (value is not None or source is VariableSource.SHELL):
                entries[name] = value
    entries |= _by_name(given)
    available = evaluator_env.all_variables()
    return values(
        name if value is None else f"{name}={value}"
        for name, value in entries.items()
        if name in spec.passed and (value is not None or name in available)
    )


def file_of(spec: FunctionSpec | WorkloadSpec) -> Path:
    """Return the path near which a search's settings are looked for."""
    return Path(spec.path) if isinstance(spec, FunctionSpec) else Path(spec.root, "pyproject.toml")


def _by_name(entries: Iterable[str]) -> dict[str, str | None]:
    """The last entry of a name wins."""
    by_name: dict[str, str | None] = {}
    for entry in entries:
        name, equals_sign, value = entry.partition("=")
        by_name[name] = value if equals_sign else None
    return by_name
