"""The commands on a function: evolve, check and accept."""

import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, TypeVar

import msgspec
import typer

from skyd import _settings
from skyd._connection import Connection
from skyd._files import SourceFile
from skyd._settings import Settings
from skyd.cli import options, reports, terminal, wording
from skyd_protocol import methods
from skyd_protocol.errors import InvalidParams, Uncontained
from skyd_protocol.methods import RefParams
from skyd_protocol.records import Edit, Summary
from skyd_protocol.specs import Budget, FunctionSpec, Isolation
from skyd_protocol.verdicts import Verdict

T = TypeVar("T")

_DEFAULT_BUDGET = Budget(evaluations=20, seconds=600, patience=6)
_PARALLEL_WITH_A_MODEL = 3


def evolve(
    target: options.Target,
    call: options.Calls = None,
    accept: Annotated[
        bool, typer.Option("--accept", help="Write the best candidate into the file without asking.")
    ] = False,
    model: options.Model = None,
    api_base: options.ApiBase = None,
    search: options.Search = None,
    evaluations: options.Evaluations = None,
    time: options.Time = None,
    tokens: options.Tokens = None,
    cost: options.Cost = None,
    parallel: options.Parallel = None,
    seed: options.Seed = None,
    python: options.Python = None,
    sandbox: options.Sandbox = None,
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
    models = settings.models()
    if api_base and not models:
        raise InvalidParams("--api-base needs a model to ask for there. Add --model NAME.")
    base = Budget(settings.evaluations, settings.time) if settings.evaluations or settings.time else _DEFAULT_BUDGET
    request = methods.StartParams(
        problem=problem,
        budget=msgspec.structs.replace(base, tokens=settings.tokens, cost_usd=settings.cost),
        models=models,
        search=settings.search or "greedy",
        parallel=settings.parallel or (_PARALLEL_WITH_A_MODEL if models else 1),
        seed=settings.seed,
        environment=_settings.provider_environment() if models else {},
    )
    with Connection.open() as connection:
        summary = _contained(
            problem,
            "Finding inputs",
            lambda spec: connection.call(methods.START, msgspec.structs.replace(request, problem=spec)),
        )
        summary = connection.call(methods.FINISH, methods.FinishParams(ref=summary.ref, wait=False))
        terminal.tell(
            f"Evolving {summary.problem.name}{f' with {settings.model}' if models else ''}: {summary.ref}", bold=True
        )
        if not models:
            terminal.tell(
                "No model is set, so offline rules write the candidates. To use one, pass --model or set SKYD_MODEL."
            )
        see_through(connection, summary, detach=detach, as_json=as_json, accept=accept)


def see_through(
    connection: Connection, summary: Summary, *, detach: bool, as_json: bool, accept: bool = False, after: int = 0
) -> None:
    """Follow a running search to its end, show the result, and offer it."""
    if not detach:
        summary = reports.follow(connection, summary, after)
    best = summary.selected.candidate_id if summary.selected and reports.has_gain(summary) else None
    if as_json:
        if accept and best:
            _write(connection, summary, best)
        terminal.emit(summary)
    elif detach:
        terminal.say(summary.ref)
        terminal.tell(reports.goes_on(summary))
    else:
        terminal.tell("")
        reports.say_result(connection, summary)
        if best and (
            accept
            or (
                terminal.is_interactive()
                and typer.confirm(terminal.inert(f"Write {best} into {reports.shown_path(summary)}?"))
            )
        ):
            _say_written(summary, _write(connection, summary, best))
        elif best:
            reports.say_how_to_accept(summary, best)
    reports.exit_for(summary)


def check(
    target: options.Target,
    against: Annotated[Path, typer.Option(metavar="FILE", help="A file that holds the new version of NAME.")],
    call: options.Calls = None,
    seed: options.Seed = None,
    python: options.Python = None,
    sandbox: options.Sandbox = None,
    as_json: options.Json = False,
) -> None:
    """Judge a rewrite from anywhere against the original."""
    problem, settings = _problem(target, call, {"seed": seed, "python": python, "sandbox": sandbox})
    rewrite = SourceFile.read(against).text
    with Connection.open() as connection:
        judgement = _contained(
            problem,
            "Judging",
            lambda spec: connection.call(methods.CHECK, methods.CheckParams(spec, rewrite, settings.seed)),
        )
    if as_json:
        terminal.emit(judgement)
    else:
        reports.say_judgement(str(against), judgement)
    if judgement.verdict in (Verdict.DIFFERENT, Verdict.FAILED):
        raise typer.Exit(1)


def accept(ref: options.Ref, candidate: options.CandidateId = None, as_json: options.Json = False) -> None:
    """Write a faster candidate into its file."""
    with Connection.open() as connection:
        summary = connection.call(methods.OPEN_SEARCH, RefParams(ref=ref))
        edit = _write(connection, summary, candidate)
    if as_json:
        terminal.emit({"path": summary.problem.path, "candidateId": edit.candidate_id, "judgement": edit.judgement})
    else:
        _say_written(summary, edit)


def _write(connection: Connection, summary: Summary, candidate: str | None) -> Edit:
    file = SourceFile.read(Path(summary.problem.path))
    with terminal.activity("Checking the file"):
        edit = connection.call(
            methods.ACCEPT_EDIT, methods.AcceptParams(ref=summary.ref, candidate_id=candidate, text=file.text)
        )
    file.replace(edit.text)
    return edit


def _say_written(summary: Summary, edit: Edit) -> None:
    if edit.rejudged:
        terminal.say(f"Code that {summary.problem.name} uses had changed, so {edit.candidate_id} was judged again.")
    gain = f"{summary.problem.name} is {wording.verdict(edit.judgement)}"
    terminal.say(f"Wrote {edit.candidate_id} into {reports.shown_path(summary)}: {gain}.")


def _problem(target: str, calls: list[str] | None, flags: dict[str, object]) -> tuple[FunctionSpec, Settings]:
    match = re.fullmatch(r"(?P<file>.+?)(?:::(?P<name>[^/]+)|:(?P<line>[1-9]\d{0,8}))", target)
    if not match:
        raise InvalidParams(f"{target!r} names no function. Write FILE::NAME or FILE:LINE, such as slow.py::dedupe.")
    text = SourceFile.read(Path(match["file"])).text
    path = Path(match["file"]).parent.resolve() / os.path.basename(match["file"])
    settings = _settings.load(path, flags)
    spec = FunctionSpec(
        path=str(path),
        text=text,
        python=_settings.interpreter(settings.python, path),
        name=match["name"] and match["name"].replace("::", "."),
        line=int(match["line"]) if match["line"] else None,
        calls=tuple(calls or ()),
        sandbox=settings.sandbox or Isolation.STRICT,
    )
    return spec, settings


def _contained(problem: FunctionSpec, doing: str, request: Callable[[FunctionSpec], T]) -> T:
    """Make a request that runs the user's code. Where nothing can contain it, only the user can allow that."""
    try:
        with terminal.activity(doing):
            return request(problem)
    except KeyboardInterrupt:
        terminal.tell("\nInterrupted before any search had started.")
        raise typer.Exit(130) from None
    except Uncontained as error:
        if not (
            terminal.is_interactive()
            and typer.confirm(f"{error}\nCall the function with made-up inputs anyway?", err=True)
        ):
            raise
    return _contained(msgspec.structs.replace(problem, sandbox=Isolation.OFF), doing, request)
