"""The pane on the chosen candidate: its diff, its evidence, its prompt and reply; and the search's log."""

import asyncio
from enum import StrEnum

from textual import work
from textual.app import ComposeResult
from textual.containers import VerticalScroll
from textual.content import Content
from textual.widgets import Static

from skyd import _wording as wording
from skyd.client import AsyncClient
from skyd.reporting import facts
from skyd.viewer import text
from skyd.viewer.picture import Picture
from skyd_protocol.errors import SkydError
from skyd_protocol.records import Candidate

_LABEL = 12


class Tab(StrEnum):
    DIFF = "Diff"
    EVIDENCE = "Evidence"
    PROMPT = "Prompt"
    REPLY = "Reply"
    LOG = "Log"


class Detail(VerticalScroll):
    def __init__(self, picture: Picture, client: AsyncClient) -> None:
        super().__init__()
        self._picture = picture
        self._client = client
        self._body = Static(markup=False)
        self._candidate: Candidate | None = None
        self._tab = Tab.DIFF
        self._against_parent = False
        self._drawn_from: object = None
        self._subject: object = None

    def compose(self) -> ComposeResult:
        yield self._body

    def show(self, candidate: Candidate | None) -> None:
        self._candidate, picture = candidate, self._picture
        about = list(picture.log) if self._tab is Tab.LOG else (candidate, self._against_parent, picture.trouble)
        if self._drawn_from != (drawn_from := (self._tab, about, self.size.width)):
            self._drawn_from = drawn_from
            self.border_title = Content(" ").join(self._label(*each) for each in enumerate(Tab))
            self._draw()

    def open(self, number: int) -> None:
        self._tab = list(Tab)[number % len(Tab)]
        self.show(self._candidate)

    def turn(self, tabs: int) -> None:
        self.open(list(Tab).index(self._tab) + tabs)

    def rebase(self) -> None:
        self._against_parent = self._against_parent != (self._tab is Tab.DIFF)
        self.open(0)

    def on_resize(self) -> None:
        self.show(self._candidate)

    @property
    def _room(self) -> int:
        return self.scrollable_content_region.width

    def _label(self, number: int, tab: Tab) -> Content:
        style = "bold reverse" if tab is self._tab else "$foreground 70%"
        return Content(f" {number + 1} {tab} ").stylize(style).stylize(f"@click=screen.tab({number})")

    @work(exclusive=True)
    async def _draw(self) -> None:
        candidate, tab = self._candidate, self._tab
        if tab is Tab.LOG:
            caption, body = "", text.lines(text.line(*each) for each in self._picture.log)
        elif candidate:
            try:
                caption, body = await self._about(candidate, tab)
            except SkydError as error:
                caption, body = "", text.block(str(error), "bad")
            caption = " ".join([candidate.candidate_id, caption]).rstrip()
        else:
            caption, body = "", Content()
        self.border_subtitle = text.line(caption)
        self._body.update(body or text.line("Nothing yet.", "quiet"))
        if self._subject != (subject := (tab, caption)):
            self._subject = subject
            self.scroll_home(animate=False, immediate=True)
            self.anchor(tab is Tab.LOG)

    async def _about(self, candidate: Candidate, tab: Tab) -> tuple[str, Content]:
        if tab is Tab.DIFF:
            return await self._diff(candidate)
        found = await self._client.source(self._picture.summary.ref, candidate.candidate_id, diff=False)
        if tab is Tab.EVIDENCE:
            summary = self._picture.summary
            rows = [("Result", wording.result(candidate, summary.problem)), *facts.of_candidate(candidate, summary)]
            return "", self._table([*rows, *((name, str(each)) for name, each in found.artifacts.items())])
        written = found.prompt if tab is Tab.PROMPT else found.reply
        return "", text.block(written) if written else text.line("No model wrote this candidate.", "quiet")

    async def _diff(self, candidate: Candidate) -> tuple[str, Content]:
        summary, name = self._picture.summary, candidate.candidate_id
        language, parent = summary.problem.language, candidate.parent_id
        if candidate.operator.is_floor:
            found = await self._client.source(summary.ref, name, diff=False)
            given = await asyncio.to_thread(text.code, found.source or "", language)
            return "as given", given or text.line("The baseline is a score, and has no source.", "quiet")
        change = await self._client.change(summary.ref, name, original=not self._against_parent)
        base, other = (parent, "original") if parent and self._against_parent else ("the original", "parent")
        caption = f"against {base}" + (f" · d: {other}" if parent else "")
        body = (
            await asyncio.to_thread(text.diff, change, language, self._room)
            if change
            else text.line("No change.", "quiet")
        )
        return caption, text.lines([text.line(facts.detail(candidate), "bad"), body]) if candidate.error else body

    def _table(self, rows: list[facts.Row]) -> Content:
        """Each text wraps within its own column."""
        room = max(20, self._room - _LABEL)
        return text.lines(
            text.line("" if number else label[: _LABEL - 1], "quiet").truncate(_LABEL, pad=True) + part
            for label, written in rows
            for number, part in enumerate(text.block(written.rstrip()).wrap(room))
        )
