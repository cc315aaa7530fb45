"""Sends messages, questions, edits and progress to the editor, within what it has said that it can do."""

import re
import tempfile
import uuid
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from lsprotocol import types as lsp
from pygls.capabilities import get_capability
from pygls.exceptions import JsonRpcException
from pygls.lsp.server import LanguageServer

from skyd._requests import settings
from skyd._text.wording import inert
from skyd.lsp import edits, fixes
from skyd_protocol.errors import InvalidParams, ProviderError, Refused, SkydError
from skyd_protocol.fixes import advice

STATE_NOTIFICATION = "skyd/state"
PROBLEM_NOTIFICATION = "skyd/problem"
CALL_REQUEST = "skyd/askForCall"

ACCEPT_AGAIN = advice("Accept again.")

_OPEN_SETTINGS_BUTTON = {"title": "Open Settings", "setting": "skyd."}
_INSIDE_LINK_OR_ICON = re.compile(r"(?<=\])(?=\(\w+:)|(?<=\$)(?=\()")
"""Matches the gap before the round bracket in `[text](command:...)` and in `$(name)`."""


@dataclass(frozen=True)
class Button:
    """A button on a message. It runs `command` with `target` as its argument."""

    title: str
    command: str
    target: dict[str, str]


@dataclass(frozen=True)
class NewText:
    """What a document is to hold. One that is not open has no version."""

    uri: str
    version: int | None
    before: str
    after: str


class Editor:
    """The editor at the other end of the connection."""

    def __init__(self, server: LanguageServer) -> None:
        self.server = server
        self.name = ""
        self.initial_settings: Any = None
        """The settings that the editor gave when it started the server."""
        self.pushed_settings: Any = None
        """The settings that it has sent since."""
        self._errors_shown: set[str] = set()
        self._preview_folder: tempfile.TemporaryDirectory[str] | None = None

    def capability(self, path: str) -> Any:
        """Return what the editor has declared under a dotted path, or None."""
        return get_capability(self.server.client_capabilities, path, None)

    @property
    def can_ask_for_calls(self) -> bool:
        return self._has_extension("skydAsksForCalls")

    def show_message(self, text: str, kind: lsp.MessageType = lsp.MessageType.Info) -> None:
        self.server.window_show_message(lsp.ShowMessageParams(kind, _escape(text)))

    def show_error(self, error: SkydError, *buttons: Button) -> None:
        is_about_settings = isinstance(error, InvalidParams | ProviderError) or fixes.is_in_settings(error.fix)
        text = fixes.fix_first(error.explanation)
        self.show_problem(text, *buttons, is_error=True, offer_settings=is_about_settings)

    def show_error_once(self, error: SkydError) -> None:
        if str(error) not in self._errors_shown:
            self._errors_shown.add(str(error))
            self.show_error(error)

    def show_problem(self, text: str, *buttons: Button, is_error: bool, offer_settings: bool) -> None:
        """Show an error or a warning. With `offer_settings`, its first button opens skyd's settings.

        Only skyd's own extensions get the buttons. In some editors, LSP's request with buttons blocks all typing.
        """
        if not self._has_extension("skydButtons"):
            self.show_message(text, lsp.MessageType.Error if is_error else lsp.MessageType.Warning)
            return
        wire_buttons = [asdict(button) for button in buttons]
        if offer_settings:
            wire_buttons.insert(0, _OPEN_SETTINGS_BUTTON)
        problem = {"message": _escape(text), "isError": is_error, "buttons": wire_buttons}
        self.server.protocol.notify(PROBLEM_NOTIFICATION, problem)

    async def ask_for_call(self, function_name: str, reason: str, suggestion: str) -> str | None:
        """Ask the user to type an example call. Return None if the user cancels."""
        question = {"name": function_name, "reason": _escape(reason), "call": suggestion}
        answer = await self.server.protocol.send_request_async(CALL_REQUEST, question)
        return answer if isinstance(answer, str) else None

    async def confirm(self, question: str, yes_label: str) -> bool:
        choices = [lsp.MessageActionItem(yes_label), lsp.MessageActionItem("Cancel")]
        request = lsp.ShowMessageRequestParams(lsp.MessageType.Warning, _escape(question), choices)
        choice = await self.server.window_show_message_request_async(request)
        return choice is not None and choice.title == yes_label

    async def read_settings(self, uri: str) -> dict[str, Any]:
        """Return the editor's settings for a file. They are read for every search, so that a change needs no restart.

        A project can write a workspace's settings, as with Emacs's `.dir-locals.el`. So a workspace may not change the
        settings that only the user may choose, unless the editor says that it guards those itself.
        """
        initial = self.initial_settings
        if isinstance(initial, dict):
            initial = initial.get("skyd", initial)
        user_settings = settings.from_editor(initial)

        workspace_settings = settings.from_editor(self.pushed_settings)
        if self.capability("workspace.configuration"):
            request = lsp.ConfigurationParams([lsp.ConfigurationItem(uri, "skyd")])
            for table in await self.server.workspace_configuration_async(request) or ():
                workspace_settings |= settings.from_editor(table)

        if not self._has_extension("skydGuardsSettings"):
            changed = {key: value for key, value in workspace_settings.items() if value != user_settings.get(key)}
            settings.refuse_user_only(changed, "The workspace")
        return settings.merged(user_settings, workspace_settings)

    def redraw(self, state: dict[str, Any]) -> None:
        """Have the editor fetch lenses and hints again. One of skyd's own extensions is also sent the `state`."""
        if self.capability("workspace.code_lens.refresh_support"):
            self.server.workspace_code_lens_refresh(None)
        if self.capability("workspace.inlay_hint.refresh_support"):
            self.server.workspace_inlay_hint_refresh(None)
        if self._has_extension("skydState"):
            self.server.protocol.notify(STATE_NOTIFICATION, state)

    async def apply_edit(self, texts: Sequence[NewText], label: str) -> None:
        """Change some documents in one edit, and so in one undo step.

        The edit names the version of each that it is for, if the editor takes versions.
        """
        codec = self.server.workspace.position_codec
        changes = {text: edits.between(text.before, text.after, codec) for text in texts}
        # Neovim takes a version without declaring it. It also reports typing late, so it must be given one.
        if self.capability("workspace.workspace_edit.document_changes") or self.name == "Neovim":
            documents = {text: lsp.OptionalVersionedTextDocumentIdentifier(text.uri, text.version) for text in texts}
            edit = lsp.WorkspaceEdit(
                document_changes=[lsp.TextDocumentEdit(documents[text], changes[text]) for text in texts]
            )
        else:
            edit = lsp.WorkspaceEdit(changes={text.uri: changes[text] for text in texts})

        try:
            result = await self.server.workspace_apply_edit_async(lsp.ApplyWorkspaceEditParams(edit, label))
        except JsonRpcException as error:
            result = lsp.ApplyWorkspaceEditResult(applied=False, failure_reason=error.message)
        if not result.applied:
            reason = result.failure_reason or "the buffer has just changed, or is read-only"
            raise Refused(f"The editor did not apply the edit: {reason.rstrip('.')}.", ACCEPT_AGAIN)

    async def show_file(self, name: str, text: str) -> None:
        """Show text in a read-only temporary file, since few editors can show a document that only the server has."""
        if self._preview_folder is None:
            self._preview_folder = tempfile.TemporaryDirectory(prefix="skyd-preview-")
        path = Path(tempfile.mkdtemp(dir=self._preview_folder.name), name)
        path.write_text(text, "utf-8")
        path.chmod(0o400)
        if self.capability("window.show_document.support"):
            await self.server.window_show_document_async(lsp.ShowDocumentParams(path.as_uri(), take_focus=True))
        else:
            self.show_message(f"The preview is in {path}")

    def remove_previews(self) -> None:
        if self._preview_folder:
            self._preview_folder.cleanup()

    def _has_extension(self, name: str) -> bool:
        """Whether the editor has declared one of skyd's own additions to LSP."""
        experimental = self.capability("experimental") or {}
        return bool(experimental.get(name))


