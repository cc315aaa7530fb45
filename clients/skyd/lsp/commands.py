"""The commands that lenses and code actions run. `evolve`, `accept` and `profile` have files of their own."""

import asyncio
import contextlib
from collections.abc import Callable, Coroutine
from functools import partial
from typing import Any

from msgspec.structs import replace

from skyd._requests import agents, models, settings
from skyd.config import LLMConfig
from skyd.lsp import accept, evolve, profile, text
from skyd.lsp.buffers import Buffer
from skyd.lsp.editor import Progress
from skyd.lsp.targets import Target
from skyd.lsp.workspace import Workspace
from skyd_protocol.errors import NotFound, ProviderError, Uncontained
from skyd_protocol.records import Summary
from skyd_protocol.specs import ModelSpec
from skyd_protocol.states import State

Command = Callable[[Workspace, Target], Coroutine[Any, Any, None]]


async def preview(workspace: Workspace, target: Target) -> None:
    """Open a candidate's diff and evidence as a read-only file."""
    search, candidate = target.search, target.candidate
    file_name = f"{search.function_name}.{candidate.id}.diff"
    await workspace.editor.show_file(file_name, text.preview(search, candidate))


async def show_next(workspace: Workspace, target: Target) -> None:
    """Show the candidate that is named, or else the next one by rank."""
    search, candidate = target.search, target.candidate
    if not target.argument.candidate_id:
        ranked = search.ranked
        candidate = ranked[(ranked.index(candidate) + 1) % len(ranked)]
    target.buffer.browsed_to[search.ref] = candidate.id
    workspace.redraw(target.buffer.uri)


async def stop(workspace: Workspace, target: Target) -> None:
    """Stop a search, or cancel its start. If the target means no search, stop those whose function is gone."""
    start_task = _start_task(target)
    if start_task:
        start_task.cancel()
        return
    try:
        searches = [target.search]
    except NotFound:
        searches = target.buffer.orphaned_searches()
        if not searches:
            raise
    for search in searches:
        await workspace.daemon.client.stop(search.ref)


async def dismiss(workspace: Workspace, target: Target) -> None:
    """Hide a search. It is stopped too, since a search that nobody can see must not go on spending."""
    ref = target.search.ref
    await workspace.daemon.client.stop(ref)
    await workspace.daemon.client.dismiss(ref)


async def resume(workspace: Workspace, target: Target) -> None:
    """Carry on with a search. This returns at once, and the rest shows as progress."""
    summary = target.search.summary
    workspace.editor.show_message(f"Resuming the search on {summary.problem.name}…")
    workspace.spawn(_reopen_and_run(workspace, target.buffer, summary))


async def status(workspace: Workspace, target: Target) -> None:
    """Say how a search stands."""
    if _start_task(target):
        workspace.editor.show_message("skyd is finding inputs, and learning what the original does on them.")
        return
    search = target.search
    if search.summary.state is State.PARKED:
        workspace.show_result(search, target.buffer.uri)
    else:
        stale = any(anchor.stale for anchor in target.buffer.anchors() if anchor.ref == search.ref)
        workspace.editor.show_message(text.describe_search(search, stale))


async def _reopen_and_run(workspace: Workspace, buffer: Buffer, summary: Summary) -> None:
    client, editor = workspace.daemon.client, workspace.editor
    with contextlib.closing(Progress(editor, f"Evolving {summary.problem.name}", "reopening")):
        current_models = await _models_to_resume_with(workspace, buffer, summary)
        environment = agents.environment(replace(summary.spec, models=current_models))
        new_models = () if current_models == summary.spec.models else current_models
        for model in new_models:
            editor.show_message(f"It goes on with {model.name}, at {model.api_base or 'its provider'}.")
        variables = await workspace.variables_of(summary.ref, buffer.uri)
        reopen = partial(client.resume, summary.ref, environment=environment, variables=variables, models=new_models)
        try:
            await reopen()
        except Uncontained as error:
            may_skip_sandbox = settings.is_sandbox_off() or await evolve.ask_to_skip_sandbox(workspace, error)
            if not may_skip_sandbox:
                return
            await reopen(uncontained=True)
        await client.finish(summary.ref, wait=False)


async def _models_to_resume_with(workspace: Workspace, buffer: Buffer, summary: Summary) -> tuple[ModelSpec, ...]:
    """Choose the models with which a search goes on.

    A search that an editor started follows the current settings. Any other search keeps its model, which may have been
    chosen to keep its code private. It takes only a new address for that model, and only if the provider has failed.
    """
    old_models = summary.spec.models
    if not (old_models and buffer.path and summary.state.settled):
        return old_models
    flags = await workspace.editor.read_settings(buffer.uri)
    effective_settings = settings.load(buffer.path, flags)
    if evolve.EDITOR_TAG in summary.spec.tags and effective_settings.model:
        return models.choose(settings.from_flags(flags), LLMConfig(), effective_settings)[0]
    is_same_model = effective_settings.model == ",".join(model.name for model in old_models)
    if is_same_model and summary.cause == ProviderError.code:
        return models.with_settings(old_models, settings.Settings(api_base=effective_settings.api_base))
    return old_models


def _start_task(target: Target) -> asyncio.Task[object] | None:
    """Return the task that is starting a search on the target's function, if there is one.

    With the cursor outside any function, the buffer's only such task is meant, provided that nothing else can be.
    """
    tasks = target.buffer.starting_functions()
    function = target.function
    if function:
        return tasks.get(function)
    if len(tasks) == 1 and not target.argument.ref and not target.buffer.anchors():
        return next(iter(tasks.values()))
    return None


COMMANDS: dict[str, Command] = {
    "skyd.evolve": evolve.evolve,
    "skyd.accept": accept.accept,
    "skyd.preview": preview,
    "skyd.next": show_next,
    "skyd.stop": stop,
    "skyd.dismiss": dismiss,
    "skyd.resume": resume,
    "skyd.status": status,
    "skyd.profile": profile.profile,
    "skyd.evolveProfiled": profile.evolve_all,
    "skyd.stopProfiled": profile.stop,
    "skyd.previewPatch": profile.preview_patch,
    "skyd.acceptPatch": profile.accept_patch,
    "skyd.dismissProfile": profile.dismiss,
}
