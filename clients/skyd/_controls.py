"""Accepting and resuming, which need this process's files and keys. Commands and the viewer's keys share them."""

import contextlib
from pathlib import Path

from msgspec.structs import replace

from skyd import _saving
from skyd._files import SourceFile
from skyd._requests import agents, evaluator_env, settings
from skyd._text import wording
from skyd.client import Client
from skyd_protocol.errors import MethodNotFound, Refused, Uncontained
from skyd_protocol.records import Edit, Summary
from skyd_protocol.specs import Budget, ModelSpec


def accept(client: Client, summary: Summary, candidate: str | None) -> Edit:
    if not wording.is_function(summary.problem):
        raise Refused(f"{summary.ref} is not about a function in a file. Its result is in {summary.folder}/best.")
    file = SourceFile.read(Path(summary.problem.path))
    edit = client.accept_edit(summary.ref, candidate, text=file.text)
    _saving.save_all(edit.files)
    with contextlib.suppress(MethodNotFound):  # an older daemon that is at work is used as it is
        client.dismiss(summary.ref, accepted=edit.candidate_id)
    return edit


def resume(
    client: Client,
    summary: Summary,
    more: Budget,
    cluster: str | None = None,
    models: tuple[ModelSpec, ...] = (),
    *,
    uncontained: bool = False,
) -> Summary:
    """The search then waits for a step. It keeps its own sandbox if it can, whatever the user's settings now say."""
    spec = replace(summary.spec, models=models or summary.spec.models)
    environment = agents.environment(spec)
    variables = evaluator_env.variables(summary.problem.passed, spec.models, environment)
    try:
        return client.resume(
            summary.ref,
            add=more,
            environment=environment,
            variables={} if wording.is_function(summary.problem) else variables,
            cluster=cluster,
            uncontained=uncontained,
            models=() if spec == summary.spec else models,
        )
    except Uncontained:
        if uncontained or not settings.is_sandbox_off():
            raise
    return resume(client, summary, more, cluster, models, uncontained=True)
