"""`skyd.profile`, and the commands that make all of what it has run faster."""

import asyncio
import contextlib
import shlex
from pathlib import Path

from msgspec.structs import replace

from skyd._files import SourceFile
from skyd._requests import function, settings, workload
from skyd._text import wording
from skyd._text.evidence import evidence_rows, remaining_rows
from skyd.lsp import accept, evolve
from skyd.lsp.buffers import Buffer
from skyd.lsp.editor import Progress
from skyd.lsp.profiled import Profiled
from skyd.lsp.targets import Target
from skyd.lsp.workspace import Workspace
from skyd_protocol import events, methods
from skyd_protocol.errors import NotFound, Refused, Uncontained
from skyd_protocol.projects import project_root
from skyd_protocol.records import Summary
from skyd_protocol.specs import Isolation, VariableSource, Workload

_HOTSPOTS_IN_A_MESSAGE = 3


async def profile(workspace: Workspace, target: Target) -> None:
    """Run the test at the cursor, or else the file. This returns at once, and the rest shows as progress."""
    path = target.buffer.path
    if not (path and path.exists()) or SourceFile.read(path).text != target.buffer.text.content:
        raise Refused("The profile is of the files on disk, and this one is not saved. Save it.")
    if workspace.profiled and workspace.profiled.following:
        raise Refused(f"{workspace.profiled.spec.workload.name} is being evolved. Stop that first.")
    workspace.spawn(_profile(workspace, target.buffer, path, _workload_at(target, path)))


async def evolve_all(workspace: Workspace, target: Target) -> None:
    profiled = _profiled(workspace)
    if profiled.following is None:
        profiled.following = workspace.spawn(_search(workspace, profiled, target.buffer.uri))
        workspace.redraw_all()


async def stop(workspace: Workspace, _target: Target) -> None:
    profiled = _profiled(workspace)
    if profiled.search and not profiled.search.state.settled:
        await workspace.daemon.client.stop(profiled.search.ref)
    elif profiled.following:
        profiled.following.cancel()


async def dismiss(workspace: Workspace, _target: Target) -> None:
    workspace.profiled = None
    workspace.redraw_all()


async def preview_patch(workspace: Workspace, target: Target) -> None:
    search = _search_with_gain(workspace)
    texts = await workspace.daemon.client.source(search.ref, target.argument.candidate_id)
    assert texts.candidate.judgement
    rows = [*evidence_rows(texts.candidate.judgement), *remaining_rows(search)]
    comments = "".join(f"# {label:<10} {' '.join(text.split())}\n" for label, text in rows)
    await workspace.editor.show_file(f"{texts.candidate.candidate_id}.diff", wording.inert(f"{comments}\n{texts.diff}"))


async def accept_patch(workspace: Workspace, target: Target) -> None:
    search, client = _search_with_gain(workspace), workspace.daemon.client
    variables = await workspace.variables_of(search.ref, target.buffer.uri)
    with contextlib.closing(Progress(workspace.editor, f"Accepting for {search.problem.name}", "checking the files")):
        edit = await client.accept_edit(search.ref, target.argument.candidate_id, text="", variables=variables)
    sent = accept.texts_of_saved_files(workspace, edit, edit.files)
    await workspace.editor.apply_edit(sent, f"Accept {edit.candidate_id}")

    async def finish() -> None:
        try:
            await accept.wait_for_changes(workspace, sent)
        except TimeoutError:
            raise Refused("The editor dropped the edit, as a buffer had just changed. Accept again.") from None
        await client.stop(search.ref)
        await client.dismiss(search.ref, accepted=edit.candidate_id)
        await dismiss(workspace, target)
        gain = wording.verdict(edit.judgement)
        workspace.editor.show_message(f"Accepted {edit.candidate_id}: {search.problem.name} goes from {gain}.")

    workspace.spawn(finish())  # some editors report the change only after this request has been answered


def _workload_at(target: Target, path: Path) -> Workload:
    root = project_root(path.parent)
    file = f"./{path.relative_to(root)}"
    if not (path.name.startswith("test_") or path.name.endswith("_test.py")):
        return workload.workload(f"python {shlex.quote(file)}", root)
    at_cursor = target.function
    if at_cursor and at_cursor.name.rpartition(".")[2].startswith("test"):
        file += f"::{at_cursor.name.replace('.', '::')}"
    return workload.workload(f"python -m pytest -q {shlex.quote(file)}", root)


async def _profile(workspace: Workspace, buffer: Buffer, path: Path, given: Workload) -> None:
    task, client = asyncio.current_task(), workspace.daemon.client
    assert task
    with contextlib.closing(Progress(workspace.editor, f"Profiling {given.name}", "running", on_cancel=task.cancel)):
        effective_settings = settings.load(path, await workspace.editor.read_settings(buffer.uri))
        spec = workload.problem(given, effective_settings, given_by=VariableSource.EDITOR)
        try:
            result = await client.profile(spec, function.variables(effective_settings))
        except Uncontained as error:
            if not await evolve.ask_to_skip_sandbox(workspace, error):
                return
            spec = replace(spec, sandbox=Isolation.OFF)
            result = await client.profile(spec, function.variables(effective_settings))
    workspace.profiled = Profiled(spec, path, result)
    workspace.redraw_all()
    shares = [f"{spot.share:.0%} in {spot.target}" for spot in result.hotspots[:_HOTSPOTS_IN_A_MESSAGE]]
    workspace.editor.show_message(f"{given.name} takes {', '.join([wording.duration(result.seconds), *shares])}.")


async def _search(workspace: Workspace, profiled: Profiled, uri: str) -> None:
    client, name = workspace.daemon.client, profiled.spec.workload.name
    try:
        with contextlib.closing(Progress(workspace.editor, f"Evolving {name}", "profiling")) as progress:
            flags = await workspace.editor.read_settings(uri)
            request = workload.request(profiled.spec, settings.from_flags(flags), settings.load(profiled.path, flags))
            search = profiled.search = await client.call(methods.START, replace(request, tags=(evolve.EDITOR_TAG,)))
            await client.finish(search.ref, wait=False)
            async for event in client.events(search.ref):
                if isinstance(event, events.AttemptEnded | events.StateChanged):
                    search = profiled.search = await client.open_search(search.ref)
                    progress.report(wording.progress(search))
                    workspace.redraw_all()
        workspace.editor.show_message(wording.standing(search))
    finally:
        profiled.following = None
        workspace.redraw_all()


def _profiled(workspace: Workspace) -> Profiled:
    if workspace.profiled is None:
        raise NotFound("Nothing has been profiled. Profile a file or a test first.")
    return workspace.profiled


def _search_with_gain(workspace: Workspace) -> Summary:
    search = _profiled(workspace).search
    if not (search and search.changes):
        raise NotFound("Nothing faster has been found for what was profiled.")
    return search
