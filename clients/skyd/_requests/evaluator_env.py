"""What of this process an evaluator gets: its folder, its import path, and its variables but for the secrets."""

import os
import re
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path

from skyd._requests.settings import Settings, interpreter
from skyd_protocol import secrets
from skyd_protocol.errors import InvalidParams, NotFound
from skyd_protocol.specs import Host, Isolation, ModelSpec

_UNDECODED = re.compile("[\ud800-\udfff]")


def host(
    settings: Settings, near: Path | None, allow_write: Iterable[str | os.PathLike[str]], passed: Iterable[str]
) -> Host:
    """A command's evaluator runs in the environment `near` its file; a script's, in that script's own."""
    ours = near is None and not settings.python
    paths = sys.path if ours else filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep))
    return Host(
        python=sys.executable if ours else interpreter(settings.python, near or Path()),
        folder=os.getcwd(),
        sys_path=tuple(map(os.path.abspath, paths)),
        sandbox=settings.sandbox or Isolation.STANDARD,
        allow_write=tuple(map(str, writable(allow_write))),
        passed=tuple(passed),
    )


def writable(paths: Iterable[str | os.PathLike[str]]) -> list[Path]:
    found = [Path(each).expanduser().absolute() for each in paths]
    if missing := [each for each in found if not each.exists()]:
        raise NotFound(f"There is no {missing[0]} to allow writing to. Create it first.")
    return found


def everything() -> dict[str, str]:
    """All the variables that can travel, secrets included."""
    return {name: each for name, each in os.environ.items() if not _UNDECODED.search(name + each)}


def variables(passed: Iterable[str], models: Iterable[ModelSpec] = (), keys: Mapping[str, str] = {}) -> dict[str, str]:
    """A model's key is withheld under any name."""
    if unset := [name for name in passed if name not in os.environ]:
        raise InvalidParams(f"{unset[0].partition('=')[0]} cannot be passed on. Set it, and give its name alone.")
    named = {each.key_variable: keys.get(each.key_variable, "") for each in models if each.key_variable}
    ours = everything()
    holders = {name for name, each in ours.items() if secrets.without_keys(each, named) != each}
    withheld = {*secrets.among(os.environ), *holders} - set(passed)
    return {name: each for name, each in ours.items() if name not in withheld}
