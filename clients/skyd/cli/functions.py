"""The commands that work on a function: `skyd evolve`, and `skyd check` when it is given one."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, TypeVar

import typer
from msgspec.structs import replace

from skyd._files import SourceFile
from skyd._requests import function, settings, workload
from skyd._requests.settings import Settings
from skyd._text import wording
from skyd.cli import consent, follow, options, reports, terminal
from skyd.client import Client
from skyd_protocol import methods
from skyd_protocol.errors import InvalidParams
from skyd_protocol.specs import FunctionSpec, Isolation, Workload, WorkloadSpec
from skyd_protocol.verdicts import Verdict

T = TypeVar("T")
Spec = TypeVar("Spec", bound=FunctionSpec | WorkloadSpec)


def evolve(
    target: Annotated[
        str | None,
        typer.Argument(
            metavar="[FILE::NAME]",
            help="FILE::NAME, FILE::Class.method or FILE:LINE. Without one, the hot spots of the --workload.",
        ),
    ] = None,
    command: options.Workload = None,
    timeout: options.Timeout = None,
    call: options.Calls = None,
    tests: options.Tests = None,
    tolerance: options.Tolerance = None,
    env: options.FunctionEnv = None,
    setup: options.Setup = None,
    assume: options.Assume = None,
    also: Annotated[
        list[str] | None,
        typer.Option(metavar="FILE::NAME", help="Let a rewrite change this public definition too. May be repeated."),
    ] = None,
    allow_connect: options.AllowConnect = None,
    accept: Annotated[
        bool, typer.Option("--accept", help="Write the best candidate into the file without asking.")
    ] = False,
    model: options.Model = None,
    api_base: options.ApiBase = None,
    reasoning_effort: options.ReasoningEffort = None,
    param: options.Param = None,
    search: options.Search = None,
    agentic: options.Agentic = None,
    bandit: options.Bandit = None,
    agent: options.Agent = None,
    agent_command: options.AgentCommand = None,
    agent_timeout: options.AgentTimeout = None,
    agent_write: options.AgentWrite = None,
    evaluations: options.Evaluations = None,
    time: options.Time = None,
    tokens: options.Tokens = None,
    cost: options.Cost = None,
    price: options.Price = None,
    parallel: options.Parallel = None,
    seed: options.Seed = None,
    python: options.Python = None,
    sandbox: options.Sandbox = None,
    cluster: options.Cluster = None,
    detach: options.Detach = False,
    as_json: options.Json = False,
) -> None:
    """Search for a faster version of a function, or of a whole command.

    Without --evaluations or --time, a function's search ends after 20 evaluations, 10 minutes, or 6 tries without a
    gain. A command's ends after 30 evaluations, an hour, or once no function is worth another try.
    """
    flags = options.setting_flags(locals())
    if accept and detach:
        raise InvalidParams("--accept waits for the result and --detach does not. Give one of them.")
    given = options.workload(command, timeout)
    problem: FunctionSpec | WorkloadSpec
    if target:
        problem, effective_settings = _read_problem(target, call, flags)
        problem = replace(problem, also=tuple(map(_full_target, also or ())), workload=given)
        request = function.request(problem, settings.from_flags(flags), effective_settings)
    elif given and not (call or also):
        effective_settings = settings.load(workload.file_in_project(given), flags)
        problem = workload.problem(given, effective_settings, Path.cwd() if tests else None)
        request = workload.request(problem, settings.from_flags(flags), effective_settings)
    else:
        raise InvalidParams("Name a function, as in slow.py::dedupe. Or give only a command: --workload 'python x.py'.")
    with Client() as client:
        client.on_notice(lambda text: terminal.print_err(f"  {text}", fg="yellow"))
        summary = _send_with_consent(
            problem,
            activity="Finding inputs" if target else "Profiling",
            send=lambda spec: client.call(methods.START, replace(request, problem=spec)),
        )
        summary = follow.run_in_daemon(client, summary, offline_note="offline rules write the candidates")
        follow.follow_to_result(client, summary, detach=detach, as_json=as_json, accept_best=accept)


def judge_rewrite(
    target: str,
    rewrite_file: Path,
    *,
    calls: list[str] | None,
    given: Workload | None,
    flags: dict[str, object],
    as_json: bool,
) -> None:
    """Print the judgement on a rewrite of a function. Exit with 1 unless it is right, and no slower."""
    problem, effective_settings = _read_problem(target, calls, flags)
    problem = replace(problem, workload=given)
    rewrite = SourceFile.read(rewrite_file).text
    seed = effective_settings.seed or 0
    variables = function.variables(effective_settings)
    with Client() as client:
        judgement = _send_with_consent(
            problem, activity="Judging", send=lambda spec: client.check(spec, rewrite, seed, variables)
        )
    if as_json:
        terminal.print_json(judgement)
    else:
        reports.print_judgement(str(rewrite_file), judgement, *wording.too_quick([judgement]))
        reports.print_reproducer(judgement.reproducer)
    if judgement.verdict not in (Verdict.FASTER, Verdict.SAME):
        raise typer.Exit(1)


def _read_problem(target: str, calls: list[str] | None, flags: dict[str, object]) -> tuple[FunctionSpec, Settings]:
    """Describe the function that `target` names, and load the settings that apply to its file."""
    file, name_or_line = function.parse_target(target)
    text = SourceFile.read(Path(file)).text
    path = function.real_path(Path(file))
    effective_settings = settings.load(path, flags)
    # Tests that are named on the command line are relative to the current folder, not to the project's root.
    tests_folder = Path.cwd() if flags["tests"] else None
    problem = function.problem(path, text, name_or_line, calls or (), effective_settings, tests_folder)
    return problem, effective_settings


def _full_target(target: str) -> str:
    match = function.TARGET_PATTERN.fullmatch(target)
    if not (match and match["name"]):
        raise InvalidParams(f"--also takes FILE::NAME, such as text.py::normalise, and not {target!r}.")
    return f"{function.real_path(Path(match['file']).absolute())}::{match['name'].replace('::', '.')}"


def _send_with_consent(problem: Spec, *, activity: str, send: Callable[[Spec], T]) -> T:
    """Send a request about the problem. If there is no sandbox, ask the user whether to go without one."""

    def send_request(skip_sandbox: bool) -> T:
        spec = replace(problem, sandbox=Isolation.OFF) if skip_sandbox else problem
        with follow.preparing(activity):
            return send(spec)

    return consent.run_or_ask_to_skip_sandbox(send_request, "Call the function with made-up inputs anyway?")
