"""What the server asks of its editor, within what that editor has said that it can do."""

import re
import tempfile
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any

from lsprotocol import types as lsp
from pygls.capabilities import get_capability
from pygls.exceptions import JsonRpcException
from pygls.lsp.server import LanguageServer

from skyd._requests import settings as _settings
from skyd._text.wording import inert
from skyd.lsp import advice, edits
from skyd.lsp.buffers import Text
from skyd_protocol.errors import Refused, SkydError

STATE_NOTIFICATION = "skyd/state"
PROBLEM_NOTIFICATION = "skyd/problem"
CALL_REQUEST = "skyd/askForCall"

Button = dict[str, Any]
"""A `title`, and either the `setting` that it opens, or a `command` with its `target`."""


class Editor:
    """`options` are the settings that it gave when it started the server, and `pushed` those that it has sent since."""

    def __init__(self, server: LanguageServer) -> None:
        self.server = server
        self.name = ""
        self.options: Any = None
        self.pushed: Any = None
        self._complaints: set[str] = set()
        self._previews: tempfile.TemporaryDirectory[str] | None = None

    def can(self, capability: str) -> Any:
        return get_capability(self.server.client_capabilities, capability, None)

    def say(self, text: str, kind: lsp.MessageType = lsp.MessageType.Info) -> None:
        self.server.window_show_message(lsp.ShowMessageParams(kind, _plain(text)))

    def complain(self, error: SkydError, *buttons: Button) -> None:
        self.tell_problem(advice.remedy_first(advice.for_editor(str(error))), *buttons, is_error=True)

    def tell_problem(self, text: str, *buttons: Button, is_error: bool) -> None:
        """Only an extension shows buttons. In some editors a plain request with them would block all typing."""
        if not self._says("skydButtons"):
            self.say(text, lsp.MessageType.Error if is_error else lsp.MessageType.Warning)
            return
        settings = (
            [{"title": "Open Settings", "setting": "skyd."}] if re.search(r"setting|API base|model", text) else []
        )
        problem = {"message": _plain(text), "isError": is_error, "buttons": [*settings, *buttons]}
        self.server.protocol.notify(PROBLEM_NOTIFICATION, problem)

    @property
    def asks_for_calls(self) -> bool:
        return self._says("skydAsksForCalls")

    async def ask_for_call(self, function: str, reason: str, call: str) -> str | None:
        """None if the user cancels."""
        question = {"name": function, "reason": _plain(reason), "call": call}
        answer = await self.server.protocol.send_request_async(CALL_REQUEST, question)
        return answer if isinstance(answer, str) else None

    def complain_once(self, error: SkydError) -> None:
        if str(error) not in self._complaints:
            self._complaints.add(str(error))
            self.complain(error)

    async def agrees(self, question: str, answer: str) -> bool:
        choices = [lsp.MessageActionItem(answer), lsp.MessageActionItem("Cancel")]
        asking = lsp.ShowMessageRequestParams(lsp.MessageType.Warning, _plain(question), choices)
        chosen = await self.server.window_show_message_request_async(asking)
        return chosen is not None and chosen.title == answer

    async def settings(self, uri: str) -> dict[str, Any]:
        """Asked for at each start, so that a change needs no restart.

        A project can write a workspace's settings, as with Emacs's `.dir-locals.el`, unless the editor says otherwise.
        """
        options = self.options.get("skyd", self.options) if isinstance(self.options, dict) else self.options
        own, workspace = _settings.from_editor(options), _settings.from_editor(self.pushed)
        if self.can("workspace.configuration"):
            asking = lsp.ConfigurationParams([lsp.ConfigurationItem(uri, "skyd")])
            for table in await self.server.workspace_configuration_async(asking) or ():
                workspace |= _settings.from_editor(table)
        if not self._says("skydGuardsSettings"):
            _settings.refuse_users_own([key for key in workspace if workspace[key] != own.get(key)], "The workspace")
        return own | workspace

    def redraw(self, state: dict[str, Any]) -> None:
        if self.can("workspace.code_lens.refresh_support"):
            self.server.workspace_code_lens_refresh(None)
        if self.can("workspace.inlay_hint.refresh_support"):
            self.server.workspace_inlay_hint_refresh(None)
        if self._says("skydState"):
            self.server.protocol.notify(STATE_NOTIFICATION, state)

    async def apply(self, uri: str, before: Text, after: str, label: str) -> None:
        """One edit, and so one undo step. It names the version that it is for, where the editor takes that."""
        changes = edits.between(before.content, after, self.server.workspace.position_codec)
        edit = lsp.WorkspaceEdit(changes={uri: changes})
        # Neovim takes a version without saying so, and reports typing late, so it must have one.
        if self.can("workspace.workspace_edit.document_changes") or self.name == "Neovim":
            document = lsp.OptionalVersionedTextDocumentIdentifier(uri, before.version)
            edit = lsp.WorkspaceEdit(document_changes=[lsp.TextDocumentEdit(document, changes)])
        try:
            result = await self.server.workspace_apply_edit_async(lsp.ApplyWorkspaceEditParams(edit, label))
        except JsonRpcException as error:
            result = lsp.ApplyWorkspaceEditResult(False, error.message)
        if not result.applied:
            why = result.failure_reason or "the buffer has just changed, or is read-only"
            raise Refused(f"The editor did not apply the edit: {why.rstrip('.')}. Accept again.")

    async def show(self, name: str, text: str) -> None:
        """As a file, since few editors can show a document that only the server has."""
        self._previews = self._previews or tempfile.TemporaryDirectory(prefix="skyd-preview-")
        path = Path(tempfile.mkdtemp(dir=self._previews.name), name)
        path.write_text(text, "utf-8")
        path.chmod(0o400)
        if self.can("window.show_document.support"):
            await self.server.window_show_document_async(lsp.ShowDocumentParams(path.as_uri(), take_focus=True))
        else:
            self.say(f"The preview is in {path}")

    def clean_up(self) -> None:
        if self._previews:
            self._previews.cleanup()

    def _says(self, capability: str) -> bool:
        return bool((self.can("experimental") or {}).get(capability))


class Progress:
    """Shown once the editor has agreed to, so that nobody waits for that. With `cancel`, the user can cancel it."""

    def __init__(self, editor: Editor, title: str, message: str, cancel: Callable[[], object] | None = None) -> None:
        self._progress = editor.server.work_done_progress
        self._token = str(uuid.uuid4())
        self._title = title
        self._message = message
        self._cancel = cancel
        self._begun = self._ended = False
        if editor.can("window.work_done_progress"):
            self._progress.create(self._token, self._begin)

    def report(self, message: str) -> None:
        if self._begun and message != self._message:
            self._progress.report(self._token, lsp.WorkDoneProgressReport(message=_plain(message)))
        self._message = message

    def close(self) -> None:
        self._ended = True
        if self._begun:
            self._begun = False
            self._progress.end(self._token, lsp.WorkDoneProgressEnd())

    def _begin(self, _: object) -> None:
        self._begun = True
        begin = lsp.WorkDoneProgressBegin(self._title, cancellable=bool(self._cancel), message=_plain(self._message))
        self._progress.begin(self._token, begin)
        self._progress.tokens[self._token].add_done_callback(lambda _: self._cancel and self._cancel())
        if self._ended:
            self.close()


def _plain(text: str) -> str:
    """VS Code makes a link of `[text](command:...)` in a message, and an icon of `$(name)` in progress."""
    return re.sub(r"(?<=\])(?=\(\w+:)|(?<=\$)(?=\()", " ", inert(" ".join(text.splitlines())))
