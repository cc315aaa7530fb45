"""An editor made of pytest-lsp's client: it keeps buffers, applies edits to them, and waits on what it is told."""

import asyncio
import contextlib
import re
from pathlib import Path

import pytest_lsp
from lsprotocol import types as lsp
from pygls.protocol import default_converter
from pygls.uris import to_fs_path
from pytest_lsp.client import DEFAULT_CLIENT_FEATURES, register_lsp_features

CODECS = {"utf-8": ("utf-8", 1), "utf-16": ("utf-16-le", 2)}


def capabilities(encoding, guards, extension):
    return default_converter().structure(
        {
            "experimental": {"skydGuardsSettings": guards, "skydButtons": extension, "skydAsksForCalls": extension},
            "general": {"positionEncodings": [encoding]},
            "window": {"workDoneProgress": True, "showDocument": {"support": True}},
            "textDocument": {"hover": {"contentFormat": ["markdown"]}},
            "workspace": {
                "applyEdit": True,
                "configuration": True,
                "workspaceEdit": {"documentChanges": True},
                "codeLens": {"refreshSupport": True},
            },
        },
        lsp.ClientCapabilities,
    )


@contextlib.asynccontextmanager
async def editing(skyd, encoding="utf-16", guards=True, extension=False, **settings):
    editor = Editor(encoding, settings)
    await editor.client.start_io(*skyd.command, "lsp", env=skyd.environment)
    try:
        await editor.client.initialize_session(lsp.InitializeParams(capabilities(encoding, guards, extension)))
        yield editor
    finally:
        await editor.client.shutdown_session()
        await editor.client.stop()


class Editor:
    """With `drops_edits`, it says that it applied an edit and does not, as Neovim does with a stale one."""

    def __init__(self, encoding, settings):
        self.settings = settings
        self.buffers = {}
        self.edits = []
        self.messages = []
        self.progress = []
        self.questions, self.answers, self.buttons = [], [], []
        self.drops_edits = False
        self._encoding = encoding
        self._news = asyncio.Event()
        self.client = pytest_lsp.LanguageClient(converter_factory=default_converter)
        features = {
            lsp.WORKSPACE_CONFIGURATION: lambda params: [self.settings],
            lsp.WORKSPACE_APPLY_EDIT: lambda params: self._apply(params.edit),
            lsp.WORKSPACE_CODE_LENS_REFRESH: lambda *_: self._news.set(),
            lsp.WINDOW_SHOW_MESSAGE: lambda params: self._hear(self.messages, params.message),
            lsp.PROGRESS: lambda params: self._hear(self.progress, {"token": params.token, **params.value}),
            "skyd/askForCall": lambda params: self._answer(params),
            "skyd/problem": lambda params: self._hear_problem(params),
        }
        register_lsp_features(self.client, DEFAULT_CLIENT_FEATURES | features)

    def open(self, path, text=None):
        buffer = Buffer(self, path if isinstance(path, str) else path.as_uri(), text or path.read_bytes().decode())
        self.buffers[buffer.uri] = buffer
        self.client.text_document_did_open(
            lsp.DidOpenTextDocumentParams(lsp.TextDocumentItem(buffer.uri, "python", 0, buffer.text))
        )
        return buffer

    async def run(self, command, *arguments):
        await self.client.workspace_execute_command_async(lsp.ExecuteCommandParams(command, list(arguments)))

    async def until(self, look):
        """What `look` finds, once it finds anything. It looks again only when the server has said something."""
        async with asyncio.timeout(90):
            while True:
                self._news.clear()
                if found := await look():
                    return found
                await self._news.wait()

    async def told(self, pattern):
        async def look():
            return next((each for each in self.messages if re.search(pattern, each)), None)

        try:
            message = await self.until(look)
        except TimeoutError:
            raise AssertionError(f"no message has {pattern!r}: {self.messages}") from None
        self.messages.remove(message)
        return message

    def offset(self, text, position):
        codec, width = CODECS[self._encoding]
        lines = re.split(r"(?<=\n)", text)
        head = lines[position.line].encode(codec)[: position.character * width].decode(codec)
        return sum(map(len, lines[: position.line])) + len(head)

    def _hear(self, heard, news):
        heard.append(news)
        self._news.set()

    def _answer(self, question):
        self.questions.append(question)
        return self.answers.pop(0) if self.answers else None

    def _hear_problem(self, problem):
        self.buttons = [each.title for each in problem.buttons]
        self._hear(self.messages, problem.message)

    def _apply(self, edit):
        self.edits.append([each for change in edit.document_changes for each in change.edits])
        for change in edit.document_changes:
            uri, version = change.text_document.uri, change.text_document.version
            buffer = self.buffers[uri] if version is not None else self.open(Path(to_fs_path(uri)))
            assert version in (None, buffer.version)
            if not self.drops_edits:
                buffer.replace(*((each.range, each.new_text) for each in change.edits))
        return lsp.ApplyWorkspaceEditResult(True)


