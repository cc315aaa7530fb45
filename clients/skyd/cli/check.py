"""`skyd check`: works out whether it was given a change, a function or a problem, and passes that on."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

from skyd._requests.function import TARGET_PATTERN
from skyd.cli import changes, functions, options, programs, terminal
from skyd_protocol.errors import InvalidParams, SkydError


def check(
    names: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[PATH]... | FILE::NAME | [SEED] PROBLEM",
            help="With --base, the only paths whose changes are judged. Otherwise a function, or a problem.",
        ),
    ] = None,
    base: Annotated[
        str | None, typer.Option(metavar="REF", help="Judge the working tree against this git ref.")
    ] = None,
    form: Annotated[
        changes.Format | None, typer.Option("--format", help="With --base: for a terminal, a comment or a workflow.")
    ] = None,
    exit_zero: Annotated[
        bool, typer.Option("--exit-zero", help="With --base: only report, and exit with 0 whatever happens.")
    ] = False,
    against: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="A file that holds the new version of NAME, or of its whole file."),
    ] = None,
    command: options.Workload = None,
    timeout: options.Timeout = None,
    call: options.Calls = None,
    tests: options.Tests = None,
    tolerance: options.Tolerance = None,
    setup: options.Setup = None,
    assume: options.Assume = None,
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
    """Judge the changes since a git ref, or a rewrite of a function. Or score a problem's seed or baseline."""
    flags: dict[str, object] = {"seed": seed, "python": python, "sandbox": sandbox}
    given = options.workload(command, timeout)
    has_function_flags = against or given or call or tests or setup or assume or allow_connect or tolerance is not None
    has_problem_flags = config or allow_write
    code_flags = {"tests": tests, "tolerance": tolerance, "env": env, "setup": setup, "allow_connect": allow_connect}
    code_flags["assume"] = assume

    if base is not None:
        if against or has_problem_flags or (form and as_json):
            raise InvalidParams("--base takes no --against, -c or --allow-write, and only one of --format and --json.")
        form = None if as_json else form or changes.Format.TEXT
        with _exiting_with_zero() if exit_zero else contextlib.nullcontext():
            if not changes.judge_change(
                base, names or [], calls=call, given=given, flags=flags | code_flags, form=form
            ):
                raise typer.Exit(1)
        return

    if not names or form or exit_zero:
        raise InvalidParams(
            "Write --base REF to judge a change, FILE::NAME --against FILE for a rewrite, or a problem."
        )
    if not has_function_flags and not TARGET_PATTERN.fullmatch(names[0]):
        request = programs.start_request(names, config, flags=flags, allow_write=allow_write, env=env)
        programs.score_starting_point(request, as_json=as_json)
        return

    if not against or len(names) != 1 or has_problem_flags:
        raise InvalidParams("To judge a function, write FILE::NAME --against FILE, without -c or --allow-write.")
    functions.judge_rewrite(names[0], against, calls=call, given=given, flags=flags | code_flags, as_json=as_json)


@contextlib.contextmanager
def _exiting_with_zero() -> Iterator[None]:
    try:
        yield
    except SkydError as error:
        terminal.print_err(f"skyd: {error}")
    except typer.Exit:
        pass
