"""Accepts a candidate, and resumes, rescores or submits to a search, for every client that is a user's own process.

The daemon cannot do these alone: accepting needs this process's files, and resuming needs its keys.
"""

from pathlib import Path

from msgspec.structs import replace

from skyd import _saving
from skyd._files import SourceFile
from skyd._requests import agents, evaluator_env, function_env, settings
from skyd._text import wording
from skyd.client import Client
from skyd_protocol.errors import InvalidParams, Refused, Uncontained
from skyd_protocol.records import Action, Edit, Operator, Outcome, Summary
from skyd_protocol.specs import Budget, ModelSpec


def function_variables(client: Client, summary: Summary, env: list[str] | None = None) -> dict[str, str]:
    """Return what this process has of the variables of a search on a function. `env` has the entries of that flag."""
    if not wording.seeks_speed(summary.problem):
        return {}
    given = settings.from_flags({"env": env}).env or ()
    return function_env.values_again(client.definition(summary.ref), given)


def accept(client: Client, summary: Summary, candidate: str | None, env: list[str] | None = None) -> Edit:
    """Write a candidate, or else the selected one, into the user's files."""
    if not wording.seeks_speed(summary.problem):
        raise Refused(f"{summary.ref} is not about a function in a file. Its result is in {summary.folder}/best.")
    text = SourceFile.read(Path(summary.problem.path)).text if wording.is_function(summary.problem) else ""
    edit = client.accept_edit(summary.ref, candidate, text=text, variables=function_variables(client, summary, env))
    _saving.save_all(edit.files)
    client.dismiss(summary.ref, accepted=edit.candidate_id)
    return edit


def submit(client: Client, summary: Summary, source: str) -> Outcome:
    """Have a source judged as a candidate. A search that has ended is reopened for that alone, so no agent is asked."""
    action = Action(Operator.INJECT, source=source)
    if not summary.state.settled:
        return client.run(summary.ref, action=action)
    resume(client, summary, Budget(evaluations=1), tied=True)
    outcome = client.run(summary.ref, action=action)
    client.close_search(summary.ref)
    return outcome


def rescore(client: Client, summary: Summary) -> Summary:
    """Open the search that scores another's candidates again. It then waits for a step."""
    environment = agents.environment(summary.spec)
    variables = evaluator_env.variables(summary.problem.passed, summary.spec.models, environment)
    return client.rescore(summary.ref, environment=environment, variables=variables)


def resume(
    client: Client,
    summary: Summary,
    more: Budget,
    cluster: str | None = None,
    models: tuple[ModelSpec, ...] = (),
    *,
    uncontained: bool = False,
    tied: bool = False,
    env: list[str] | None = None,
) -> Summary:
    """Resume a search with `more` budget. It then waits for a step.

    It keeps its own sandbox if it can. Only if it cannot does `sandbox = "off"` in the user's config file apply.
    """
    spec = replace(summary.spec, models=models or summary.spec.models)
    environment = agents.environment(spec)
    if wording.seeks_speed(summary.problem):
        variables = function_variables(client, summary, env)
    elif env:
        raise InvalidParams("An evaluator gets its variables from your shell again. Set them there, without --env.")
    else:
        variables = evaluator_env.variables(summary.problem.passed, spec.models, environment)
    try:
        return client.resume(
            summary.ref,
            add=more,
            environment=environment,
            variables=variables,
            tied=tied,
            cluster=cluster,
            uncontained=uncontained,
            models=() if spec == summary.spec else models,
        )
    except Uncontained:
        if uncontained or not settings.is_sandbox_off():
            raise
    return resume(client, summary, more, cluster, models, uncontained=True, tied=tied, env=env)
