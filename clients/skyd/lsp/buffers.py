"""An open file: its text as the editor has it, and where the searches on it stand in that text."""

import asyncio
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from skyd.lsp.snapshot import FasterCandidate, SearchSnapshot
from skyd.lsp.sync import FileSync
from skyd_protocol.outline import Function, Original, Outline


@dataclass(frozen=True)
class BufferText:
    """One version of a buffer's text."""

    content: str
    version: int

    @cached_property
    def outline(self) -> Outline:
        return Outline(self.content)


@dataclass(frozen=True)
class SearchAnchor:
    """A search, tied to its function as that stands in the buffer."""

    search: SearchSnapshot
    function: Function
    shown: FasterCandidate | None
    """The candidate that the user is looking at."""

    @property
    def ref(self) -> str:
        return self.search.ref

    @property
    def stale(self) -> bool:
        """Whether the function has been edited since the search started."""
        return self.function.text != self.search.original.function.text

    @property
    def needs_new_search(self) -> bool:
        """Whether only a new search can give the function a candidate."""
        return self.stale or self.search.withdrawal is not None


class Buffer:
    """A file that is open in the editor. Its `path` is None if it has never been saved."""

    def __init__(self, uri: str, path: Path | None, text: BufferText, sync: FileSync) -> None:
        self.uri = uri
        self.path = path
        self.text = text
        self.sync = sync
        self.browsed_to: dict[str, str] = {}
        """For each ref, the id of the candidate that the user has browsed to."""
        self.start_tasks: dict[Original, asyncio.Task[object]] = {}
        """For each function whose search is still being started, the task that starts it."""
        self.accept_under_way: object = None
        """The argument of the accept command that is running, if one is."""
        self.taken_ghost_text = ""
        """The ghost text that the user last took. An accept that fails, or is half undone, leaves it in the buffer."""
        self.refs_with_edit_sent: set[str] = set()
        """The searches whose edit has been sent to the editor. The daemon is told only once the edit shows."""
        self._changed = asyncio.Event()

    def notify_change(self) -> None:
        """Wake everything that waits in `next_change`."""
        self._changed.set()
        self._changed = asyncio.Event()

    async def next_change(self) -> None:
        """Wait for the text or a search to change."""
        await self._changed.wait()

    def searches(self) -> dict[str, SearchSnapshot]:
        """Return the searches on the file by ref, as they stand for the buffer's text."""
        return {ref: search.for_buffer(self.text.content) for ref, search in self.sync.searches.items()}

    def earlier_calls(self, function: Function) -> tuple[str, ...]:
        """Return the example calls of the last search on a function of this name, even if it no longer shows."""
        for search in self.sync.searches.values():
            if search.function_name == function.name:
                return search.calls + search.summary.added_calls
        return ()

    def starting_functions(self) -> dict[Function, asyncio.Task[object]]:
        """Return the entries of `start_tasks` by each function as it stands in the buffer."""
        tasks = {}
        for original, task in self.start_tasks.items():
            function = self.text.outline.find(original)
            if function:
                tasks[function] = task
        return tasks

    def anchors(self) -> list[SearchAnchor]:
        """Return the searches that show in the buffer, from the top of the file down."""
        starting = self.starting_functions()
        anchors = []
        for search in self.searches().values():
            if search.summary.dismissed and not search.summary.accepted:
                continue
            function = self.text.outline.find(search.original)
            if not function or function in starting:
                continue
            anchor = SearchAnchor(search, function, self.shown_candidate(search))
            # An accepted search is hidden only while the function differs from the original. So it shows again if the
            # edit is undone, or was never saved.
            was_accepted = search.summary.accepted or search.ref in self.refs_with_edit_sent
            if not (was_accepted and anchor.stale):
                anchors.append(anchor)
        return sorted(anchors, key=lambda anchor: anchor.function.first)

    def anchor_at(self, line: int) -> SearchAnchor | None:
        for anchor in self.anchors():
            if line in anchor.function:
                return anchor
        return None

    def orphaned_searches(self) -> list[SearchSnapshot]:
        """Return the running searches whose function has been renamed or removed."""
        outline = self.text.outline
        return [
            search for search in self.sync.searches.values() if search.running and not outline.find(search.original)
        ]

    def line_for_orphan(self, search: SearchSnapshot) -> int:
        """Return the first line of whatever stands where the function of an orphaned search stood."""
        outline = self.text.outline
        old_line = min(search.original.function.header, len(outline.lines) - 1)
        function = outline.pick(None, old_line)
        return function.first if function else old_line

    def shown_candidate(self, search: SearchSnapshot) -> FasterCandidate | None:
        """Return the candidate that the user has browsed to, or else the best one."""
        if not search.candidates:
            return None
        return search.candidate(self.browsed_to.get(search.ref)) or search.ranked[0]
