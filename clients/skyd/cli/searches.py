"""The commands that work on existing searches: list, status, show, stop, resume and steer."""

from typing import Annotated, Literal

import typer

from skyd import _controls
from skyd._requests import models, settings
from skyd._text import wording
from skyd.cli import accept, consent, follow, options, reports, terminal
from skyd.client import Client
from skyd.reporting import acceptance, facts
from skyd_protocol.records import Candidate, Refusal, Source, Summary
from skyd_protocol.specs import Budget
from skyd_protocol.verdicts import Verdict

_CANDIDATES_IN_STATUS = 30
_DETAIL_CHARACTERS = 100


def list_searches(
    limit: Annotated[int, typer.Option(min=1, max=1000, metavar="N", help="Show this many.")] = 20,
    as_json: options.Json = False,
) -> None:
    """List searches, the most recently active first."""
    with Client() as client:
        summaries = client.list_searches(limit=limit)
    if as_json:
        terminal.print_json({"searches": summaries})
        return
    if not summaries:
        terminal.print_out("There are no searches yet. Start one with `skyd evolve` or `skyd run`.")
        return
    rows = [("REF", "STATE", "EVALUATIONS", "BEST", "FILE")]
    for summary in summaries:
        file = reports.display_path(summary.problem.path)
        rows.append((summary.ref, summary.state, str(summary.spend.evaluations), wording.best(summary), file))
    terminal.print_table(rows)


def status(ref: options.LatestRef = None, as_json: options.Json = False) -> None:
    """Show a search's state, what it has spent, and its candidates."""
    with Client() as client:
        summary = client.open_search(ref)
        if as_json:
            terminal.print_json(summary)
            return
        skipped = max(0, summary.candidates - _CANDIDATES_IN_STATUS)
        candidates = client.candidates(summary.ref, offset=skipped, holdout=summary.state.settled)
        acceptance_rows = acceptance.rows(client, summary)

    problem = summary.problem
    if wording.is_function(problem):
        problem_row = ("Function", f"{reports.display_path(problem.path)}::{problem.name}")
    elif wording.is_workload(problem):
        problem_row = ("Workload", f"{problem.name}, in {problem.path}")
    else:
        problem_row = ("Problem", problem.name)
    terminal.print_out(summary.ref, bold=True)
    reports.print_rows(
        problem_row, *facts.search_rows(summary, *acceptance_rows), ("Viewers", str(summary.viewers or ""))
    )
    terminal.print_out()
    if skipped:
        terminal.print_out(f"The newest {len(candidates)} of {summary.candidates:,} candidates:")
    _print_candidate_table(candidates, summary)


def _print_candidate_table(candidates: list[Candidate], summary: Summary) -> None:
    rows = [("ID", "FROM", "RESULT", "DETAIL")]
    for candidate in candidates:
        result = wording.result(candidate, summary.problem)
        detail = facts.detail(candidate)[:_DETAIL_CHARACTERS]
        rows.append((candidate.candidate_id, facts.origin(candidate), result, detail))
    terminal.print_table(rows)


def show(
    ref: options.Ref,
    candidate: options.CandidateId = None,
    prompt: Annotated[bool, typer.Option("--prompt", help="Also show the prompt and the model's reply.")] = False,
    refused: Annotated[
        bool, typer.Option("--refused", help="Show the latest replies that gave no candidate, and why.")
    ] = False,
    as_json: options.Json = False,
) -> None:
    """Show a candidate's diff, and the evidence for its verdict."""
    with Client() as client:
        summary = client.open_search(ref)
        if refused:
            _print_refusals(client.refusals(summary.ref), prompt, as_json)
            return
        has_candidate_to_show = candidate or summary.selected
        if not has_candidate_to_show and not as_json:
            reports.print_result(client, summary)
            return
        texts = client.source(summary.ref, candidate)
        if as_json:
            terminal.print_json(texts)
            return
        if prompt:
            _print_prompt_and_reply(texts)
        if candidate:
            reports.print_candidate(texts, summary, ("Artifacts", wording.values(texts.artifacts)))
        else:
            reports.print_result(client, summary)
    judgement = texts.candidate.judgement
    if judgement and judgement.verdict is Verdict.FASTER and not summary.withdrawn:
        accept.print_accept_command(summary, texts.candidate.candidate_id)


