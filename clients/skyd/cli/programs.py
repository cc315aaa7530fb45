"""The commands that work on a program under an evaluator: `skyd run`, and `skyd check` when it is given a problem."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, TypeVar

import typer
from msgspec.structs import replace

from skyd._requests import program
from skyd._text import wording
from skyd.cli import comparing, consent, follow, options, reports, terminal
from skyd.client import Client
from skyd.config import Config
from skyd.problem import Problem
from skyd_protocol import methods
from skyd_protocol.errors import InvalidParams
from skyd_protocol.records import Summary
from skyd_protocol.specs import AnyProgramSpec, EvaluatorSpec, FolderSpec, FunctionSpec, Isolation, WorkloadSpec
from skyd_protocol.states import State

T = TypeVar("T")

_PROBLEM_HELP = (
    "PROBLEM is an evaluator's file or folder, or a bundled problem's name. SEED is a program's file or folder."
)


def run(
    names: Annotated[list[str] | None, typer.Argument(metavar="[SEED] PROBLEM", help=_PROBLEM_HELP)] = None,
    edit: Annotated[
        list[str] | None, typer.Option(metavar="GLOB", help="Which files of a folder may change. May be repeated.")
    ] = None,
    origin: Annotated[
        str | None, typer.Option("--from", metavar="REF", help="Start with the candidates of this search.")
    ] = None,
    repeat: Annotated[
        int | None, typer.Option(min=1, max=100, metavar="N", help="Run this many searches, each with the next seed.")
    ] = None,
    config: options.ConfigFile = None,
    iterations: options.Iterations = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="DIR", help="Also write the results into this folder.")
    ] = None,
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
    allow_write: options.AllowWrite = None,
    env: options.Env = None,
    cluster: options.Cluster = None,
    detach: options.Detach = False,
    as_json: options.Json = False,
) -> None:
    """Search for a better program under an evaluator.

    Without --evaluations, --time or a config's max_iterations it ends after 100 iterations.
    """
    flags = options.setting_flags(locals())
    with Client() as client:
        request = start_request(
            names or [_problem_of(client, origin)],
            config,
            flags=flags,
            allow_write=allow_write,
            env=env,
            iterations=iterations,
            output_dir=output,
            edit=edit,
            origin=origin,
        )
        if repeat:
            _run_repeatedly(client, request, repeat, detach=detach, as_json=as_json)
        else:
            follow.follow_to_result(client, _start(client, request), detach=detach, as_json=as_json)


def _problem_of(client: Client, origin: str | None) -> str:
    if origin is None:
        raise InvalidParams("Name a problem, as in `skyd run seed.py evaluator.py`.")
    definition = client.definition(origin)
    if not isinstance(definition, EvaluatorSpec | FolderSpec):
        raise InvalidParams(f"{origin} has no evaluator's file or folder. Name one.")
    return definition.path


def _start(client: Client, request: methods.StartParams) -> Summary:
    summary = _send_with_consent(
        request,
        activity="Scoring the baseline",
        send=lambda spec: client.call(methods.START, replace(request, problem=spec)),
    )
    return follow.run_in_daemon(client, summary, offline_note="the offline agent varies the program's numbers")


def _run_repeatedly(client: Client, request: methods.StartParams, times: int, *, detach: bool, as_json: bool) -> None:
    """They run in turn, so that none slows another's evaluations. With `detach` they all run at once."""
    summaries = []
    for seed in range(request.seed, request.seed + times):
        output_dir = request.output_dir and f"{request.output_dir}/seed-{seed}"
        summary = _start(client, replace(request, seed=seed, learning=False, output_dir=output_dir))
        summaries.append(summary if detach else follow.until_settled(client, summary))
        if summaries[-1].state in (State.PARKED, State.FAILED, State.STOPPED):
            terminal.print_err(wording.standing(summaries[-1]))
            break
    if as_json:
        terminal.print_json({"searches": summaries})
    elif detach:
        terminal.print_out("\n".join(summary.ref for summary in summaries))
    else:
        terminal.print_err("")
        comparing.print_comparison(client.compare(tuple(summary.ref for summary in summaries)))
        terminal.print_out(
            f"\nTo compare them with others:  skyd compare {' '.join(map(wording.short_ref, summaries))}"
        )
    if summaries[-1].state in (State.PARKED, State.FAILED):
        raise typer.Exit(1)


def score_starting_point(request: methods.StartParams, *, as_json: bool) -> None:
    """Print the score of a problem's seed or baseline, without starting a search. Exit with 1 if it gets none."""
    with Client() as client:
        result = _send_with_consent(
            request,
            activity="Scoring",
            send=lambda spec: client.score(replace(spec, features=request.features), request.variables),
        )
    for note in result.notes:
        terminal.print_err(note, fg="yellow")
    if as_json:
        terminal.print_json(result)
    else:
        headline = "failed" if result.score is None else f"{result.metric} {wording.score(result.score)}"
        terminal.print_out(headline, bold=True)
        reports.print_rows(
            ("Metrics", wording.other_metrics(result.metrics, result.metric)),
            ("Artifacts", wording.values(result.artifacts)),
        )
        if result.error:
            terminal.print_out(result.error)
    if result.score is None:
        raise typer.Exit(1)


def start_request(
    names: list[str],
    config_file: Path | None,
    *,
    flags: dict[str, Any],
    allow_write: list[Path] | None,
    env: list[str] | None,
    iterations: int | None = None,
    output_dir: Path | None = None,
    edit: list[str] | None = None,
    origin: str | None = None,
) -> methods.StartParams:
    """Build the request that starts a search. `names` is a problem, or a seed and then a problem.

    A config is read only when the user names it, since it may say where keys are sent.
    """
    if len(names) > 2:
        raise InvalidParams(f"Give a seed and a problem at most, not {len(names)} names.")
    seed = program.Seed.read(Path(names[0])) if len(names) == 2 else None
    config = Config.from_yaml(config_file) if config_file else Config()
    program_options = program.ProgramOptions(
        problem=Problem(names[-1]),
        seed=seed,
        config=config,
        flags=flags,
        iterations=iterations,
        output_dir=output_dir,
        allow_write=allow_write or (),
        env=env or (),
        command=True,
        edit=edit or (),
        origin=origin,
    )
    return program.prepare(program_options).request


def _send_with_consent(request: methods.StartParams, *, activity: str, send: Callable[[AnyProgramSpec], T]) -> T:
    """Send a request about the problem. If there is no sandbox, ask the user whether to go without one."""
    problem = request.problem
    assert not isinstance(problem, FunctionSpec | WorkloadSpec)

    def send_request(skip_sandbox: bool) -> T:
        host = replace(problem.host, sandbox=Isolation.OFF) if skip_sandbox else problem.host
        with follow.preparing(activity):
            return send(replace(problem, host=host))

    question = "Run the evaluator, and each program that it is given, anyway?"
    return consent.run_or_ask_to_skip_sandbox(send_request, question)
