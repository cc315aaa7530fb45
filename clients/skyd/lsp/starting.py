"""`skyd.evolve`: starts a search on the buffer's text. It returns at once, and the rest shows as progress."""

import asyncio
import contextlib
from pathlib import Path

from msgspec.structs import replace

from skyd import _evolving, _settings
from skyd._wording import short_ref
from skyd.lsp import advice
from skyd.lsp.buffers import Buffer
from skyd.lsp.editor import Progress
from skyd.lsp.targets import Target
from skyd.lsp.workspace import Workspace
from skyd_protocol import methods
from skyd_protocol.errors import NotFound, Refused, Uncontained
from skyd_protocol.outline import Original
from skyd_protocol.records import Summary
from skyd_protocol.specs import Isolation

_SHOWING_SECONDS = 5


async def evolve(workspace: Workspace, target: Target) -> None:
    buffer, function = target.buffer, target.function
    if not buffer.path:
        raise Refused("This buffer has no file, so it has no project to run in. Save it once.")
    if not function:
        raise NotFound("The cursor is not in a function. Put it in the one to make faster.")
    earlier = buffer.mark_at(function.header)
    if function in buffer.preparing() or (earlier and earlier.found.running and not earlier.stale):
        raise Refused(f"{function.name} has a search running or paused. Stop that to start another.")
    path, text = buffer.path, buffer.text
    original = Original.within(text.outline, function)
    calls = target.given.calls or (earlier.found.calls + earlier.found.summary.added_calls if earlier else ())

    async def start() -> None:
        progress = Progress(workspace.editor, f"Evolving {function.name}", "finding inputs", task.cancel)
        with contextlib.closing(progress):
            summary = await _open(workspace, buffer.uri, path, (text.content, function.header + 1), calls)
            # From here on there is a search, and it must not be left waiting for a step.
            await asyncio.shield(_set_going(workspace, summary, earlier.ref if earlier else None))
            if earlier and earlier.shown and not earlier.stale:
                ref = short_ref(earlier.found.summary)
                workspace.editor.say(f"The earlier candidates for {function.name} stay in `skyd attach {ref}`.")
            await _until_shown(workspace, buffer, summary.ref)

    def ended(_: object) -> None:
        del buffer.starting[original]
        workspace.redraw(buffer.uri)

    task = buffer.starting[original] = workspace.spawn(start())
    task.add_done_callback(ended)
    workspace.redraw(buffer.uri)


async def agrees_to_no_sandbox(workspace: Workspace, error: Uncontained) -> bool:
    return await workspace.editor.agrees(advice.for_editor(str(error)), "Run without a sandbox")


async def _open(workspace: Workspace, uri: str, path: Path, place: tuple[str, int], calls: tuple[str, ...]) -> Summary:
    flags = await workspace.editor.settings(uri)
    settings = _settings.load(path, flags)
    problem = _evolving.problem(path, *place, calls, settings)
    request = _evolving.request(problem, _settings.from_flags(flags), settings)
    try:
        return await workspace.daemon.asking.call(methods.START, request)
    except Uncontained as error:
        if not await agrees_to_no_sandbox(workspace, error):
            raise asyncio.CancelledError from None
    uncontained = replace(request, problem=replace(problem, sandbox=Isolation.OFF))
    return await workspace.daemon.asking.call(methods.START, uncontained)


async def _set_going(workspace: Workspace, summary: Summary, superseded: str | None) -> None:
    await workspace.daemon.asking.finish(summary.ref, wait=False)
    if superseded:
        await workspace.daemon.asking.stop(superseded)


async def _until_shown(workspace: Workspace, buffer: Buffer, ref: str) -> None:
    """So that the function is never without a lens, and a search that ends at once is told of all the same."""
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(_SHOWING_SECONDS):
            while not (found := buffer.follower.found.get(ref)) or (found.running and not found.summary.driven):
                await buffer.next_change()
            if not found.running:
                workspace.tell_result(found)
