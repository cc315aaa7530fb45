"""`skyd.accept`: puts a candidate into the buffer as it is at that moment. Nothing is written to disk."""

import asyncio
import contextlib
import re
from collections.abc import Sequence
from pathlib import Path

from skyd._files import SourceFile
from skyd._text import wording
from skyd.lsp.buffers import Buffer, BufferText
from skyd.lsp.editor import ACCEPT_AGAIN, Button, NewText, Progress
from skyd.lsp.snapshot import SearchSnapshot
from skyd.lsp.targets import Target
from skyd.lsp.workspace import Workspace
from skyd_protocol.errors import Refused, SkydError
from skyd_protocol.fixes import EvolveAgain
from skyd_protocol.outline import Outline
from skyd_protocol.records import Edit, FileEdit, hash_of

_MAX_TRIES = 5
_EDIT_TIMEOUT_SECONDS = 3
_LONE_CARRIAGE_RETURN = re.compile(r"\r(?!\n)")


async def accept(workspace: Workspace, target: Target) -> None:
    buffer = target.buffer
    if _is_second_click(target):
        return
    if target.argument.ghost:
        buffer.taken_ghost_text = target.argument.ghost
    if buffer.accept_under_way:
        raise Refused("An accept is under way in this file. Wait for it to end.")

    buffer.accept_under_way = target.argument
    try:
        search, edit, sent = await _send_edit(workspace, target)
    except BaseException as error:
        buffer.accept_under_way = None
        buffer.refs_with_edit_sent.clear()
        if not (isinstance(error, Refused) and isinstance(error.fix, EvolveAgain)):
            raise
        evolve_argument = {"uri": buffer.uri, "name": target.search.function_name}
        workspace.editor.show_error(error, Button("Evolve Again", "skyd.evolve", evolve_argument))
        return
    # Some editors report the change only after this request has been answered, so it cannot be awaited here.
    workspace.spawn(_finish_accept(workspace, buffer, search, edit, sent))


def _is_second_click(target: Target) -> bool:
    """Whether this very accept is already under way, or its edit is already in the buffer."""
    buffer, argument = target.buffer, target.argument
    if argument.ghost:
        return False
    if argument == buffer.accept_under_way:
        return True
    if argument.ref not in buffer.refs_with_edit_sent:
        return False
    return all(anchor.ref != argument.ref for anchor in buffer.anchors())


async def _send_edit(workspace: Workspace, target: Target) -> tuple[SearchSnapshot, Edit, list[NewText]]:
    """Get the edit from the daemon, and ask the editor to apply it."""
    buffer, editor = target.buffer, workspace.editor
    try:
        search = target.search
        candidate_id = target.candidate.id
        with contextlib.closing(Progress(editor, f"Accepting {candidate_id}", "checking the buffer")):
            text, edit = await _edit_for_current_text(workspace, buffer, search.ref, candidate_id)
        own_path = buffer.path.resolve() if buffer.path else None
        others = texts_of_saved_files(workspace, edit, [file for file in edit.files if Path(file.path) != own_path])
    except SkydError:
        restored = _without_ghost_text(buffer)
        if restored != buffer.text.content:
            removal = NewText(buffer.uri, buffer.text.version, buffer.text.content, restored)
            await editor.apply_edit([removal], "Remove the ghost text")
        raise

    buffer.refs_with_edit_sent.add(search.ref)
    sent = [NewText(buffer.uri, text.version, text.content, edit.text), *others]
    await editor.apply_edit(sent, f"Accept {candidate_id}")
    return search, edit, sent


def texts_of_saved_files(workspace: Workspace, edit: Edit, files: Sequence[FileEdit]) -> list[NewText]:
    """The daemon has judged these files as they are on disk, so an open one must be saved."""
    texts = []
    for file in files:
        path = Path(file.path)
        if other := workspace.buffer_of(path):
            text = NewText(other.uri, other.text.version, other.text.content, file.text)
        else:
            text = NewText(path.as_uri(), None, SourceFile.read(path).text, file.text)
        if hash_of(text.before) != file.before:
            raise Refused(f"{edit.candidate_id} changes {path.name} too, which is not saved. Save it.", ACCEPT_AGAIN)
        texts.append(text)
    return texts


