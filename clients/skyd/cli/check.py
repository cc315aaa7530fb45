"""`skyd check`, which takes a function or a problem."""

from pathlib import Path
from typing import Annotated

import typer

from skyd.cli import functions, options, programs
from skyd_protocol.errors import InvalidParams


def check(
    names: Annotated[
        list[str], typer.Argument(metavar="FILE::NAME | [SEED] PROBLEM", help="A function, or a problem.")
    ],
    against: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A file that holds the new version of NAME.")
    ] = None,
    call: options.Calls = None,
    tests: options.Tests = None,
    tolerance: options.Tolerance = None,
    config: options.ConfigFile = None,
    seed: options.Seed = None,
    python: options.Python = None,
    sandbox: options.Sandbox = None,
    allow_write: options.AllowWrite = None,
    env: options.Env = None,
    as_json: options.Json = False,
) -> None:
    """Judge a rewrite of a function against the original, or score a problem's seed or baseline."""
    flags: dict[str, object] = {"seed": seed, "python": python, "sandbox": sandbox}
    if not (against or call or tests or tolerance is not None or functions.TARGET.fullmatch(names[0])):
        request = programs.request_for(names, config, flags=flags, allow_write=allow_write or (), env=env or ())
        programs.check(request, as_json)
    elif against and len(names) == 1 and not (config or allow_write or env):
        functions.check(names[0], against, call, {**flags, "tests": tests, "tolerance": tolerance}, as_json)
    else:
        raise InvalidParams("To judge a function, write FILE::NAME --against FILE, without -c, --allow-write or --env.")
