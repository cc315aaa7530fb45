"""The pygls server: each handler passes a message on to the workspace, a view or a command."""

import asyncio
import contextlib
import os
from collections.abc import Awaitable, Callable

from lsprotocol import types as lsp
from pygls.lsp.server import LanguageServer

from skyd import __version__
from skyd.lsp import views
from skyd.lsp.buffers import Text
from skyd.lsp.commands import COMMANDS, Command
from skyd.lsp.editor import Editor
from skyd.lsp.protocol import StrictProtocol
from skyd.lsp.sync import Daemon
from skyd.lsp.targets import Target
from skyd.lsp.workspace import Workspace


def serve() -> None:
    # Whole texts, since pygls applies partial changes to lines that it also splits at form feeds.
    server = LanguageServer("skyd", __version__, lsp.TextDocumentSyncKind.Full, protocol_cls=StrictProtocol)
    workspace = Workspace(Editor(server), Daemon())
    _add_lifecycle(server, workspace)
    _add_views(server, workspace)
    for name, command in COMMANDS.items():
        server.command(name)(_handler(workspace, command))
    try:
        server.start_io()
    finally:
        workspace.editor.clean_up()


def _add_lifecycle(server: LanguageServer, workspace: Workspace) -> None:
    @server.feature(lsp.INITIALIZE)
    def initialize(params: lsp.InitializeParams) -> None:
        workspace.editor.options = params.initialization_options
        workspace.editor.name = params.client_info.name if params.client_info else ""
        if params.process_id:
            _exit_with(params.process_id, workspace.editor)

    @server.feature(lsp.WORKSPACE_DID_CHANGE_CONFIGURATION)
    def configure(params: lsp.DidChangeConfigurationParams) -> None:
        if isinstance(params.settings, dict) and "skyd" in params.settings:
            workspace.editor.pushed = params.settings["skyd"]

    @server.feature(lsp.TEXT_DOCUMENT_DID_OPEN)
    def opened(params: lsp.DidOpenTextDocumentParams) -> None:
        document = params.text_document
        workspace.open(document.uri, Text(document.text, document.version))

    @server.feature(lsp.TEXT_DOCUMENT_DID_CHANGE)
    def changed(params: lsp.DidChangeTextDocumentParams) -> None:
        document = params.text_document
        workspace.change(document.uri, Text(server.workspace.get_text_document(document.uri).source, document.version))

    @server.feature(lsp.TEXT_DOCUMENT_DID_CLOSE)
    def closed(params: lsp.DidCloseTextDocumentParams) -> None:
        workspace.close(params.text_document.uri)


def _add_views(server: LanguageServer, workspace: Workspace) -> None:
    @server.feature(lsp.TEXT_DOCUMENT_CODE_LENS)
    def lenses(params: lsp.CodeLensParams) -> list[lsp.CodeLens] | None:
        buffer = workspace.get(params.text_document.uri)
        return views.lenses(buffer) if buffer else None

    @server.feature(lsp.TEXT_DOCUMENT_CODE_ACTION, lsp.CodeActionOptions([views.ACTION_KIND]))
    def actions(params: lsp.CodeActionParams) -> list[lsp.CodeAction | lsp.Command] | None:
        buffer, only = workspace.get(params.text_document.uri), params.context.only
        if only and not any(not kind or f"{views.ACTION_KIND}.".startswith(f"{kind}.") for kind in only):
            return []
        return views.actions(buffer, params.range.start.line, with_kind=bool(only)) if buffer else None

    @server.feature(lsp.TEXT_DOCUMENT_INLAY_HINT)
    def hints(params: lsp.InlayHintParams) -> list[lsp.InlayHint] | None:
        buffer = workspace.get(params.text_document.uri)
        return views.hints(buffer, params.range, server.workspace.position_codec) if buffer else None

    @server.feature(lsp.TEXT_DOCUMENT_HOVER)
    def hover(params: lsp.HoverParams) -> lsp.Hover | None:
        buffer = workspace.get(params.text_document.uri)
        formats = workspace.editor.can("text_document.hover.content_format") or ()
        return views.hover(buffer, params.position.line, lsp.MarkupKind.Markdown in formats) if buffer else None

    @server.feature(lsp.TEXT_DOCUMENT_INLINE_COMPLETION, lsp.InlineCompletionOptions())
    def ghosts(params: lsp.InlineCompletionParams) -> list[lsp.InlineCompletionItem] | None:
        buffer = workspace.get(params.text_document.uri)
        invoked = params.context.trigger_kind == lsp.InlineCompletionTriggerKind.Invoked
        return views.ghosts(buffer, params.position.line, invoked, server.workspace.position_codec) if buffer else None


def _handler(workspace: Workspace, command: Command) -> Callable[..., Awaitable[None]]:
    async def run(arguments: tuple[object, ...]) -> None:
        await command(workspace, Target.read(workspace, arguments))

    async def handle(_: LanguageServer, *arguments: object) -> None:
        await workspace.reporting(run(arguments))

    return handle


def _exit_with(process: int, editor: Editor) -> None:
    """The end of standard input is not enough: a child of the editor may hold the pipe open."""

    def leave() -> None:
        editor.clean_up()
        os._exit(0)  # an orderly exit would wait for the thread that reads standard input

    # An editor outside this container has no process here.
    with contextlib.suppress(OSError, AttributeError):
        asyncio.get_running_loop().add_reader(os.pidfd_open(process), leave)