async def _edit_for_current_text(
    workspace: Workspace, buffer: Buffer, ref: str, candidate_id: str
) -> tuple[BufferText, Edit]:
    """Return the buffer's text, and the daemon's edit for that text.

    An edit is right only for the text that it was made for. If the user types while the daemon works, ask again.
    """
    variables = await workspace.variables_of(ref, buffer.uri)
    for _ in range(_MAX_TRIES):
        content = buffer.text.content
        _refuse_lone_carriage_return(content)
        edit = await workspace.daemon.client.accept_edit(
            ref, candidate_id, text=_without_ghost_text(buffer), variables=variables
        )
        if workspace.get(buffer.uri) is not buffer:
            raise Refused(f"The file was closed before {candidate_id} could be put in. Open it, and accept again.")
        if buffer.text.content == content:
            return buffer.text, edit
    raise Refused("The buffer kept changing while the edit was worked out.", ACCEPT_AGAIN)


def _refuse_lone_carriage_return(content: str) -> None:
    if "\n" not in content:
        return  # any carriage returns are the file's line ends
    match = _LONE_CARRIAGE_RETURN.search(content)
    if match:
        line = content.count("\n", 0, match.start()) + 1
        raise Refused(f"Line {line} holds a lone carriage return, which editors count differently. Remove it.")


def _without_ghost_text(buffer: Buffer) -> str:
    """Return the buffer's text without the ghost text that the user took, whichever line ends the editor gave it."""
    lines = buffer.taken_ghost_text.split("\n")
    pattern = r"\r?\n".join(re.escape(line) for line in lines)
    return re.sub(pattern, "", buffer.text.content, count=1)


async def _finish_accept(
    workspace: Workspace, buffer: Buffer, search: SearchSnapshot, edit: Edit, sent: list[NewText]
) -> None:
    """Once the edit shows in the buffer, tell the daemon and the user that the candidate was accepted.

    Neovim drops an edit that has gone stale, yet says that it applied it. So only the buffer's text counts as proof.
    """
    name = search.function_name
    try:
        await _wait_for_edit(buffer, name, edit)
        await wait_for_changes(workspace, sent)
    except TimeoutError:
        buffer.refs_with_edit_sent.clear()
        workspace.redraw(buffer.uri)
        still_original = any(anchor.ref == search.ref and not anchor.stale for anchor in buffer.anchors())
        if still_original:
            raise Refused("The editor dropped the edit, as the buffer had just changed.", ACCEPT_AGAIN) from None
        raise Refused(f"The buffer changed as the edit went in. Check {name}, and undo if it is not right.") from None
    finally:
        buffer.accept_under_way = None

    await workspace.daemon.client.dismiss(search.ref, accepted=edit.candidate_id)
    await workspace.daemon.client.stop(search.ref)
    message = f"Accepted {edit.candidate_id}: {name} is {wording.verdict(edit.judgement)}."
    if edit.rejudged:
        message += " Code that it uses had changed, so it was judged again."
    workspace.editor.show_message(message)


async def _wait_for_edit(buffer: Buffer, function_name: str, edit: Edit) -> None:
    """Wait until the function reads in the buffer as it does in the edit, or raise `TimeoutError`."""

    def definitions(outline: Outline) -> list[str]:
        return [function.text for function in outline.named(function_name)]

    expected = definitions(Outline(edit.text))
    async with asyncio.timeout(_EDIT_TIMEOUT_SECONDS):
        while definitions(buffer.text.outline) != expected:
            await buffer.next_change()


async def wait_for_changes(workspace: Workspace, sent: list[NewText]) -> None:
    """A candidate may leave its function as it is, and change only helpers. Raises `TimeoutError` too."""
    async with asyncio.timeout(_EDIT_TIMEOUT_SECONDS):
        for text in sent:
            buffer = workspace.get(text.uri)
            while buffer and buffer.text.content == text.before != text.after:
                await buffer.next_change()
