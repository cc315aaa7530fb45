"""An open file: its text as the editor has it, and where the searches on it stand in that text."""

import asyncio
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from skyd.lsp.sync import FasterCandidate, FileSync, SearchSnapshot
from skyd_protocol.outline import Function, Original, Outline


@dataclass(frozen=True)
class Text:
    """One version of a buffer."""

    content: str
    version: int

    @cached_property
    def outline(self) -> Outline:
        return Outline(self.content)


@dataclass(frozen=True)
class SearchAnchor:
    """A search, on its function as that is now. `shown` is the rewrite that the user is looking at."""

    found: SearchSnapshot
    function: Function
    shown: FasterCandidate | None

    @property
    def ref(self) -> str:
        return self.found.summary.ref

    @property
    def is_outdated(self) -> bool:
        """Whether only a new search can give the function a candidate."""
        return self.stale or self.found.withdrawal is not None

    @property
    def stale(self) -> bool:
        return self.function.text != self.found.original.function.text


class Buffer:
    """`path` is None until the buffer has been given a file."""

    def __init__(self, uri: str, path: Path | None, text: Text, follower: FileSync) -> None:
        self.uri = uri
        self.path = path
        self.text = text
        self.follower = follower
        self.chosen: dict[str, str] = {}
        """For each ref, the candidate that the user has browsed to."""
        self.starting: dict[Original, asyncio.Task[object]] = {}
        """The functions whose searches are still being opened."""
        self.accepting: object = None
        """The argument of the accept that is under way."""
        self.ghost = ""
        """The ghost text that was last taken. It is left behind by an accept that fails, or is half undone."""
        self.accepted: set[str] = set()
        """The refs whose edits have been sent, which the daemon hears of only once they show."""
        self._changed = asyncio.Event()

    def announce(self) -> None:
        self._changed.set()
        self._changed = asyncio.Event()

    async def next_change(self) -> None:
        """Wait for the text or a search to change."""
        await self._changed.wait()

    def searches(self) -> dict[str, SearchSnapshot]:
        return {ref: each.within(self.text.content) for ref, each in self.follower.found.items()}

    def example_calls(self, function: Function) -> tuple[str, ...]:
        """Those of the last search on a function of that name, even if that no longer shows."""
        for each in self.follower.found.values():
            if each.summary.problem.name == function.name:
                return each.calls + each.summary.added_calls
        return ()

    def preparing(self) -> dict[Function, asyncio.Task[object]]:
        return {found: task for each, task in self.starting.items() if (found := self.text.outline.find(each))}

    def marks(self) -> list[SearchAnchor]:
        """From the top of the file down. An accepted search shows again if the edit is undone, or was never saved."""
        busy = self.preparing()
        candidates = (each for each in self.searches().values() if each.summary.accepted or not each.summary.dismissed)
        marks = [
            SearchAnchor(found, function, self.shown(found))
            for found in candidates
            if (function := self.text.outline.find(found.original)) and function not in busy
        ]
        shown = (
            each for each in marks if not (each.stale and (each.found.summary.accepted or each.ref in self.accepted))
        )
        return sorted(shown, key=lambda each: each.function.first)

    def unseen(self) -> list[SearchSnapshot]:
        """The running searches whose function has been renamed or removed."""
        return [
            each for each in self.follower.found.values() if each.running and not self.text.outline.find(each.original)
        ]

    def line_near(self, found: SearchSnapshot) -> int:
        """For a search that is `unseen`: the first line of whatever stands where its function stood."""
        was = min(found.original.function.header, len(self.text.outline.lines) - 1)
        function = self.text.outline.pick(None, was)
        return function.first if function else was

    def shown(self, found: SearchSnapshot) -> FasterCandidate | None:
        ranked, chosen = found.ranked, self.chosen.get(found.summary.ref)
        return next((each for each in ranked if each.id == chosen), ranked[0] if ranked else None)

    def mark_at(self, line: int) -> SearchAnchor | None:
        return next((each for each in self.marks() if line in each.function), None)
