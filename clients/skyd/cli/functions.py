"""The commands on a function: evolve, and check."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, TypeVar

import typer
from msgspec.structs import replace

from skyd._files import SourceFile
from skyd._requests import function as _evolving
from skyd._requests import settings as _settings
from skyd._requests.settings import Settings
from skyd._text import wording
from skyd.cli import consent, follow, options, reports, terminal
from skyd.client import Client
from skyd_protocol import methods
from skyd_protocol.errors import InvalidParams
from skyd_protocol.specs import FunctionSpec, Isolation
from skyd_protocol.verdicts import Verdict

T = TypeVar("T")

TARGET = re.compile(r"(?P<file>.+?)(?:::(?P<name>[^/]+)|:(?P<line>[1-9]\d{0,8}))")


def evolve(
    target: options.Target,
    call: options.Calls = None,
    tests: options.Tests = None,
    tolerance: options.Tolerance = None,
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
    """Search for a faster version of a function.

    Without --evaluations or --time it ends after 20 evaluations, 10 minutes, or 6 tries without a gain.
    """
    flags = {name: value for name, value in locals().items() if name in Settings.__struct_fields__}
    if accept and detach:
        raise InvalidParams("--accept waits for the result and --detach does not. Give one of them.")
    problem, settings = _problem(target, call, flags)
    request = _evolving.request(problem, _settings.from_flags(flags), settings)
    with Client() as client:
        client.on_notice(lambda text: terminal.tell(f"  {text}", fg="yellow"))
        summary = _contained(
            problem, "Finding inputs", lambda spec: client.call(methods.START, replace(request, problem=spec))
        )
        summary = follow.set_going(client, summary, "offline rules write the candidates")
        follow.see_through(client, summary, detach=detach, as_json=as_json, accept=accept)


def check(target: str, against: Path, calls: list[str] | None, flags: dict[str, object], as_json: bool) -> None:
    problem, settings = _problem(target, calls, flags)
    rewrite = SourceFile.read(against).text
    with Client() as client:
        judgement = _contained(problem, "Judging", lambda spec: client.check(spec, rewrite, settings.seed or 0))
    if as_json:
        terminal.emit(judgement)
    else:
        reports.say_judgement(str(against), judgement, *wording.too_quick([judgement]))
    if judgement.verdict not in (Verdict.FASTER, Verdict.SAME):
        raise typer.Exit(1)


def _problem(target: str, calls: list[str] | None, flags: dict[str, object]) -> tuple[FunctionSpec, Settings]:
    match = TARGET.fullmatch(target)
    if not match:
        raise InvalidParams(f"{target!r} names no function. Write FILE::NAME or FILE:LINE, such as slow.py::dedupe.")
    text = SourceFile.read(Path(match["file"])).text
    path = _evolving.real_path(Path(match["file"]))
    settings = _settings.load(path, flags)
    function = int(match["line"]) if match["line"] else match["name"].replace("::", ".")
    return _evolving.problem(
        path, text, function, calls or (), settings, Path.cwd() if flags["tests"] else None
    ), settings


def _contained(problem: FunctionSpec, doing: str, request: Callable[[FunctionSpec], T]) -> T:
    def attempt(uncontained: bool) -> T:
        with follow.preparing(doing):
            return request(replace(problem, sandbox=Isolation.OFF) if uncontained else problem)

    return consent.contained_or_agreed(attempt, "Call the function with made-up inputs anyway?")
