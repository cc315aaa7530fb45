"""The commands that lenses and code actions name."""

import asyncio
import contextlib
from collections.abc import Callable, Coroutine
from typing import Any

from msgspec.structs import replace

from skyd._requests import agents
from skyd._requests import models as _models
from skyd._requests import settings as _settings
from skyd.config import LLMConfig
from skyd.lsp import accept, evolve, text
from skyd.lsp.editor import Progress
from skyd.lsp.targets import Target
from skyd.lsp.workspace import Workspace
from skyd_protocol.errors import NotFound, ProviderError, Uncontained
from skyd_protocol.records import Summary
from skyd_protocol.specs import ModelSpec
from skyd_protocol.states import State

Command = Callable[[Workspace, Target], Coroutine[Any, Any, None]]


async def preview(workspace: Workspace, target: Target) -> None:
    found, rewrite = target.found, target.rewrite
    await workspace.editor.show(f"{found.summary.problem.name}.{rewrite.id}.diff", text.report(found, rewrite))


async def show_next(workspace: Workspace, target: Target) -> None:
    """Or the one that is named."""
    found, rewrite = target.found, target.rewrite
    if not target.given.candidate_id:
        rewrite = found.ranked[(found.ranked.index(rewrite) + 1) % len(found.ranked)]
    target.buffer.chosen[found.summary.ref] = rewrite.id
    workspace.redraw(target.buffer.uri)


async def stop(workspace: Workspace, target: Target) -> None:
    if task := _preparing(target):
        task.cancel()
        return
    try:
        refs = [target.found.summary.ref]
    except NotFound:
        if not (refs := [each.summary.ref for each in target.buffer.unseen()]):
            raise
    for ref in refs:
        await workspace.daemon.asking.stop(ref)


async def dismiss(workspace: Workspace, target: Target) -> None:
    """A search that nobody can see must not go on spending."""
    ref = target.found.summary.ref
    await workspace.daemon.asking.stop(ref)
    await workspace.daemon.asking.dismiss(ref)


async def resume(workspace: Workspace, target: Target) -> None:
    summary, client = target.found.summary, workspace.daemon.asking

    async def reopen() -> None:
        with contextlib.closing(Progress(workspace.editor, f"Evolving {summary.problem.name}", "reopening")):
            models = await _current_models(workspace, target, summary)
            environment = agents.environment(replace(summary.spec, models=models))
            changed = () if models == summary.spec.models else models
            for each in changed:
                workspace.editor.say(f"It goes on with {each.name}, at {each.api_base or 'its provider'}.")
            try:
                await client.resume(summary.ref, environment=environment, models=changed)
            except Uncontained as error:
                if not (_settings.is_sandbox_off() or await evolve.agrees_to_no_sandbox(workspace, error)):
                    return
                await client.resume(summary.ref, environment=environment, models=changed, uncontained=True)
            await client.finish(summary.ref, wait=False)

    workspace.editor.say(f"Resuming the search on {summary.problem.name}…")
    workspace.spawn(reopen())


async def _current_models(workspace: Workspace, target: Target, summary: Summary) -> tuple[ModelSpec, ...]:
    """By the settings as they are now. A search from elsewhere keeps its model, which may have been chosen to keep its
    code private, and takes only a new address for one that has failed."""
    models, path = summary.spec.models, target.buffer.path
    if not (models and path and summary.state.settled):
        return models
    flags = await workspace.editor.settings(target.buffer.uri)
    settings = _settings.load(path, flags)
    if evolve.TAG in summary.spec.tags and settings.model:
        return _models.chosen(_settings.from_flags(flags), LLMConfig(), settings)[0]
    is_same_model = settings.model == ",".join(each.name for each in models)
    if is_same_model and summary.cause == ProviderError.code:
        return _models.changed(models, _settings.Settings(api_base=settings.api_base))
    return models


async def status(workspace: Workspace, target: Target) -> None:
    if _preparing(target):
        workspace.editor.say("skyd is finding inputs, and learning what the original does on them.")
        return
    found = target.found
    stale = any(each.stale for each in target.buffer.marks() if each.ref == found.summary.ref)
    if found.summary.state is State.PARKED:
        workspace.tell_result(found, target.buffer.uri)
    else:
        workspace.editor.say(text.account(found, stale))


def _preparing(target: Target) -> asyncio.Task[object] | None:
    """The start that is under way on the function at the cursor; or the only one, if nothing else can be meant."""
    tasks = target.buffer.preparing()
    if function := target.function:
        return tasks.get(function)
    is_only = len(tasks) == 1 and not target.given.ref and not target.buffer.marks()
    return next(iter(tasks.values())) if is_only else None


COMMANDS: dict[str, Command] = {
    "skyd.evolve": evolve.evolve,
    "skyd.accept": accept.accept,
    "skyd.preview": preview,
    "skyd.next": show_next,
    "skyd.stop": stop,
    "skyd.dismiss": dismiss,
    "skyd.resume": resume,
    "skyd.status": status,
}
