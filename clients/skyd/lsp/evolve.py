"""`skyd.evolve`: starts a search on the buffer's text. It returns at once, and the rest shows as progress."""

import asyncio
import contextlib
from pathlib import Path

from msgspec.structs import replace

from skyd._requests import function as _evolving
from skyd._requests import settings as _settings
from skyd._text.wording import short_ref
from skyd.lsp import advice
from skyd.lsp.buffers import Buffer
from skyd.lsp.editor import Progress
from skyd.lsp.examples import Examples
from skyd.lsp.targets import Target
from skyd.lsp.workspace import Workspace
from skyd_protocol import methods
from skyd_protocol.errors import BadProblem, NotFound, Refused, Uncontained
from skyd_protocol.outline import Original
from skyd_protocol.records import Summary
from skyd_protocol.specs import FunctionSpec, Isolation

TAG = "editor"
"""Marks the searches that took their model from an editor's settings."""

_SHOWING_SECONDS = 5


async def evolve(workspace: Workspace, target: Target) -> None:
    buffer, function = target.buffer, target.function
    if not buffer.path:
        raise Refused("This buffer has no file, so it has no project to run in. Save it once.")
    if not function:
        raise NotFound("The cursor is not in a function. Put it in the one to make faster.")
    earlier = buffer.mark_at(function.header)
    if function in buffer.preparing() or (earlier and earlier.found.running and not earlier.is_outdated):
        workspace.editor.say(f"{function.name} has a search running or paused. Stop that to start another.")
        return
    path, text = buffer.path, buffer.text
    original = Original.within(text.outline, function)
    examples = Examples(workspace.editor, function.name, target.given.calls, buffer.example_calls(function))

    async def start() -> None:
        progress = Progress(workspace.editor, f"Evolving {function.name}", "finding inputs", task.cancel)
        loop = asyncio.get_running_loop()
        workspace.daemon.asking.on_notice(lambda notice: loop.call_soon_threadsafe(progress.report, notice))
        with contextlib.closing(progress):
            request = await _request(workspace, buffer.uri, path, (text.content, function.header + 1))
            assert isinstance(request.problem, FunctionSpec)
            if target.given.ask:
                await examples.ask_first(await workspace.daemon.asking.example_call(request.problem))
            summary = await _open(workspace, request, examples)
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


async def _request(workspace: Workspace, uri: str, path: Path, place: tuple[str, int]) -> methods.StartParams:
    flags = await workspace.editor.settings(uri)
    settings = _settings.load(path, flags)
    problem = _evolving.problem(path, *place, (), settings)
    return replace(_evolving.request(problem, _settings.from_flags(flags), settings), tags=(TAG,))


async def _open(workspace: Workspace, request: methods.StartParams, examples: Examples) -> Summary:
    """Asks the user for what the start lacks, until it works or the user gives up."""
    problem = request.problem
    assert isinstance(problem, FunctionSpec)
    while True:
        try:
            problem = replace(problem, calls=examples.calls)
            return await workspace.daemon.asking.call(methods.START, replace(request, problem=problem))
        except BadProblem as error:
            await examples.mend(error)
        except Uncontained as error:
            if not await agrees_to_no_sandbox(workspace, error):
                raise asyncio.CancelledError from None
            problem = replace(problem, sandbox=Isolation.OFF)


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
                workspace.tell_result(found, buffer.uri)
