"""The pane on the chosen candidate: its diff, its evidence, its prompt and reply; and the search's log."""

import asyncio
from enum import StrEnum

from textual import work
from textual.content import Content
from textual.geometry import Size
from textual.scroll_view import ScrollView
from textual.strip import Strip

from skyd.client import AsyncClient
from skyd.reporting import facts
from skyd.viewer import text
from skyd.viewer.state import ViewerState
from skyd_protocol.errors import SkydError
from skyd_protocol.records import Candidate

_LABEL_WIDTH = 12


class Tab(StrEnum):
    DIFF = "Diff"
    EVIDENCE = "Evidence"
    PROMPT = "Prompt"
    REPLY = "Reply"
    LOG = "Log"


class Detail(ScrollView, can_focus=True):
    def __init__(self, picture: ViewerState, client: AsyncClient) -> None:
        super().__init__()
        self.drawn = asyncio.Event()
        self._picture = picture
        self._client = client
        self._rows: list[Content] = []
        self._candidate: Candidate | None = None
        self._tab = Tab.DIFF
        self._against_parent = False
        self._drawn_from: object = None
        self._subject: object = None

    def show(self, candidate: Candidate | None) -> None:
        self._candidate, picture = candidate, self._picture
        outside = picture.trouble, picture.summary.added_calls
        about = list(picture.log) if self._tab is Tab.LOG else (candidate, self._against_parent, outside)
        if self._room and self._drawn_from != (drawn_from := (self._tab, about, self._room)):
            self._drawn_from = drawn_from
            self.border_title = Content().join([self._label(*each) for each in enumerate(Tab)])
            self._draw()

    def open(self, number: int) -> None:
        self._tab = list(Tab)[number % len(Tab)]
        self.show(self._candidate)

    def turn(self, tabs: int) -> None:
        self.open(list(Tab).index(self._tab) + tabs)

    def rebase(self) -> None:
        """From another tab, this only opens the diff."""
        if self._tab is Tab.DIFF:
            self._against_parent = not self._against_parent
        self.open(0)

    def on_resize(self) -> None:
        self.show(self._candidate)

    def render_line(self, y: int) -> Strip:
        number = self.scroll_offset.y + y
        return text.strip(self, self._rows[number] if number < len(self._rows) else Content())

    @property
    def _room(self) -> int:
        return self.scrollable_content_region.width

    def _label(self, number: int, tab: Tab) -> Content:
        style = "bold reverse" if tab is self._tab else "$foreground 70%"
        return Content(f" {number + 1} {tab} ").stylize(style).stylize(f"@click=screen.tab({number})")

    @work(exclusive=True)
    async def _draw(self) -> None:
        candidate, tab, was_at_end = self._candidate, self._tab, self.is_vertical_scroll_end
        caption, rows = "", self._plain("Nothing yet.")
        if tab is Tab.LOG:
            rows = [row for each in self._picture.log for row in text.wrapped(text.line(*each), self._room)] or rows
        elif candidate:
            try:
                caption, rows = await self._about(candidate, tab)
            except SkydError as error:
                rows = self._plain(str(error))
        self.border_subtitle, self._rows, self.virtual_size = text.line(caption), rows, Size(0, len(rows))
        is_new, self._subject = self._subject != (tab, caption), (tab, caption)
        if is_new or (tab is Tab.LOG and was_at_end):
            self.scroll_to(y=len(rows) if tab is Tab.LOG else 0, animate=False, force=True, immediate=True)
        self.refresh()
        self.call_after_refresh(self.drawn.set)

    async def _about(self, candidate: Candidate, tab: Tab) -> tuple[str, list[Content]]:
        summary, name = self._picture.summary, candidate.candidate_id
        if tab is Tab.DIFF and not candidate.operator.is_starting_point:
            return await self._diff(candidate)
        found = await self._client.source(summary.ref, name, diff=False)
        if tab is Tab.EVIDENCE:
            rows = [("Result", facts.short_result(candidate, summary)), *facts.candidate_rows(candidate, summary)]
            return name, self._table([*rows, *((label, str(each)) for label, each in found.artifacts.items())])
        if tab is Tab.DIFF:
            given = await asyncio.to_thread(text.code, found.source or "", summary.problem.language)
            return f"{name} as given", text.wrapped(given, self._room) if given else self._plain("It has no source.")
        if written := found.prompt if tab is Tab.PROMPT else found.reply:
            return name, text.wrapped(text.block(written), self._room)
        return name, self._plain("No model wrote this candidate.")

    async def _diff(self, candidate: Candidate) -> tuple[str, list[Content]]:
        summary, name, parent = self._picture.summary, candidate.candidate_id, candidate.parent_id
        change = await self._client.change(summary.ref, name, original=not self._against_parent)
        base, other = (parent, "original") if parent and self._against_parent else ("the original", "parent")
        rows = await asyncio.to_thread(text.diff, change, summary.problem.language, self._room)
        fault = text.wrapped(text.line(facts.detail(candidate), "bad"), self._room) if candidate.error else []
        return f"{name} against {base}{f' · d: {other}' * bool(parent)}", fault + (rows or self._plain("No change."))

    def _plain(self, remark: str) -> list[Content]:
        return text.wrapped(text.line(remark, "quiet"), self._room)

    def _table(self, rows: list[facts.Row]) -> list[Content]:
        """Each text wraps within its own column."""
        return [
            text.line("" if number else label, "quiet").truncate(_LABEL_WIDTH - 1, ellipsis=True, pad=True) + " " + part
            for label, written in rows
            for number, part in enumerate(text.wrapped(text.block(written.rstrip()), self._room - _LABEL_WIDTH))
        ]
