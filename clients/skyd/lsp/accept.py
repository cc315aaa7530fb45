"""`skyd.accept`: puts a rewrite into the buffer as it is at that moment. Nothing is written to disk."""

import asyncio
import contextlib
import re

from skyd._text import wording
from skyd.lsp.buffers import Buffer, Text
from skyd.lsp.editor import Progress
from skyd.lsp.sync import SearchSnapshot
from skyd.lsp.targets import Target
from skyd.lsp.workspace import Workspace
from skyd_protocol.errors import Refused, SkydError
from skyd_protocol.outline import Outline
from skyd_protocol.records import Edit

_TRIES = 5
_CONFIRMING_SECONDS = 3


async def accept(workspace: Workspace, target: Target) -> None:
    buffer = target.buffer
    if _is_second_click(target):
        return
    buffer.ghost = target.given.ghost or buffer.ghost
    if buffer.accepting:
        raise Refused("An accept is under way in this file. Wait for it to end.")
    buffer.accepting = target.given
    try:
        found, edit = await _apply(workspace, target)
    except BaseException as error:
        buffer.accepting = None
        buffer.accepted.clear()
        if not (isinstance(error, Refused) and str(error).endswith("Evolve it again.")):
            raise
        again = {"uri": buffer.uri, "name": target.found.summary.problem.name}
        workspace.editor.complain(error, {"title": "Evolve Again", "command": "skyd.evolve", "target": again})
        return
    # Some editors report the change only after this request has been answered.
    workspace.spawn(_conclude(workspace, buffer, found, edit))


def _is_second_click(target: Target) -> bool:
    """Whether this very accept is under way, or its edit is in the buffer."""
    buffer, ref = target.buffer, target.given.ref
    if target.given.ghost:
        return False
    return target.given == buffer.accepting or (ref in buffer.accepted and ref not in [e.ref for e in buffer.marks()])


async def _apply(workspace: Workspace, target: Target) -> tuple[SearchSnapshot, Edit]:
    buffer, editor = target.buffer, workspace.editor
    try:
        found, name = target.found, target.rewrite.id
        with contextlib.closing(Progress(editor, f"Accepting {name}", "checking the buffer")):
            text, edit = await _computed(workspace, target, found.summary.ref, name)
    except SkydError:
        if (restored := _without_ghost(buffer, buffer.text)) != buffer.text.content:
            await editor.apply(buffer.uri, buffer.text, restored, "Remove the ghost text")
        raise
    if len(edit.files) > 1:
        raise Refused(f"{name} changes other files too. Save them, and run `skyd accept {found.summary.ref} {name}`.")
    buffer.accepted.add(found.summary.ref)
    await editor.apply(buffer.uri, text, edit.text, f"Accept {name}")
    return found, edit


async def _computed(workspace: Workspace, target: Target, ref: str, name: str) -> tuple[Text, Edit]:
    """The user may type while the daemon works, and an edit is only right for the text that it was made for."""
    buffer = target.buffer
    for _ in range(_TRIES):
        text = buffer.text
        if "\n" in text.content and (stray := re.search(r"\r(?!\n)", text.content)):
            line = text.content.count("\n", 0, stray.start()) + 1
            raise Refused(f"Line {line} holds a lone carriage return, which editors count differently. Remove it.")
        edit = await workspace.daemon.asking.accept_edit(ref, name, text=_without_ghost(buffer, text))
        if workspace.get(buffer.uri) is not buffer:
            raise Refused(f"The file was closed before {name} could be put in. Open it, and accept again.")
        if buffer.text.content == text.content:
            return buffer.text, edit
    raise Refused("The buffer kept changing while the edit was worked out. Accept again.")


def _without_ghost(buffer: Buffer, text: Text) -> str:
    pattern = r"\r?\n".join(map(re.escape, buffer.ghost.split("\n")))
    return re.sub(pattern, "", text.content, count=1)


async def _conclude(workspace: Workspace, buffer: Buffer, found: SearchSnapshot, edit: Edit) -> None:
    """Neovim drops an edit that has gone stale, yet says that it applied it. So only the buffer is believed."""
    name, ref = found.summary.problem.name, found.summary.ref
    wanted = [each.text for each in Outline(edit.text).named(name)]
    try:
        async with asyncio.timeout(_CONFIRMING_SECONDS):
            while [each.text for each in buffer.text.outline.named(name)] != wanted:
                await buffer.next_change()
    except TimeoutError:
        buffer.accepted.clear()
        workspace.redraw(buffer.uri)
        if any(each.ref == ref and not each.stale for each in buffer.marks()):
            raise Refused("The editor dropped the edit, as the buffer had just changed. Accept again.") from None
        raise Refused(f"The buffer changed as the edit went in. Check {name}, and undo if it is not right.") from None
    finally:
        buffer.accepting = None
    await workspace.daemon.asking.dismiss(ref, accepted=edit.candidate_id)
    await workspace.daemon.asking.stop(ref)
    again = " Code that it uses had changed, so it was judged again." if edit.rejudged else ""
    workspace.editor.say(f"Accepted {edit.candidate_id}: {name} is {wording.verdict(edit.judgement)}.{again}")
