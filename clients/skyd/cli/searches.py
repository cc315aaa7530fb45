"""The commands on searches that exist: attach, list, status, show, stop and resume."""

from typing import Annotated

import msgspec
import typer

from skyd import _settings
from skyd._connection import Connection
from skyd.cli import functions, options, reports, terminal, wording
from skyd_protocol import methods
from skyd_protocol.methods import RefParams
from skyd_protocol.specs import Budget
from skyd_protocol.verdicts import Verdict

_NEWEST_SHOWN = 30


def attach(ref: options.LatestRef = None, as_json: options.Json = False) -> None:
    """Replay a search and follow it until it settles. With --json, print one event a line."""
    with Connection.open() as connection:
        if as_json:
            for event in reports.until_settled(connection, ref):
                terminal.emit(event)
            return
        summary = connection.call(methods.OPEN_SEARCH, RefParams(ref=ref))
        terminal.tell(f"Evolving {summary.problem.name}: {summary.ref}", bold=True)
        functions.see_through(connection, summary, detach=False, as_json=False)


def list_searches(
    limit: Annotated[int, typer.Option(min=1, max=1000, metavar="N", help="Show this many.")] = 20,
    as_json: options.Json = False,
) -> None:
    """List searches, the most recently active first."""
    with Connection.open() as connection:
        found = connection.call(methods.LIST_SEARCHES, methods.ListParams(limit=limit))
    if as_json:
        terminal.emit({"searches": found})
    elif not found:
        terminal.say("There are no searches yet. Start one with `skyd evolve FILE::NAME`.")
    else:
        rows = [
            (each.ref, each.state, str(each.spend.evaluations), wording.best(each), reports.shown_path(each))
            for each in found
        ]
        terminal.say_table([("REF", "STATE", "EVALUATIONS", "BEST", "FILE"), *rows])


def status(ref: options.LatestRef = None, as_json: options.Json = False) -> None:
    """Show a search's state, what it has spent, and its candidates."""
    with Connection.open() as connection:
        summary = connection.call(methods.OPEN_SEARCH, RefParams(ref=ref))
        if as_json:
            terminal.emit(summary)
            return
        skipped = max(0, summary.candidates - _NEWEST_SHOWN)
        candidates = connection.call(methods.CANDIDATES, methods.CandidatesParams(ref=summary.ref, offset=skipped))
    terminal.say(summary.ref, bold=True)
    facts = [
        ("  Function", f"{reports.shown_path(summary)}::{summary.problem.name}"),
        ("  State", f"{summary.state}: {summary.reason}"),
        ("  Agent", ", ".join(each.name for each in summary.spec.models) or "the offline rules"),
        ("  Sandbox", summary.problem.sandbox),
        ("  Spent", wording.spent(summary.spend)),
        ("  Best", wording.best(summary)),
    ]
    terminal.say_table(facts, header=False)
    terminal.say(f"\nThe newest {len(candidates)} of {summary.candidates:,} candidates:" if skipped else "")
    rows = [
        (
            each.candidate_id,
            f"{each.operator} {each.parent_id or ''}",
            wording.result(each),
            (each.error or each.summary)[:100],
        )
        for each in candidates
    ]
    terminal.say_table([("ID", "FROM", "RESULT", "DETAIL"), *rows])


def show(
    ref: options.Ref,
    candidate: options.CandidateId = None,
    prompt: Annotated[bool, typer.Option("--prompt", help="Also show the prompt and the model's reply.")] = False,
    as_json: options.Json = False,
) -> None:
    """Show a candidate's diff, and the evidence for its verdict."""
    with Connection.open() as connection:
        summary = connection.call(methods.OPEN_SEARCH, RefParams(ref=ref))
        found = connection.call(methods.SOURCE, methods.SourceParams(ref=summary.ref, candidate_id=candidate))
        if as_json:
            terminal.emit(found)
            return
        for heading, text in (("Prompt", found.prompt), ("Reply", found.reply)) if prompt else ():
            terminal.say(heading, bold=True)
            terminal.say(f"{text or '(none: no model wrote this candidate)'}\n")
        if candidate:
            reports.say_candidate(found)
        else:
            reports.say_result(connection, summary)
    if found.candidate.judgement and found.candidate.judgement.verdict is Verdict.FASTER:
        reports.say_how_to_accept(summary, found.candidate.candidate_id)


def stop(ref: options.Ref, as_json: options.Json = False) -> None:
    """Stop a search, keeping what it has found."""
    with Connection.open() as connection:
        summary = connection.call(methods.STOP, RefParams(ref=ref))
    if as_json:
        terminal.emit(summary)
    else:
        terminal.say(f"{summary.ref} is {summary.state}: {summary.reason.rstrip('.')}. Best: {wording.best(summary)}.")


def resume(
    ref: options.Ref,
    evaluations: options.Evaluations = None,
    time: options.Time = None,
    tokens: options.Tokens = None,
    cost: options.Cost = None,
    detach: options.Detach = False,
    as_json: options.Json = False,
) -> None:
    """Carry on with a search. Each limit that is given adds to its budget."""
    flags = _settings.from_flags({"evaluations": evaluations, "time": time, "tokens": tokens, "cost": cost})
    more = msgspec.convert(flags, _settings.Settings)
    request = methods.ResumeParams(
        ref=ref,
        add=Budget(more.evaluations, more.time, more.tokens, more.cost),
        environment=_settings.provider_environment(),
    )
    with Connection.open() as connection:
        with terminal.activity("Reopening the search"):
            resumed = connection.call(methods.RESUME, request)
        summary = connection.call(methods.FINISH, methods.FinishParams(ref=resumed.ref, wait=False))
        functions.see_through(connection, summary, detach=detach, as_json=as_json, after=resumed.seq)
