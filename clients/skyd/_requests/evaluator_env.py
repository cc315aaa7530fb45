"""Gathers what an evaluator inherits from this process: its folder, import path and variables, without the secrets."""

import os
import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from skyd._requests.settings import interpreter
from skyd_protocol import secrets
from skyd_protocol.errors import InvalidParams, NotFound
from skyd_protocol.specs import Host, Isolation, ModelSpec

# Python puts these in place of bytes that are not UTF-8. They cannot be sent.
_SURROGATE = re.compile("[\ud800-\udfff]")


def host(
    python: str | None,
    near: Path | None,
    sandbox: Isolation,
    allow_write: Iterable[str | os.PathLike[str]],
    passed: Iterable[str],
) -> Host:
    """Describe where an evaluator is to run.

    Unless the user has named a `python`, that is the environment nearest to the file `near`. A script gives no such
    file, and its evaluator runs in the script's own interpreter, with the same import path.
    """
    if near is None and not python:
        executable, import_path = sys.executable, sys.path
    else:
        executable = interpreter(python, near or Path())
        import_path = [folder for folder in os.environ.get("PYTHONPATH", "").split(os.pathsep) if folder]
    return Host(
        python=executable,
        folder=os.getcwd(),
        sys_path=tuple(os.path.abspath(folder) for folder in import_path),
        sandbox=sandbox,
        allow_write=writable_paths(allow_write),
        passed=tuple(passed),
    )


def writable_paths(paths: Iterable[str | os.PathLike[str]]) -> tuple[str, ...]:
    """Return the absolute form of the paths that the sandbox is to leave writable. They must exist."""
    absolute_paths = [Path(path).expanduser().absolute() for path in paths]
    for path in absolute_paths:
        if not path.exists():
            raise NotFound(f"There is no {path} to allow writing to. Create it first.")
    return tuple(str(path) for path in absolute_paths)


def all_variables() -> dict[str, str]:
    """Return every environment variable that can be sent, secrets included."""
    return {name: value for name, value in os.environ.items() if not _SURROGATE.search(name + value)}


def variables(
    passed: Sequence[str], models: Iterable[ModelSpec], agent_environment: Mapping[str, str]
) -> dict[str, str]:
    """Return the environment variables for an evaluator.

    Secrets are withheld unless the user has `passed` them by name. So is any variable that holds one of the models'
    keys, whatever it is called.
    """
    for name in passed:
        if name not in os.environ:
            raise InvalidParams(f"{name.partition('=')[0]} cannot be passed on. Set it, and give its name alone.")
    key_variables = [model.key_variable for model in models if model.key_variable]
    keys = {name: agent_environment.get(name, "") for name in key_variables}

    available = all_variables()
    holding_keys = {name for name, value in available.items() if secrets.without_keys(value, keys) != value}
    withheld = {*secrets.among(os.environ), *holding_keys} - set(passed)
    return {name: value for name, value in available.items() if name not in withheld}
