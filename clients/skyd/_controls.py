"""Accepts a candidate and resumes a search, for the commands and the viewer's keys.

The daemon cannot do either alone: accepting needs this process's files, and resuming needs its keys.
"""

from pathlib import Path

from msgspec.structs import replace

from skyd import _saving
from skyd._files import SourceFile
from skyd._requests import agents, evaluator_env, settings
from skyd._text import wording
from skyd.client import Client
from skyd_protocol.errors import Refused, Uncontained
from skyd_protocol.records import Edit, Summary
from skyd_protocol.specs import Budget, ModelSpec


def accept(client: Client, summary: Summary, candidate: str | None) -> Edit:
    """Write a candidate, or else the selected one, into the user's files."""
    if not wording.is_function(summary.problem):
        raise Refused(f"{summary.ref} is not about a function in a file. Its result is in {summary.folder}/best.")
    file = SourceFile.read(Path(summary.problem.path))
    edit = client.accept_edit(summary.ref, candidate, text=file.text)
    _saving.save_all(edit.files)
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
    """Resume a search with `more` budget. It then waits for a step.

    It keeps its own sandbox if it can. Only if it cannot does `sandbox = "off"` in the user's config file apply.
    """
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