class Buffer:
    def __init__(self, editor, uri, text):
        self.uri = uri
        self.text = text
        self.version = 0
        self._editor = editor
        self._client = editor.client
        self._id = lsp.TextDocumentIdentifier(uri)

    def type(self, text):
        self.text, self.version = text, self.version + 1
        document = lsp.VersionedTextDocumentIdentifier(self.version, self.uri)
        change = lsp.TextDocumentContentChangeWholeDocument(text)
        self._client.text_document_did_change(lsp.DidChangeTextDocumentParams(document, [change]))

    def replace(self, *edits):
        text, offset = self.text, self._editor.offset
        for where, new in reversed(edits):
            text = text[: offset(self.text, where.start)] + new + text[offset(self.text, where.end) :]
        self.type(text)

    def close(self):
        self._client.text_document_did_close(lsp.DidCloseTextDocumentParams(self._id))

    async def lenses(self):
        return list(await self._client.text_document_code_lens_async(lsp.CodeLensParams(self._id)))

    async def titles(self):
        return [each.command.title for each in await self.lenses()]

    async def lens(self, pattern):
        async def look():
            return next((each for each in await self.lenses() if re.search(pattern, each.command.title)), None)

        try:
            return await self._editor.until(look)
        except TimeoutError:
            raise AssertionError(f"no lens has {pattern!r}: {await self.titles()} {self._editor.messages}") from None

    async def no_lenses(self):
        async def look():
            return not await self.lenses()

        await self._editor.until(look)

    async def click(self, pattern):
        command = (await self.lens(pattern)).command
        await self._editor.run(command.command, *command.arguments)

    async def actions(self, line, only=None):
        where = lsp.Range(lsp.Position(line, 0), lsp.Position(line, 0))
        params = lsp.CodeActionParams(self._id, where, lsp.CodeActionContext([], only))
        return list(await self._client.text_document_code_action_async(params))

    async def evolve(self, line):
        (action,) = [each for each in await self.actions(line) if each.command == "skyd.evolve"]
        await self._editor.run(action.command, *action.arguments)

    async def hover(self, line):
        found = await self._client.text_document_hover_async(lsp.HoverParams(self._id, lsp.Position(line, 4)))
        return found and found.contents.value

    async def hints(self):
        everything = lsp.Range(lsp.Position(0, 0), lsp.Position(self.text.count("\n") + 1, 0))
        return list(await self._client.text_document_inlay_hint_async(lsp.InlayHintParams(self._id, everything)))

    async def ghosts(self, line):
        context = lsp.InlineCompletionContext(lsp.InlineCompletionTriggerKind.Automatic)
        params = lsp.InlineCompletionParams(context, self._id, lsp.Position(line, 0))
        return list(await self._client.text_document_inline_completion_async(params))