def _print_refusals(refusals: list[Refusal], with_prompts: bool, as_json: bool) -> None:
    if as_json:
        terminal.print_json({"refusals": refusals})
        return
    for refusal in reversed(refusals):
        terminal.print_out(f"Attempt {refusal.attempt}, by {refusal.model}: {refusal.reason}", bold=True)
        if with_prompts:
            terminal.print_out(f"{refusal.prompt}\n\nThe reply:")
        terminal.print_out(f"{refusal.reply}\n")
    if not refusals:
        terminal.print_out("No reply has been refused.")


def _print_prompt_and_reply(texts: Source) -> None:
    for heading, text in (("Prompt", texts.prompt), ("Reply", texts.reply)):
        terminal.print_out(heading, bold=True)
        terminal.print_out(text or "(none: no model wrote this candidate)")
        terminal.print_out()


def stop(ref: options.Ref, as_json: options.Json = False) -> None:
    """Stop a search, keeping what it has found."""
    with Client() as client:
        summary = client.stop(ref)
    if as_json:
        terminal.print_json(summary)
    else:
        terminal.print_out(wording.standing(summary))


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
    env: options.EnvAgain = None,
    sandbox: Annotated[Literal["off"] | None, typer.Option(help="Go on without a sandbox, this time.")] = None,
    detach: options.Detach = False,
    as_json: options.Json = False,
) -> None:
    """Carry on with a search. Each limit that is given adds to its budget."""
    given = settings.from_flags(options.setting_flags(locals()))
    added_budget = Budget(given.evaluations, given.time, given.tokens, given.cost, iterations=iterations)
    with Client() as client:
        summary = client.open_search(ref)
        new_models = models.with_settings(summary.spec.models, given)

        def reopen(skip_sandbox: bool) -> Summary:
            uncontained = skip_sandbox or sandbox == "off"
            with terminal.spinner("Reopening the search"):
                return _controls.resume(
                    client, summary, added_budget, given.cluster, new_models, uncontained=uncontained, env=env
                )

        resumed = consent.run_or_ask_to_skip_sandbox(reopen, "Go on with the search anyway?")
        running = client.finish(resumed.ref, wait=False)
        follow.follow_to_result(client, running, detach=detach, as_json=as_json, after_seq=resumed.seq)


def steer(
    ref: options.Ref,
    text: Annotated[str | None, typer.Argument(metavar="[TEXT]", help='Such as "no numpy".')] = None,
    calls: options.Calls = None,
    env: options.EnvAgain = None,
    as_json: options.Json = False,
) -> None:
    """Add words to every later prompt, or add an input to a function and judge its candidates again."""
    with Client() as client:
        before = client.open_search(ref)
        variables = _controls.function_variables(client, before, env) if calls else {}
        with terminal.spinner("Judging again" if calls else "Steering"):
            summary = client.steer(before.ref, text=text, calls=tuple(calls or ()), variables=variables)
        if as_json:
            terminal.print_json(summary)
            return
        if calls:
            follow.print_events_since(client, summary, after_seq=before.seq)
            _warn_if_accepted_is_wrong(client, summary)
    for sentence in wording.steered(before, summary, bool(calls)):
        terminal.print_out(sentence)


def _warn_if_accepted_is_wrong(client: Client, summary: Summary) -> None:
    """Tell the user if the candidate that they accepted has failed on an added call."""
    if not summary.accepted:
        return
    error = client.source(summary.ref, summary.accepted, diff=False).candidate.error
    if error:
        terminal.print_out(wording.regret(summary.accepted, summary.problem.name, error), fg="red")
