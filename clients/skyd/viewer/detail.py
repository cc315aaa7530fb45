"""The pane with tabs: the chosen candidate's diff, evidence, prompt and reply, and the search's log."""

import asyncio
from enum import StrEnum
from typing import NamedTuple

from textual import work
from textual.content import Content
from textual.geometry import Size
from textual.scroll_view import ScrollView
from textual.strip import Strip

from skyd._live.state import ViewerState
from skyd._text.wording import Row
from skyd.client import AsyncClient
from skyd.reporting import facts
from skyd.viewer import text
from skyd_protocol.errors import SkydError
from skyd_protocol.records import Candidate, is_picture

_LABEL_WIDTH = 12


class Tab(StrEnum):
    DIFF = "Diff"
    EVIDENCE = "Evidence"
    PROMPT = "Prompt"
    REPLY = "Reply"
    LOG = "Log"


_TABS = list(Tab)


class _Page(NamedTuple):
    """What a tab shows: a caption for its border, and lines that are wrapped to fit."""

    caption: str
    rows: list[Content]


class Detail(ScrollView, can_focus=True):
    def __init__(self, state: ViewerState, client: AsyncClient) -> None:
        super().__init__()
        self.drawn = asyncio.Event()
        """Set once the first page is on the screen."""
        self._state = state
        self._client = client
        self._rows: list[Content] = []
        self._candidate: Candidate | None = None
        self._tab = Tab.DIFF
        self._diffs_against_parent = False
        self._drawn_from: object = None
        self._subject: tuple[Tab, str] | None = None
        """The tab and caption on show. The scroll position is kept for as long as they stay the same."""

    def show(self, candidate: Candidate | None) -> None:
        """Show a candidate, and redraw if anything that the open tab depends on has changed."""
        self._candidate = candidate
        state = self._state
        contents: object
        if self._tab is Tab.LOG:
            contents = list(state.log)
        else:
            contents = (candidate, self._diffs_against_parent, state.sync_error, state.summary.added_calls)
        inputs = (self._tab, contents, self._width)
        if self._width and inputs != self._drawn_from:
            self._drawn_from = inputs
            self.border_title = Content().join([self._tab_label(index, tab) for index, tab in enumerate(_TABS)])
            self._draw()

    def open_tab(self, index: int) -> None:
        self._tab = _TABS[index % len(_TABS)]
        self.show(self._candidate)

    def move_tab(self, steps: int) -> None:
        self.open_tab(_TABS.index(self._tab) + steps)

    def toggle_diff_base(self) -> None:
        """Switch the diff between the parent and the original. From another tab, only open the diff."""
        if self._tab is Tab.DIFF:
            self._diffs_against_parent = not self._diffs_against_parent
        self.open_tab(_TABS.index(Tab.DIFF))

    def on_resize(self) -> None:
        self.show(self._candidate)

    def render_line(self, y: int) -> Strip:
        row = self.scroll_offset.y + y
        return text.strip(self, self._rows[row] if row < len(self._rows) else Content())

    @property
    def _width(self) -> int:
        return self.scrollable_content_region.width

    def _tab_label(self, index: int, tab: Tab) -> Content:
        style = "bold reverse" if tab is self._tab else "$foreground 70%"
        return Content(f" {index + 1} {tab} ").stylize(style).stylize(f"@click=screen.tab({index})")

    @work(exclusive=True)
    async def _draw(self) -> None:
        tab = self._tab
        was_at_end = self.is_vertical_scroll_end
        page = await self._page(tab, self._candidate)
        self._rows = page.rows
        self.border_subtitle = text.line(page.caption)
        self.virtual_size = Size(0, len(page.rows))

        is_new_subject = self._subject != (tab, page.caption)
        self._subject = (tab, page.caption)
        if is_new_subject or (tab is Tab.LOG and was_at_end):
            self.scroll_to(y=len(page.rows) if tab is Tab.LOG else 0, animate=False, force=True, immediate=True)
        self.refresh()
        self.call_after_refresh(self.drawn.set)

    async def _page(self, tab: Tab, candidate: Candidate | None) -> _Page:
        rows = []
        if tab is Tab.LOG:
            for line in self._state.log:
                rows += text.wrapped(text.line(line.text, line.tone), self._width)
        elif candidate:
            try:
                return await self._candidate_page(tab, candidate)
            except SkydError as error:
                rows = self._remark(str(error))
        return _Page("", rows or self._remark("Nothing yet."))

    async def _candidate_page(self, tab: Tab, candidate: Candidate) -> _Page:
        summary, candidate_id = self._state.summary, candidate.candidate_id
        if tab is Tab.DIFF and not candidate.operator.is_starting_point:
            return await self._diff_page(candidate)

        texts = await self._client.source(summary.ref, candidate_id, diff=False)
        if tab is Tab.DIFF:  # a starting point has nothing to be compared with
            code = await asyncio.to_thread(text.code, texts.source or "", summary.problem.language)
            lines = text.wrapped(code, self._width) if code else self._remark("It has no source.")
            return _Page(f"{candidate_id} as given", lines)
        if tab is Tab.EVIDENCE:
            rows = [("Result", facts.short_result(candidate, summary)), *facts.candidate_rows(candidate, summary)]
            rows += [
                (name, "[a picture]" if is_picture(artifact) else str(artifact))
                for name, artifact in texts.artifacts.items()
            ]
            return _Page(candidate_id, self._table(rows))
        message = texts.prompt if tab is Tab.PROMPT else texts.reply
        if not message:
            return _Page(candidate_id, self._remark("No model wrote this candidate."))
        return _Page(candidate_id, text.wrapped(text.block(message), self._width))

    async def _diff_page(self, candidate: Candidate) -> _Page:
        summary, candidate_id = self._state.summary, candidate.candidate_id
        change = await self._client.change(summary.ref, candidate_id, original=not self._diffs_against_parent)
        if not candidate.parent_id:
            caption = f"{candidate_id} against the original"
        elif self._diffs_against_parent:
            caption = f"{candidate_id} against {candidate.parent_id} · d: original"
        else:
            caption = f"{candidate_id} against the original · d: parent"

        rows = await asyncio.to_thread(text.diff, change, summary.problem.language, self._width)
        rows = rows or self._remark("No change.")
        if candidate.error:
            rows = text.wrapped(text.line(facts.detail(candidate), "bad"), self._width) + rows
        return _Page(caption, rows)

    def _remark(self, remark: str) -> list[Content]:
        return text.wrapped(text.line(remark, "quiet"), self._width)

    def _table(self, rows: list[Row]) -> list[Content]:
        """Lay out labels and texts in two columns. Each text wraps within its own column."""
        lines = []
        for label, body in rows:
            for index, part in enumerate(text.wrapped(text.block(body.rstrip()), self._width - _LABEL_WIDTH)):
                margin = text.line(label if index == 0 else "", "quiet")
                lines.append(margin.truncate(_LABEL_WIDTH - 1, ellipsis=True, pad=True) + " " + part)
        return lines
