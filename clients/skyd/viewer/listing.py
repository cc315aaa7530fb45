"""Lists the candidates as a table or a tree. Only the rows in view are drawn, so a long list is no slower."""

from collections.abc import Callable
from typing import Any

from textual import events
from textual.binding import Binding
from textual.content import Content
from textual.geometry import Region, Size
from textual.message import Message
from textual.scroll_view import ScrollView
from textual.strip import Strip

from skyd._live.state import ViewerState
from skyd._text import wording
from skyd.reporting import facts, lineage
from skyd.viewer import text
from skyd_protocol.records import Candidate, Summary


def _origin_key(candidate: Candidate, _: Summary) -> tuple[str, int, str]:
    parent_id = candidate.parent_id or ""
    return candidate.operator, len(parent_id), parent_id  # by length first, so that c999 comes before c1000


_SORT_KEYS: dict[str, Callable[[Candidate, Summary], Any]] = {
    "Id": lambda candidate, _: (candidate.attempt, len(candidate.candidate_id), candidate.candidate_id),
    "Result": facts.rank,
    "From": _origin_key,
    "Detail": lambda candidate, _: facts.detail(candidate),
}
_COLUMNS = list(_SORT_KEYS)

_HEADER_ROWS = 1
_MEASURED_ROWS = 50
"""How many rows on either side of the cursor decide the width of a column."""
_COLUMN_GAP = 2
_MARK_WIDTH = 2
_OPERATOR_WIDTH = 8
_NARROWEST_RESULT = 12
_WIDEST_GUIDES = 16
"""Guides are the lines that draw the tree. Those of a deep candidate are cut off on the left."""


