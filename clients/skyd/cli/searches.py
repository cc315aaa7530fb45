"""The commands on searches that exist: list, status, show, stop, resume and steer."""

from typing import Annotated, Literal

import typer

from skyd import _controls
from skyd._requests import models as _models
from skyd._requests import settings
from skyd._requests.settings import Settings
from skyd._text import wording
from skyd.cli import accept, consent, follow, options, reports, terminal
from skyd.client import Client
from skyd.reporting import acceptance, facts
from skyd_protocol.records import Summary
from skyd_protocol.specs import Budget
from skyd_protocol.verdicts import Verdict

_NEWEST_SHOWN = 30


def list_searches(
    limit: Annotated[int, typer.Option(min=1, max=1000, metavar="N", help="Show this many.")] = 20,
    as_json: options.Json = False,
) -> None:
    """List searches, the most recently active first."""
    with Client() as client:
        found = client.list_searches(limit=limit)
    if as_json:
        terminal.emit({"searches": found})
    elif not found:
        terminal.say("There are no searches yet. Start one with `skyd evolve` or `skyd run`.")
    else:
        rows = [
            (
                each.ref,
                each.state,
                str(each.spend.evaluations),
                wording.best(each),
                reports.shown_path(each.problem.path),
            )
            for each in found
        ]
        terminal.say_table([("REF", "STATE", "EVALUATIONS", "BEST", "FILE"), *rows])


def status(ref: options.LatestRef = None, as_json: options.Json = False) -> None:
    """Show a search's state, what it has spent, and its candidates."""
    with Client() as client:
        summary = client.open_search(ref)
        if as_json:
            terminal.emit(summary)
            return
        skipped = max(0, summary.candidates - _NEWEST_SHOWN)
        candidates = client.candidates(summary.ref, offset=skipped, holdout=summary.state.settled)
        accepted = acceptance.rows(client, summary)
    terminal.say(summary.ref, bold=True)
    problem = summary.problem
    subject = f"{reports.shown_path(problem.path)}::{problem.name}" if wording.is_function(problem) else problem.name
    reports.say_rows(
        ("Function" if wording.is_function(problem) else "Problem", subject),
        *facts.of_search(summary, *accepted),
        ("Viewers", str(summary.viewers or "")),
    )
    terminal.say(f"\nThe newest {len(candidates)} of {summary.candidates:,} candidates:" if skipped else "")
    rows = [
        (
            each.candidate_id,
            facts.origin(each),
            wording.result(each, summary.problem),
            facts.detail(each)[:100],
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
    with Client() as client:
        summary = client.open_search(ref)
        if not (candidate or summary.selected or as_json):
            reports.say_result(client, summary)
            return
        found = client.source(summary.ref, candidate)
        if as_json:
            terminal.emit(found)
            return
        for heading, text in (("Prompt", found.prompt), ("Reply", found.reply)) if prompt else ():
            terminal.say(heading, bold=True)
            terminal.say(f"{text or '(none: no model wrote this candidate)'}\n")
        if candidate:
            reports.say_candidate(found, summary, ("Artifacts", wording.values(found.artifacts)))
        else:
            reports.say_result(client, summary)
    if found.candidate.judgement and found.candidate.judgement.verdict is Verdict.FASTER and not summary.withdrawn:
        accept.say_how(summary, found.candidate.candidate_id)


def stop(ref: options.Ref, as_json: options.Json = False) -> None:
    """Stop a search, keeping what it has found."""
    with Client() as client:
        summary = client.stop(ref)
    if as_json:
        terminal.emit(summary)
    else:
        terminal.say(wording.standing(summary))


def resume(
    ref: options.Ref,
    evaluations: options.Evaluations = None,
    iterations: options.Iterations = None,
    time: options.Time = None,
    tokens: options.Tokens = None,
    cost: options.Cost = None,
    model: Annotated[str | None, typer.Option("--model", "-m", metavar="M", help="Go on with this model.")] = None,
    api_base: options.ApiBase = None,
    reasoning_effort: options.ReasoningEffort = None,
    param: options.Param = None,
    price: options.Price = None,
    cluster: options.Cluster = None,
    sandbox: Annotated[Literal["off"] | None, typer.Option(help="Go on without a sandbox, this time.")] = None,
    detach: options.Detach = False,
    as_json: options.Json = False,
) -> None:
    """Carry on with a search. Each limit that is given adds to its budget."""
    flags = {name: value for name, value in locals().items() if name in Settings.__struct_fields__}
    more = settings.from_flags(flags)
    added = Budget(more.evaluations, more.time, more.tokens, more.cost, iterations=iterations)
    with Client() as client:
        summary = client.open_search(ref)
        models = _models.changed(summary.spec.models, more)

        def reopen(agreed: bool) -> Summary:
            with terminal.activity("Reopening the search"):
                uncontained = agreed or sandbox == "off"
                return _controls.resume(client, summary, added, more.cluster, models, uncontained=uncontained)

        resumed = consent.contained_or_agreed(reopen, "Go on with the search anyway?")
        summary = client.finish(resumed.ref, wait=False)
        follow.see_through(client, summary, detach=detach, as_json=as_json, after=resumed.seq)


def steer(
    ref: options.Ref,
    text: Annotated[str | None, typer.Argument(metavar="[TEXT]", help='Such as "no numpy".')] = None,
    calls: options.Calls = None,
    as_json: options.Json = False,
) -> None:
    """Add words to every later prompt, or add an input to a function and judge its candidates again."""
    with Client() as client:
        before = client.open_search(ref)
        with terminal.activity("Judging again" if calls else "Steering"):
            summary = client.steer(before.ref, text=text, calls=tuple(calls or ()))
        if as_json:
            terminal.emit(summary)
            return
        if calls:
            follow.retell(client, summary, after=before.seq)
            if summary.accepted and (error := client.source(summary.ref, summary.accepted, diff=False).candidate.error):
                terminal.say(wording.regret(summary.accepted, summary.problem.name, error), fg="red")
    for sentence in wording.steered(before, summary, bool(calls)):
        terminal.say(sentence)
