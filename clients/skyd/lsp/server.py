"""The pygls server: each handler passes a message on to the workspace, a view or a command."""

import asyncio
import contextlib
import os
from collections.abc import Awaitable, Callable

from lsprotocol import types as lsp
from pygls.lsp.server import LanguageServer

from skyd import __version__
from skyd.lsp import views
from skyd.lsp.buffers import BufferText
from skyd.lsp.commands import COMMANDS, Command
from skyd.lsp.editor import Editor
from skyd.lsp.protocol import StrictProtocol
from skyd.lsp.sync import DaemonClients
from skyd.lsp.targets import Target
from skyd.lsp.workspace import Workspace


def serve() -> None:
    """Serve one editor over standard input and output, until it exits."""
    # The editor sends the whole text at every change. pygls would misplace a partial change, since it also splits lines
    # at form feeds.
    server = LanguageServer("skyd", __version__, lsp.TextDocumentSyncKind.Full, protocol_cls=StrictProtocol)
    workspace = Workspace(Editor(server), DaemonClients())
    _add_lifecycle(server, workspace)
    _add_views(server, workspace)
    for name, command in COMMANDS.items():
        server.command(name)(_command_handler(workspace, command))
    try:
        server.start_io()
    finally:
        workspace.editor.remove_previews()


def _add_lifecycle(server: LanguageServer, workspace: Workspace) -> None:
    @server.feature(lsp.INITIALIZE)
    def initialize(params: lsp.InitializeParams) -> None:
        workspace.editor.initial_settings = params.initialization_options
        workspace.editor.name = params.client_info.name if params.client_info else ""
        if params.process_id:
            _exit_when_editor_does(params.process_id, workspace.editor)

    @server.feature(lsp.WORKSPACE_DID_CHANGE_CONFIGURATION)
    def did_change_configuration(params: lsp.DidChangeConfigurationParams) -> None:
        if isinstance(params.settings, dict) and "skyd" in params.settings:
            workspace.editor.pushed_settings = params.settings["skyd"]

    @server.feature(lsp.TEXT_DOCUMENT_DID_OPEN)
    def did_open(params: lsp.DidOpenTextDocumentParams) -> None:
        document = params.text_document
        workspace.open(document.uri, BufferText(document.text, document.version))

    @server.feature(lsp.TEXT_DOCUMENT_DID_CHANGE)
    def did_change(params: lsp.DidChangeTextDocumentParams) -> None:
        document = params.text_document
        content = server.workspace.get_text_document(document.uri).source
        workspace.change(document.uri, BufferText(content, document.version))

    @server.feature(lsp.TEXT_DOCUMENT_DID_CLOSE)
    def did_close(params: lsp.DidCloseTextDocumentParams) -> None:
        workspace.close(params.text_document.uri)


def _add_views(server: LanguageServer, workspace: Workspace) -> None:
    @server.feature(lsp.TEXT_DOCUMENT_CODE_LENS)
    def lenses(params: lsp.CodeLensParams) -> list[lsp.CodeLens] | None:
        buffer = workspace.get(params.text_document.uri)
        if not buffer:
            return None
        return views.lenses(buffer, workspace.profiled)

    @server.feature(lsp.TEXT_DOCUMENT_CODE_ACTION, lsp.CodeActionOptions([views.ACTION_KIND]))
    def code_actions(params: lsp.CodeActionParams) -> list[lsp.CodeAction | lsp.Command] | None:
        wanted_kinds = params.context.only
        if wanted_kinds and not any(_includes_our_actions(kind) for kind in wanted_kinds):
            return []
        buffer = workspace.get(params.text_document.uri)
        if not buffer:
            return None
        return views.code_actions(buffer, workspace.profiled, params.range.start.line, with_kind=bool(wanted_kinds))

    @server.feature(lsp.TEXT_DOCUMENT_INLAY_HINT)
    def inlay_hints(params: lsp.InlayHintParams) -> list[lsp.InlayHint] | None:
        buffer = workspace.get(params.text_document.uri)
        if not buffer:
            return None
        return views.inlay_hints(buffer, params.range, server.workspace.position_codec)

    @server.feature(lsp.TEXT_DOCUMENT_HOVER)
    def hover(params: lsp.HoverParams) -> lsp.Hover | None:
        buffer = workspace.get(params.text_document.uri)
        if not buffer:
            return None
        formats = workspace.editor.capability("text_document.hover.content_format") or ()
        return views.hover(buffer, params.position.line, markdown=lsp.MarkupKind.Markdown in formats)

    @server.feature(lsp.TEXT_DOCUMENT_INLINE_COMPLETION, lsp.InlineCompletionOptions())
    def inline_completions(params: lsp.InlineCompletionParams) -> list[lsp.InlineCompletionItem] | None:
        buffer = workspace.get(params.text_document.uri)
        if not buffer:
            return None
        invoked = params.context.trigger_kind == lsp.InlineCompletionTriggerKind.Invoked
        return views.inline_completions(buffer, params.position.line, invoked, server.workspace.position_codec)


def _includes_our_actions(kind: str) -> bool:
    """Kinds of code action form a dotted hierarchy, with the empty kind at its root."""
    return kind in ("", views.ACTION_KIND) or views.ACTION_KIND.startswith(f"{kind}.")


def _command_handler(workspace: Workspace, command: Command) -> Callable[..., Awaitable[None]]:
    """Wrap a command for pygls. Any error, even in its argument, is shown to the user as a message."""

    async def run(arguments: tuple[object, ...]) -> None:
        await command(workspace, Target.read(workspace, arguments))

    async def handle(_: LanguageServer, *arguments: object) -> None:
        await workspace.run_showing_errors(run(arguments))

    return handle


def _exit_when_editor_does(editor_pid: int, editor: Editor) -> None:
    """Watch the editor's process.

    Waiting for the end of standard input is not enough, since a child of the editor may hold the pipe open.
    """

    def exit_now() -> None:
        editor.remove_previews()
        os._exit(0)  # an orderly exit would wait for the thread that reads standard input

    # An editor outside this container has no process here, and only Linux has `pidfd_open`.
    with contextlib.suppress(OSError, AttributeError):
        asyncio.get_running_loop().add_reader(os.pidfd_open(editor_pid), exit_now)