class Listing(ScrollView, can_focus=True):
    """The list of candidates. Until the user moves the cursor, it follows whichever candidate is best."""

    BINDINGS = [
        Binding("up,k", "move(-1)", show=False),
        Binding("down,j", "move(1)", show=False),
        Binding("pageup", "move_pages(-1)", show=False),
        Binding("pagedown", "move_pages(1)", show=False),
        Binding("home", "first", show=False),
        Binding("end", "last", show=False),
    ]

    class Moved(Message):
        """The cursor may now be on another candidate."""

    def __init__(self, state: ViewerState) -> None:
        super().__init__()
        self._state = state
        self._rows: list[Candidate] = []
        self._guides: list[str] = []
        self._widths = [0] * len(_COLUMNS)
        """The last column has a width of 0, and takes the room that is left."""
        self._cursor = 0
        self._picked_id: str | None = None
        self._sort_column = "Result"
        self._is_reversed = False
        self._is_tree = False
        self._drawn_from: object = None

    @property
    def chosen(self) -> Candidate | None:
        """The candidate under the cursor."""
        return self._rows[self._cursor] if self._rows else None

    def show(self) -> None:
        """Redraw the list, unless nothing that it depends on has changed."""
        summary = self._state.summary
        best_id = summary.selected.candidate_id if summary.selected else None
        arrangement = (self._sort_column, self._is_reversed, self._is_tree)
        inputs = (self._state.revision, best_id, summary.added_calls, arrangement, self._picked_id)
        if inputs == self._drawn_from:
            return
        self._drawn_from = inputs

        previous_cursor = self._cursor
        self._arrange_rows()
        self._cursor = self._row_of(self._picked_id or best_id)
        self.virtual_size = Size(0, _HEADER_ROWS + len(self._rows))
        title = wording.count(len(self._rows), "candidate")
        self.border_title = f"Lineage of {title}" if self._is_tree else title
        self._measure_columns()
        if self._cursor != previous_cursor:
            self.call_after_refresh(self._scroll_to_cursor)
        self.refresh()

    def pick(self, candidate_id: str | None) -> None:
        """Put the cursor on a candidate. With None, it follows the best again."""
        self._picked_id = candidate_id
        self._show_and_announce()

    def sort_by(self, column: str) -> None:
        """Show the table sorted by a column. If it is so already, reverse it."""
        is_sorted_by_it = column == self._sort_column and not self._is_tree
        self._is_reversed = is_sorted_by_it and not self._is_reversed
        self._sort_column = column
        self._is_tree = False
        self._show_and_announce()

    def sort_by_next_column(self) -> None:
        """Sort by the next column. From the tree, only go back to the table."""
        if self._is_tree:
            self.sort_by(self._sort_column)
        else:
            self.sort_by(_COLUMNS[(_COLUMNS.index(self._sort_column) + 1) % len(_COLUMNS)])

    def reverse(self) -> None:
        self.sort_by(self._sort_column)

    def toggle_tree(self) -> None:
        self._is_tree = not self._is_tree
        self._show_and_announce()

    def action_move(self, rows: int) -> None:
        if not self._rows:
            return
        self._cursor = max(0, min(len(self._rows) - 1, self._cursor + rows))
        self._picked_id = self._rows[self._cursor].candidate_id
        self._scroll_to_cursor()
        self.refresh()
        self.post_message(self.Moved())

    def action_move_pages(self, pages: int) -> None:
        self.action_move(pages * (self.size.height - _HEADER_ROWS))

    def action_first(self) -> None:
        self.action_move(-len(self._rows))

    def action_last(self) -> None:
        self.action_move(len(self._rows))

    def on_resize(self) -> None:
        self._scroll_to_cursor()

    def on_click(self, click: events.Click) -> None:
        offset = click.get_content_offset(self)
        if offset is None:
            return
        if offset.y < _HEADER_ROWS:
            self.sort_by(self._column_at(offset.x))
        else:
            self.action_move(self._row_at(offset.y) - self._cursor)

    def render_line(self, y: int) -> Strip:
        if y < _HEADER_ROWS:
            return text.strip(self, self._join_cells(self._header_cells()))
        row = self._row_at(y)
        line = self._join_cells(self._row_cells(row) if row < len(self._rows) else [])
        if row == self._cursor:
            line = line.stylize(f"bold on $primary {45 if self.has_focus else 20}%")
        return text.strip(self, line)

    def _arrange_rows(self) -> None:
        if self._is_tree:
            branches = lineage.tree(self._state.candidates)
            self._rows = [branch.candidate for branch in branches]
            self._guides = [branch.guides for branch in branches]
            return
        sort_key = _SORT_KEYS[self._sort_column]
        self._rows = sorted(self._state.candidates, key=lambda candidate: sort_key(candidate, self._state.summary))
        self._guides = []
        if self._is_reversed:
            self._rows.reverse()

    def _row_of(self, candidate_id: str | None) -> int:
        for row, candidate in enumerate(self._rows):
            if candidate.candidate_id == candidate_id:
                return row
        return 0

    def _row_at(self, y: int) -> int:
        return self.scroll_offset.y + y - _HEADER_ROWS

    def _column_at(self, x: int) -> str:
        right_edge = 0
        for column, width in zip(_COLUMNS, self._widths, strict=True):
            right_edge += width
            if x < right_edge:
                return column
        return _COLUMNS[-1]

    def _header_cells(self) -> list[Content]:
        titles = list(_COLUMNS)
        if not self._is_tree:
            titles[_COLUMNS.index(self._sort_column)] += " ▴" if self._is_reversed else " ▾"
        titles[0] = " " * _MARK_WIDTH + titles[0]
        return [text.line(title, "quiet") for title in titles]

    def _row_cells(self, row: int) -> list[Content]:
        candidate, summary = self._rows[row], self._state.summary
        guides = self._guides[row] if self._guides else ""
        if len(guides) > _WIDEST_GUIDES:
            guides = "…" + guides[-(_WIDEST_GUIDES - 1) :]
        mark = "●" if self._is_tree else " "
        if facts.is_selected(candidate, summary):
            mark = "★"
        return [
            text.line(guides, "quiet") + text.line(f"{mark} {candidate.candidate_id}"),
            text.line(facts.short_result(candidate, summary), facts.tone(candidate, summary)),
            text.line(facts.origin(candidate)),
            text.line(facts.detail(candidate), "quiet"),
        ]

    def _join_cells(self, cells: list[Content]) -> Content:
        padded = []
        for cell, width in zip(cells, self._widths, strict=False):
            padded.append(cell.truncate(width, pad=True) if width else cell)
        return Content().join(padded).truncate(self.scrollable_content_region.width, ellipsis=True, pad=True)

    def _measure_columns(self) -> None:
        """Fit the columns to the rows near the cursor. The results never narrow, or scrolling would make them jump."""
        summary = self._state.summary
        nearby = self._rows[max(0, self._cursor - _MEASURED_ROWS) : self._cursor + _MEASURED_ROWS]
        id_width = len(self._state.candidates[-1].candidate_id) if self._rows else 0
        guides_width = min(_WIDEST_GUIDES, max(map(len, self._guides), default=0))
        result_width = max((len(facts.short_result(candidate, summary)) for candidate in nearby), default=0)
        self._widths = [
            guides_width + _MARK_WIDTH + id_width + _COLUMN_GAP,
            max(self._widths[1], max(result_width, _NARROWEST_RESULT) + _COLUMN_GAP),
            _OPERATOR_WIDTH + id_width + _COLUMN_GAP,
            0,
        ]

    def _show_and_announce(self) -> None:
        self.show()
        self.call_after_refresh(self._scroll_to_cursor)
        self.post_message(self.Moved())

    def _scroll_to_cursor(self) -> None:
        self._measure_columns()
        # The header covers the first line in view, so the line above the cursor's must be in view too.
        region = Region(0, self._cursor, 1, _HEADER_ROWS + 1)
        self.scroll_to_region(region, animate=False, force=True, immediate=True)
