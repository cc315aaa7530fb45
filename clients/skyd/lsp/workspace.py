"""The buffers that are open, and keeping the editor in step with the searches on them."""

import asyncio
import logging
from collections.abc import Coroutine
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from pygls.uris import to_fs_path

from skyd._requests import function
from skyd.lsp import text as wording
from skyd.lsp import views
from skyd.lsp.buffers import Buffer, Text
from skyd.lsp.editor import Editor, Progress
from skyd.lsp.sync import Daemon, FileSync, SearchSnapshot
from skyd_protocol.errors import SkydError
from skyd_protocol.states import State

log = logging.getLogger(__name__)


@dataclass
class _Open:
    """`drawn` is what the editor was last told to show, and `progress` has an entry for each running search."""

    buffer: Buffer
    following: asyncio.Task[object] | None
    drawn: dict[str, Any] | None = None
    progress: dict[str, Progress] = field(default_factory=dict)


class Workspace:
    def __init__(self, editor: Editor, daemon: Daemon) -> None:
        self.editor = editor
        self.daemon = daemon
        self._open: dict[str, _Open] = {}
        self._tasks: set[asyncio.Task[object]] = set()

    def get(self, uri: str) -> Buffer | None:
        """Editors differ in what they escape in a URI, even with themselves."""
        opened = self._open.get(unquote(uri))
        return opened.buffer if opened else None

    def open(self, uri: str, text: Text) -> None:
        self.close(uri)
        path = function.real_path(Path(file)) if (file := to_fs_path(uri)) else None
        follower = FileSync(self.daemon, partial(self.redraw, uri), self.editor.complain_once)
        buffer = Buffer(uri, path, text, follower)
        following = self.spawn(follower.follow(path)) if path else None
        self._open[unquote(uri)] = _Open(buffer, following)

    def change(self, uri: str, text: Text) -> None:
        if buffer := self.get(uri):
            buffer.text = text
            self.redraw(uri)

    def close(self, uri: str) -> None:
        """Its searches go on."""
        if opened := self._open.pop(unquote(uri), None):
            if opened.following:
                opened.following.cancel()
            for progress in opened.progress.values():
                progress.close()

    def redraw(self, uri: str) -> None:
        if not (opened := self._open.get(unquote(uri))):
            return
        opened.buffer.announce()
        if (state := views.state(opened.buffer)) != opened.drawn:
            opened.drawn = state
            self.editor.redraw(state)
        self._show_progress(opened)

    def spawn(self, work: Coroutine[Any, Any, object]) -> asyncio.Task[object]:
        task = asyncio.create_task(self.reporting(work))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    async def reporting(self, work: Coroutine[Any, Any, object]) -> object:
        """Editors hide the error of a request or show it raw, so what goes wrong is told as a message."""
        try:
            return await work
        except SkydError as error:
            self.editor.complain(error)
        except Exception as error:
            log.exception("The language server failed")
            self.editor.complain(SkydError(f"skyd failed with {type(error).__name__}; see the language server's log."))
        return None

    def tell_result(self, found: SearchSnapshot, uri: str) -> None:
        """Whoever stopped a search knows of it."""
        if found.summary.state is State.DONE:
            self.editor.say(wording.account(found))
        elif found.summary.state is not State.STOPPED:
            resume = {"title": "Resume", "command": "skyd.resume", "target": {"uri": uri, "ref": found.summary.ref}}
            self.editor.tell_problem(wording.account(found), resume, is_error=False)

    def _show_progress(self, opened: _Open) -> None:
        searches = opened.buffer.searches()
        driven = {ref: each for ref, each in searches.items() if each.summary.driven}
        for ref in opened.progress.keys() - driven.keys():
            opened.progress.pop(ref).close()
            if ref in searches and not searches[ref].running:
                self.tell_result(searches[ref], opened.buffer.uri)
        for ref, found in driven.items():
            message = found.notice or wording.figures(found)
            if ref not in opened.progress:
                title = f"Evolving {found.summary.problem.name}"
                opened.progress[ref] = Progress(self.editor, title, message, partial(self._stop, ref))
            opened.progress[ref].report(message)

    def _stop(self, ref: str) -> None:
        self.spawn(self.daemon.asking.stop(ref))
