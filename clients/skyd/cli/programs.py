"""The commands on a program under an evaluator: run, and check."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, TypeVar

import typer
from msgspec.structs import replace

from skyd._requests import program
from skyd._requests.settings import Settings
from skyd._text import wording
from skyd.cli import consent, follow, options, reports, terminal
from skyd.client import Client
from skyd.config import Config
from skyd.problem import Problem
from skyd_protocol import methods
from skyd_protocol.errors import InvalidParams
from skyd_protocol.specs import AnyProgramSpec, FunctionSpec, Isolation

T = TypeVar("T")

_PROBLEM_HELP = (
    "PROBLEM is an evaluator's file, a problem folder, or a bundled problem's name. SEED is a program's file."
)


def run(
    names: Annotated[list[str], typer.Argument(metavar="[SEED] PROBLEM", help=_PROBLEM_HELP)],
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
    flags = {name: value for name, value in locals().items() if name in Settings.__struct_fields__}
    more = {"iterations": iterations, "output_dir": output, "allow_write": allow_write or (), "env": env or ()}
    request = request_for(names, config, flags=flags, **more)
    with Client() as client:
        summary = _contained(
            request, "Scoring the baseline", lambda spec: client.call(methods.START, replace(request, problem=spec))
        )
        summary = follow.set_going(client, summary, "the offline agent varies the program's numbers")
        follow.see_through(client, summary, detach=detach, as_json=as_json)


def check(request: methods.StartParams, as_json: bool) -> None:
    with Client() as client:
        found = _contained(
            request, "Scoring", lambda spec: client.score(replace(spec, features=request.features), request.variables)
        )
    for note in found.notes:
        terminal.tell(note, fg="yellow")
    if as_json:
        terminal.emit(found)
    else:
        terminal.say("failed" if found.score is None else f"{found.metric} {wording.score(found.score)}", bold=True)
        others = wording.other_metrics(found.metrics, found.metric)
        reports.say_rows(("Metrics", others), ("Artifacts", wording.values(found.artifacts)))
        if found.error:
            terminal.say(found.error)
    if found.score is None:
        raise typer.Exit(1)


def request_for(names: list[str], config: Path | None, **more: Any) -> methods.StartParams:
    """A config is read only when it is named, since it may say where keys are sent."""
    if len(names) > 2:
        raise InvalidParams(f"Give a seed and a problem at most, not {len(names)} names.")
    seed = program.Seed.read(Path(names[0])) if len(names) == 2 else None
    read = Config.from_yaml(config) if config else Config()
    return program.plan(program.ProgramOptions(Problem(names[-1]), seed, read, command=True, **more)).request


def _contained(start: methods.StartParams, doing: str, request: Callable[[AnyProgramSpec], T]) -> T:
    problem = start.problem
    assert not isinstance(problem, FunctionSpec)

    def attempt(uncontained: bool) -> T:
        host = replace(problem.host, sandbox=Isolation.OFF) if uncontained else problem.host
        with follow.preparing(doing):
            return request(replace(problem, host=host))

    return consent.contained_or_agreed(attempt, "Run the evaluator, and each program that it is given, anyway?")
