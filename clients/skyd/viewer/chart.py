"""Draws the best score so far as a staircase of characters, with a dot for each candidate."""

import itertools

from textual import events
from textual.content import Content
from textual.message import Message
from textual.widget import Widget

from skyd._live.state import ViewerState
from skyd.reporting.staircase import Point, Staircase
from skyd.viewer import text

Cell = tuple[int, int]
"""A column, counted from the left, and a row, counted upwards from the lowest score."""

_UNSCORED_ROW = -1
_CELL_ASPECT = 2
"""A character cell is about twice as high as it is wide."""
_STAIRS_STYLE = "$text-primary"
_CHOSEN_STYLE = "bold $text-accent"


class Chart(Widget):
    class Picked(Message):
        """The user has clicked on a candidate's dot, or near it."""

        def __init__(self, candidate_id: str) -> None:
            super().__init__()
            self.candidate_id = candidate_id

    def __init__(self, state: ViewerState) -> None:
        super().__init__()
        problem = state.summary.problem
        self.border_title = text.line(f"Best {problem.metric}")
        self.border_subtitle = "" if problem.higher_is_better else "lower is better"
        self._state = state
        self._chosen: Point | None = None
        self._staircase = Staircase.of(problem, [], [])
        self._drawn_from: object = None
        self._dots: dict[Cell, Point] = {}
        self._glyphs: dict[Cell, tuple[str, str]] = {}
        """The character and the style of each cell that is not blank."""

    def show(self, chosen_id: str | None) -> None:
        state = self._state
        inputs = (state.revision, state.history)
        if inputs != self._drawn_from:
            self._drawn_from = inputs
            self._staircase = Staircase.of(state.summary.problem, state.candidates, state.history)
            self._lay_out()
        self._chosen = self._staircase.dots[state.index_by_id[chosen_id]] if chosen_id else None
        self.refresh()

    def on_resize(self) -> None:
        self._lay_out()
        self.refresh()

    def render(self) -> Content:
        last_column, top_row = self._top_right
        glyphs = dict(self._glyphs)
        if self._chosen:
            glyphs[_cell_at(self._chosen.x, self._chosen.y, self._top_right)] = ("◉", _CHOSEN_STYLE)
        labels = self._labels_by_row()
        lines = []
        for row in reversed(range(_UNSCORED_ROW, top_row + 1)):
            label = text.line(labels.get(row, "").rjust(self._margin - 1) + " ", "quiet")
            cells = [glyphs.get((column, row), " ") for column in range(last_column + 1)]
            lines.append(Content.assemble(label, *cells))
        return text.lines(lines)

    def on_click(self, click: events.Click) -> None:
        offset = click.get_content_offset(self)
        if not offset or not self._dots:
            return
        _, top_row = self._top_right
        column, row = offset.x - self._margin, top_row - offset.y

        def squared_distance(cell: Cell) -> int:
            return (cell[0] - column) ** 2 + (_CELL_ASPECT * (cell[1] - row)) ** 2

        nearest = min(self._dots, key=squared_distance)
        self.post_message(self.Picked(self._dots[nearest].candidate.candidate_id))

    def _lay_out(self) -> None:
        """Work out each cell's glyph. The stairs cover ordinary dots, and the dots at their corners cover them."""
        top_right = self._top_right
        self._dots = {_cell_at(dot.x, dot.y, top_right): dot for dot in self._staircase.dots}
        corners = [_cell_at(x, y, top_right) for x, y in self._staircase.steps]
        stairs = _stair_characters(corners, last_column=top_right[0])
        self._glyphs = {cell: (character, _STAIRS_STYLE) for cell, character in stairs.items()}
        for cell, dot in self._dots.items():
            if dot.y is None:
                self._glyphs[cell] = ("×", text.STYLES["bad" if dot.candidate.error else "quiet"])
            else:
                self._glyphs.setdefault(cell, ("•", text.STYLES["quiet"]))
        for cell in corners:
            self._glyphs[cell] = ("•", text.STYLES["good"])

    def _labels_by_row(self) -> dict[int, str]:
        _, top_row = self._top_right
        low, high = self._staircase.low_label, self._staircase.high_label
        if low == high:
            return {round(top_row / 2): high}
        return {0: low, top_row: high}

    @property
    def _margin(self) -> int:
        """The width of the labels on the left, with the space after them."""
        return 1 + max(len(self._staircase.low_label), len(self._staircase.high_label))

    @property
    def _top_right(self) -> Cell:
        """The last cell of the plot. One line of the widget is kept for the candidates without a score."""
        return max(0, self.size.width - self._margin - 1), max(0, self.size.height - 2)


def _cell_at(x: float, y: float | None, top_right: Cell) -> Cell:
    """Return the cell of a point whose coordinates run from 0 to 1."""
    last_column, top_row = top_right
    row = _UNSCORED_ROW if y is None else round(y * top_row)
    return round(x * last_column), row


def _stair_characters(corners: list[Cell], last_column: int) -> dict[Cell, str]:
    """Return the characters of a line that joins the corners in steps, and then runs on to the right edge."""
    if not corners:
        return {}
    _, final_row = corners[-1]
    characters: dict[Cell, str] = {}
    for (column, row), (next_column, next_row) in itertools.pairwise([*corners, (last_column, final_row)]):
        for x in range(column, next_column + 1):
            characters[x, row] = "─"
        if next_row != row:
            for y in range(min(row, next_row), max(row, next_row)):
                characters[next_column, y] = "│"
            characters[next_column, row] = "╯" if next_row > row else "╮"
    return characters
