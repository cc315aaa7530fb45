"""`skyd check`: works out whether it was given a function or a problem, and passes that on."""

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
    setup: options.Setup = None,
    allow_connect: options.AllowConnect = None,
    config: options.ConfigFile = None,
    seed: options.Seed = None,
    python: options.Python = None,
    sandbox: options.Sandbox = None,
    allow_write: options.AllowWrite = None,
    env: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME[=VALUE]",
            help="Give a function this variable, or an evaluator this secret one by its name. May be repeated.",
        ),
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Judge a rewrite of a function against the original, or score a problem's seed or baseline."""
    flags: dict[str, object] = {"seed": seed, "python": python, "sandbox": sandbox}
    has_function_flags = against or call or tests or setup or allow_connect or tolerance is not None
    has_problem_flags = config or allow_write

    if not has_function_flags and not functions.TARGET_PATTERN.fullmatch(names[0]):
        request = programs.start_request(names, config, flags=flags, allow_write=allow_write, env=env)
        programs.score_starting_point(request, as_json=as_json)
        return

    if not against or len(names) != 1 or has_problem_flags:
        raise InvalidParams("To judge a function, write FILE::NAME --against FILE, without -c or --allow-write.")
    flags |= {"tests": tests, "tolerance": tolerance, "env": env, "setup": setup, "allow_connect": allow_connect}
    functions.judge_rewrite(names[0], against, calls=call, flags=flags, as_json=as_json)
