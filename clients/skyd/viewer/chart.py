"""The best-so-far staircase in character cells, with a dot for each candidate."""

import itertools

from textual import events
from textual.content import Content
from textual.message import Message
from textual.widget import Widget

from skyd.reporting.staircase import Point, Staircase
from skyd.viewer import text
from skyd.viewer.state import ViewerState

Cell = tuple[int, int]
"""Across from the left, and up from the lowest score. Candidates without a score lie at -1."""

_STAIRS = "$text-primary"
_CHOSEN = "bold $text-accent"


class Chart(Widget):
    class Picked(Message):
        def __init__(self, name: str) -> None:
            super().__init__()
            self.name = name

    def __init__(self, picture: ViewerState) -> None:
        super().__init__()
        problem = picture.summary.problem
        self.border_title = text.line(f"Best {problem.metric}")
        self.border_subtitle = "" if problem.higher_is_better else "lower is better"
        self._picture = picture
        self._chosen: Point | None = None
        self._stairs = Staircase([], [], "", "")
        self._drawn_from: object = None
        self._dots: dict[Cell, Point] = {}
        self._cells: dict[Cell, tuple[str, str]] = {}

    def show(self, chosen: str | None) -> None:
        picture = self._picture
        if self._drawn_from != (drawn_from := (picture.edition, picture.history)):
            self._drawn_from = drawn_from
            self._stairs = Staircase.of(picture.summary.problem, picture.candidates, picture.history)
            self.on_resize()
        self._chosen = self._stairs.dots[picture.places[chosen]] if chosen else None
        self.refresh()

    def on_resize(self) -> None:
        extent, stairs = self._extent, self._stairs
        self._dots = {_cell(each.x, each.y, extent): each for each in stairs.dots}
        corners = [_cell(x, y, extent) for x, y in stairs.steps]
        self._cells = {cell: (glyph, _STAIRS) for cell, glyph in _stairs(corners, extent[0]).items()}
        for cell, dot in self._dots.items():
            if dot.y is None:
                self._cells[cell] = "×", text.STYLES["bad" if dot.candidate.error else "quiet"]
            else:
                self._cells.setdefault(cell, ("•", text.STYLES["quiet"]))
        self._cells |= dict.fromkeys(corners, ("•", text.STYLES["good"]))
        self.refresh()

    def render(self) -> Content:
        (across, up), stairs, cells = self._extent, self._stairs, self._cells
        if self._chosen:
            cells = cells | {_cell(self._chosen.x, self._chosen.y, self._extent): ("◉", _CHOSEN)}
        labels = (
            {round(up / 2): stairs.high_label}
            if stairs.low_label == stairs.high_label
            else {0: stairs.low_label, up: stairs.high_label}
        )
        return text.lines(
            Content.assemble(
                text.line(labels.get(y, "").rjust(self._margin - 1) + " ", "quiet"),
                *(cells.get((x, y), " ") for x in range(across + 1)),
            )
            for y in range(up, -2, -1)
        )

    def on_click(self, click: events.Click) -> None:
        if self._dots and (at := click.get_content_offset(self)):
            x, y = at.x - self._margin, self._extent[1] - at.y
            nearest = min(self._dots, key=lambda each: (each[0] - x) ** 2 + 4 * (each[1] - y) ** 2)
            self.post_message(self.Picked(self._dots[nearest].candidate.candidate_id))

    @property
    def _margin(self) -> int:
        return 1 + max(len(self._stairs.low_label), len(self._stairs.high_label))

    @property
    def _extent(self) -> Cell:
        return max(0, self.size.width - self._margin - 1), max(0, self.size.height - 2)


def _cell(x: float, y: float | None, extent: Cell) -> Cell:
    return round(x * extent[0]), -1 if y is None else round(y * extent[1])


def _stairs(corners: list[Cell], across: int) -> dict[Cell, str]:
    glyphs: dict[Cell, str] = {}
    for (x, y), (next_x, next_y) in itertools.pairwise([*corners, *((across, y) for _, y in corners[-1:])]):
        glyphs |= {(each, y): "─" for each in range(x, next_x + 1)}
        if next_y != y:
            glyphs |= {(next_x, each): "│" for each in range(min(y, next_y), max(y, next_y))}
            glyphs[next_x, y] = "╯" if next_y > y else "╮"
    return glyphs