class Progress:
    """A progress indicator in the editor. With `on_cancel`, the user can cancel the work.

    The editor must first agree to show it. Nothing waits for that: it appears when the answer comes, with the latest
    message.
    """

    def __init__(self, editor: Editor, title: str, message: str, on_cancel: Callable[[], object] | None = None) -> None:
        self._progress = editor.server.work_done_progress
        self._token = str(uuid.uuid4())
        self._title = title
        self._message = message
        self._on_cancel = on_cancel
        self._is_showing = False
        self._is_closed = False
        if editor.capability("window.work_done_progress"):
            self._progress.create(self._token, self._show)

    def report(self, message: str) -> None:
        if self._is_showing and message != self._message:
            self._progress.report(self._token, lsp.WorkDoneProgressReport(message=_escape(message)))
        self._message = message

    def close(self) -> None:
        self._is_closed = True
        if self._is_showing:
            self._is_showing = False
            self._progress.end(self._token, lsp.WorkDoneProgressEnd())

    def _show(self, _: object) -> None:
        on_cancel = self._on_cancel
        self._is_showing = True
        begin = lsp.WorkDoneProgressBegin(self._title, cancellable=bool(on_cancel), message=_escape(self._message))
        self._progress.begin(self._token, begin)
        if on_cancel:
            # pygls cancels the token's future when the user cancels.
            self._progress.tokens[self._token].add_done_callback(lambda _: on_cancel())
        if self._is_closed:
            self.close()


def _escape(text: str) -> str:
    """Return the text on one line, with nothing in it that an editor would act on.

    VS Code makes a link of `[text](command:...)` in a message, and an icon of `$(name)` in progress. A space before the
    round bracket prevents both.
    """
    one_line = " ".join(text.splitlines())
    return _INSIDE_LINK_OR_ICON.sub(" ", inert(one_line))
