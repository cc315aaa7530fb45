"""`skyd.evolve`: starts a search on the buffer's text. It returns at once, and the rest shows as progress."""

import asyncio
import contextlib
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from skyd._requests import function as function_requests
from skyd._requests import settings
from skyd._text.wording import short_ref
from skyd.lsp import fixes
from skyd.lsp.buffers import Buffer, SearchAnchor
from skyd.lsp.editor import Progress
from skyd.lsp.examples import ExampleCalls
from skyd.lsp.targets import Target
from skyd.lsp.workspace import Workspace
from skyd_protocol import methods
from skyd_protocol.errors import BadProblem, NotFound, Refused, Uncontained
from skyd_protocol.outline import Function, Original
from skyd_protocol.records import Summary
from skyd_protocol.specs import FunctionSpec, Isolation, VariableSource, Workload

EDITOR_TAG = "editor"
"""Marks the searches that took their model from an editor's settings."""

_SHOW_TIMEOUT_SECONDS = 5


@dataclass(frozen=True)
class _SearchStart:
    """What a search is started from. It is fixed when the command arrives, since the user may go on typing."""

    buffer: Buffer
    path: Path
    file_text: str
    function: Function
    examples: ExampleCalls
    ask_for_call: bool
    earlier: SearchAnchor | None
    """The function's earlier search, which the new one replaces."""
    workload: Workload | None


async def evolve(workspace: Workspace, target: Target) -> None:
    buffer, function = target.buffer, target.function
    if not buffer.path:
        raise Refused("This buffer has no file, so it has no project to run in. Save it once.")
    if not function:
        raise NotFound("The cursor is not in a function. Put it in the one to make faster.")
    earlier = buffer.anchor_at(function.header)
    has_live_search = earlier and earlier.search.running and not earlier.needs_new_search
    if has_live_search or function in buffer.starting_functions():
        workspace.editor.show_message(f"{function.name} has a search running or paused. Stop that to start another.")
        return

    start = _SearchStart(
        buffer=buffer,
        path=buffer.path,
        file_text=buffer.text.content,
        function=function,
        examples=ExampleCalls(workspace.editor, function.name, target.argument.calls, buffer.earlier_calls(function)),
        ask_for_call=target.argument.ask,
        earlier=earlier,
        workload=workspace.profiled.spec.workload if workspace.profiled and target.argument.profiled else None,
    )
    original = Original.within(buffer.text.outline, function)

    def forget_task(_: object) -> None:
        del buffer.start_tasks[original]
        workspace.redraw(buffer.uri)

    task = workspace.spawn(_start_search(workspace, start))
    task.add_done_callback(forget_task)
    buffer.start_tasks[original] = task
    workspace.redraw(buffer.uri)


async def ask_to_skip_sandbox(workspace: Workspace, error: Uncontained) -> bool:
    return await workspace.editor.confirm(fixes.cause_first(error.explanation), "Run without a sandbox")


async def _start_search(workspace: Workspace, start: _SearchStart) -> None:
    """Start the search, in a task of its own that the user can cancel."""
    client, name, earlier = workspace.daemon.client, start.function.name, start.earlier
    task = asyncio.current_task()
    assert task is not None
    progress = Progress(workspace.editor, f"Evolving {name}", "finding inputs", on_cancel=task.cancel)
    loop = asyncio.get_running_loop()
    client.on_notice(lambda notice: loop.call_soon_threadsafe(progress.report, notice))

    with contextlib.closing(progress):
        request = await _build_request(workspace, start)
        assert isinstance(request.problem, FunctionSpec)
        if start.ask_for_call:
            await start.examples.ask_before_start(await client.example_call(request.problem, request.variables))
        summary = await _send_until_started(workspace, request, start.examples)
        # From here on there is a search, and cancelling must not leave it waiting for a step.
        await asyncio.shield(_run_in_daemon(workspace, summary, earlier))
        if earlier and earlier.shown and not earlier.stale:
            earlier_ref = short_ref(earlier.search.summary)
            workspace.editor.show_message(f"The earlier candidates for {name} stay in `skyd attach {earlier_ref}`.")
        await _wait_until_shown(workspace, start.buffer, summary.ref)


async def _build_request(workspace: Workspace, start: _SearchStart) -> methods.StartParams:
    flags = await workspace.editor.read_settings(start.buffer.uri)
    effective_settings = settings.load(start.path, flags)
    line_from_one = start.function.header + 1
    problem = function_requests.problem(
        start.path, start.file_text, line_from_one, (), effective_settings, given_by=VariableSource.EDITOR
    )
    problem = replace(problem, workload=start.workload)
    request = function_requests.request(problem, settings.from_flags(flags), effective_settings)
    return replace(request, tags=(EDITOR_TAG,))


async def _send_until_started(workspace: Workspace, request: methods.StartParams, examples: ExampleCalls) -> Summary:
    """Send the request, and ask the user for whatever it lacks, until it works or the user gives up."""
    problem = request.problem
    assert isinstance(problem, FunctionSpec)
    while True:
        problem = replace(problem, calls=examples.calls)
        try:
            return await workspace.daemon.client.call(methods.START, replace(request, problem=problem))
        except BadProblem as error:
            await examples.fix_or_raise(error)
        except Uncontained as error:
            if not await ask_to_skip_sandbox(workspace, error):
                raise asyncio.CancelledError from None
            problem = replace(problem, sandbox=Isolation.OFF)


async def _run_in_daemon(workspace: Workspace, summary: Summary, earlier: SearchAnchor | None) -> None:
    """Have the daemon run the new search to its end, and stop the one that it replaces."""
    await workspace.daemon.client.finish(summary.ref, wait=False)
    if earlier:
        await workspace.daemon.client.stop(earlier.ref)


async def _wait_until_shown(workspace: Workspace, buffer: Buffer, ref: str) -> None:
    """Wait until the buffer shows the new search, so that the function is never without a lens.

    A search that ends at once is never seen running, so its result is reported here.
    """
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(_SHOW_TIMEOUT_SECONDS):
            while True:
                search = buffer.sync.searches.get(ref)
                if search and not search.running:
                    workspace.show_result(search, buffer.uri)
                    return
                if search and search.summary.driven:
                    return
                await buffer.next_change()
