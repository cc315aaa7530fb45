"""The candidates as a table or a tree. Only the rows in view are drawn, so ten thousand cost no more than ten."""

from collections.abc import Callable
from typing import Any

from textual import events
from textual.binding import Binding
from textual.content import Content
from textual.geometry import Region, Size
from textual.message import Message
from textual.scroll_view import ScrollView
from textual.strip import Strip

from skyd._text import wording
from skyd.reporting import facts, lineage
from skyd.viewer import text
from skyd.viewer.state import ViewerState
from skyd_protocol.records import Candidate, Summary

_ORDERS: dict[str, Callable[[Candidate, Summary], Any]] = {
    "Id": lambda each, _: each.attempt,
    "Result": facts.rank,
    "From": lambda each, _: (each.operator, len(each.parent_id or ""), each.parent_id or ""),
    "Detail": lambda each, _: facts.detail(each),
}
_DEEPEST_GUIDES = 16
_GAP = 2


class Listing(ScrollView, can_focus=True):
    """The cursor stays on the best candidate, whichever that becomes, until it is moved."""

    BINDINGS = [
        Binding("up,k", "move(-1)", show=False),
        Binding("down,j", "move(1)", show=False),
        Binding("pageup", "leaf(-1)", show=False),
        Binding("pagedown", "leaf(1)", show=False),
        Binding("home", "end(0)", show=False),
        Binding("end", "end(-1)", show=False),
    ]

    class Moved(Message):
        pass

    def __init__(self, picture: ViewerState) -> None:
        super().__init__()
        self._picture = picture
        self._rows: list[Candidate] = []
        self._guides: list[str] = []
        self._widths = [0] * len(_ORDERS)
        self._cursor = 0
        self._picked: str | None = None
        self._order, self._reversed, self._as_tree = "Result", False, False
        self._drawn_from: object = None

    @property
    def chosen(self) -> Candidate | None:
        return self._rows[self._cursor] if self._rows else None

    def show(self) -> None:
        picture, summary = self._picture, self._picture.summary
        best = summary.selected and summary.selected.candidate_id
        view = self._order, self._reversed, self._as_tree
        if self._drawn_from == (drawn_from := (picture.edition, best, summary.added_calls, view, self._picked)):
            return
        self._drawn_from, before = drawn_from, self._cursor
        if self._as_tree:
            branches = lineage.tree(picture.candidates)
            self._rows, self._guides = [each.candidate for each in branches], [each.guides for each in branches]
        else:
            key = _ORDERS[self._order]
            self._rows, self._guides = sorted(picture.candidates, key=lambda each: key(each, summary)), []
            if self._reversed:
                self._rows.reverse()
        wanted = self._picked or best
        self._cursor = next((n for n, each in enumerate(self._rows) if each.candidate_id == wanted), 0)
        self.virtual_size = Size(0, len(self._rows) + 1)
        self.border_title = f"{'Lineage of ' * self._as_tree}{wording.count(len(self._rows), 'candidate')}"
        self._measure()
        if self._cursor != before:
            self.call_after_refresh(self._reveal)
        self.refresh()

    def pick(self, name: str | None) -> None:
        """With None, go back to following the best."""
        self._picked = name
        self._rearrange()

    def sort(self, order: str | None = None) -> None:
        """By the next column, or by that one; by the same one again, the other way."""
        columns = list(_ORDERS)
        following = self._order if self._as_tree else columns[(columns.index(self._order) + 1) % len(columns)]
        self._reversed = order == self._order and not (self._reversed or self._as_tree)
        self._order, self._as_tree = order or following, False
        self._rearrange()

    def reverse(self) -> None:
        self.sort(self._order)

    def switch(self) -> None:
        self._as_tree = not self._as_tree
        self._rearrange()

    def action_move(self, rows: int) -> None:
        if self._rows:
            self._cursor = max(0, min(len(self._rows) - 1, self._cursor + rows))
            self._picked = self._rows[self._cursor].candidate_id
            self._reveal()
            self.refresh()
            self.post_message(self.Moved())

    def action_leaf(self, pages: int) -> None:
        self.action_move(pages * (self.size.height - 1))

    def action_end(self, which: int) -> None:
        self.action_move(len(self._rows) if which else -len(self._rows))

    def on_resize(self) -> None:
        self._reveal()

    def on_click(self, click: events.Click) -> None:
        if (at := click.get_content_offset(self)) is None:
            return
        if at.y:
            self.action_move(self.scroll_offset.y + at.y - 1 - self._cursor)
        else:
            self.sort([name for n, name in enumerate(_ORDERS) if sum(self._widths[:n]) <= at.x][-1])

    def render_line(self, y: int) -> Strip:
        number, width = self.scroll_offset.y + y - 1, self.scrollable_content_region.width
        if y == 0:
            arrows = {} if self._as_tree else {self._order: " ▴" if self._reversed else " ▾"}
            cells = [text.line(f"{'  ' * (not n)}{e}{arrows.get(e, '')}", "quiet") for n, e in enumerate(_ORDERS)]
        else:
            cells = self._cells(number) if number < len(self._rows) else []
        padded = (
            each.truncate(room, pad=True) if room else each for each, room in zip(cells, self._widths, strict=False)
        )
        row = Content().join(padded).truncate(width, ellipsis=True, pad=True)
        if y and number == self._cursor:
            row = row.stylize(f"bold on $primary {45 if self.has_focus else 20}%")
        return text.strip(self, row)

    def _cells(self, number: int) -> list[Content]:
        candidate, summary = self._rows[number], self._picture.summary
        guides = self._guides[number] if self._guides else ""
        guides = "…" + guides[1 - _DEEPEST_GUIDES :] if len(guides) > _DEEPEST_GUIDES else guides
        mark = "★" if facts.is_selected(candidate, summary) else "●" if self._as_tree else " "
        return [
            text.line(guides, "quiet") + text.line(f"{mark} {candidate.candidate_id}"),
            text.line(facts.short_result(candidate, summary), facts.tone(candidate, summary)),
            text.line(facts.origin(candidate)),
            text.line(facts.detail(candidate), "quiet"),
        ]

    def _measure(self) -> None:
        """By the rows around the cursor. A column never narrows, so that scrolling does not make it jump about."""
        near = range(max(0, self._cursor - 50), min(len(self._rows), self._cursor + 50))
        name = len(self._picture.candidates[-1].candidate_id) if self._rows else 0
        guides = min(_DEEPEST_GUIDES, max(map(len, self._guides), default=0))
        result = max((len(facts.short_result(self._rows[n], self._picture.summary)) for n in near), default=0)
        self._widths = [guides + name + 2 + _GAP, max(self._widths[1], max(result, 12) + _GAP), name + 8 + _GAP, 0]

    def _rearrange(self) -> None:
        self.show()
        self.call_after_refresh(self._reveal)
        self.post_message(self.Moved())

    def _reveal(self) -> None:
        """The headings cover the first row in view, so the row before the cursor must be in view too."""
        self._measure()
        self.scroll_to_region(Region(0, self._cursor, 1, 2), animate=False, force=True, immediate=True)
