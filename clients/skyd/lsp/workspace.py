"""Holds the open buffers, and keeps the editor in step with the searches on them."""

import asyncio
import logging
from collections.abc import Coroutine
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from pygls.uris import to_fs_path

from skyd._requests import function, function_env
from skyd.lsp import text, views
from skyd.lsp.buffers import Buffer, BufferText
from skyd.lsp.editor import Button, Editor, Progress
from skyd.lsp.profiled import Profiled
from skyd.lsp.snapshot import SearchSnapshot
from skyd.lsp.sync import DaemonClients, FileSync
from skyd_protocol.errors import ProviderError, SkydError
from skyd_protocol.specs import FunctionSpec, WorkloadSpec
from skyd_protocol.states import State, StopReason

log = logging.getLogger(__name__)


@dataclass
class _OpenFile:
    """A buffer, and what must be ended when it closes."""

    buffer: Buffer
    sync_task: asyncio.Task[object] | None
    """None if the buffer has no file."""
    drawn_state: dict[str, Any] | None = None
    """What the editor was last told to show."""
    progress_by_ref: dict[str, Progress] = field(default_factory=dict)
    """An indicator for each search that the daemon is working on."""


class Workspace:
    """The state of the server: its editor, its daemon, the open buffers and the tasks in the background."""

    def __init__(self, editor: Editor, daemon: DaemonClients) -> None:
        self.editor = editor
        self.daemon = daemon
        self.profiled: Profiled | None = None
        self._files: dict[str, _OpenFile] = {}
        """By unquoted URI, since even one editor does not always escape the same characters."""
        self._tasks: set[asyncio.Task[object]] = set()

    def get(self, uri: str) -> Buffer | None:
        file = self._files.get(unquote(uri))
        return file.buffer if file else None

    def buffer_of(self, path: Path) -> Buffer | None:
        buffers = (file.buffer for file in self._files.values())
        return next((buffer for buffer in buffers if buffer.path and buffer.path.resolve() == path), None)

    def open(self, uri: str, buffer_text: BufferText) -> None:
        self.close(uri)
        file_name = to_fs_path(uri)
        path = function.real_path(Path(file_name)) if file_name else None
        sync = FileSync(self.daemon, on_change=partial(self.redraw, uri), on_error=self.editor.show_error_once)
        sync_task = self.spawn(sync.follow(path)) if path else None
        self._files[unquote(uri)] = _OpenFile(Buffer(uri, path, buffer_text, sync), sync_task)

    def change(self, uri: str, buffer_text: BufferText) -> None:
        buffer = self.get(uri)
        if buffer:
            buffer.text = buffer_text
            self.redraw(uri)

    def close(self, uri: str) -> None:
        """Forget a buffer. Its searches go on in the daemon."""
        file = self._files.pop(unquote(uri), None)
        if not file:
            return
        if file.sync_task:
            file.sync_task.cancel()
        for progress in file.progress_by_ref.values():
            progress.close()

    def redraw(self, uri: str) -> None:
        """Bring the editor up to date, after a buffer's text or one of its searches has changed."""
        file = self._files.get(unquote(uri))
        if not file:
            return
        file.buffer.notify_change()
        state = views.state(file.buffer)
        if state != file.drawn_state:
            file.drawn_state = state
            self.editor.redraw(state)
        self._update_progress(file)

    def redraw_all(self) -> None:
        """Bring the editor up to date, after what was profiled has changed."""
        for uri, file in self._files.items():
            file.drawn_state = None
            self.redraw(uri)

    async def variables_of(self, ref: str, uri: str) -> dict[str, str]:
        """Return what the editor and its settings have of a search's variables."""
        spec = await self.daemon.client.definition(ref)
        if not isinstance(spec, FunctionSpec | WorkloadSpec) or not spec.passed:
            return {}
        in_editor = await self.editor.read_settings(uri)
        return function_env.values_again(spec, in_editor=in_editor.get("env", ()))

    def spawn(self, work: Coroutine[Any, Any, object]) -> asyncio.Task[object]:
        """Run work in the background, and show the user any error."""
        task = asyncio.create_task(self.run_showing_errors(work))
        self._tasks.add(task)  # asyncio keeps only a weak reference
        task.add_done_callback(self._tasks.discard)
        return task

    async def run_showing_errors(self, work: Coroutine[Any, Any, object]) -> object:
        """Await the work, and show any error as a message. Editors hide the error of a request, or show it raw."""
        try:
            return await work
        except SkydError as error:
            self.editor.show_error(error)
        except Exception as error:
            log.exception("The language server failed")
            message = f"skyd failed with {type(error).__name__}; see the language server's log."
            self.editor.show_error(SkydError(message))
        return None

    def show_result(self, search: SearchSnapshot, uri: str) -> None:
        """Tell the user how a search has ended, unless it was stopped: whoever stopped it knows."""
        if search.summary.state is State.DONE:
            self.editor.show_message(text.describe_search(search))
        elif search.summary.state is not State.STOPPED:
            resume = Button("Resume", "skyd.resume", {"uri": uri, "ref": search.ref})
            is_model_at_fault = (
                search.summary.cause == ProviderError.code or search.summary.stop_reason is StopReason.UNUSABLE_REPLIES
            )
            description = text.describe_search(search)
            self.editor.show_problem(description, resume, is_error=False, offer_settings=is_model_at_fault)

    def _update_progress(self, file: _OpenFile) -> None:
        """Show progress for each search that the daemon is working on, and the result of any that has just ended."""
        searches = file.buffer.searches()
        active = {ref: search for ref, search in searches.items() if search.summary.driven}
        for ref in file.progress_by_ref.keys() - active.keys():
            file.progress_by_ref.pop(ref).close()
            if ref in searches and not searches[ref].running:
                self.show_result(searches[ref], file.buffer.uri)

        for ref, search in active.items():
            message = search.notice or text.progress_line(search)
            if ref not in file.progress_by_ref:
                title = f"Evolving {search.function_name}"
                file.progress_by_ref[ref] = Progress(self.editor, title, message, on_cancel=partial(self._stop, ref))
            file.progress_by_ref[ref].report(message)

    def _stop(self, ref: str) -> None:
        self.spawn(self.daemon.client.stop(ref))
