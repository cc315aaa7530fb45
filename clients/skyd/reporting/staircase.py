"""Lays out the chart of the best score so far, which looks like a staircase.

Coordinates run from 0 to 1, for a terminal or a page to scale.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

from skyd._text import wording
from skyd_protocol.records import Candidate, ProblemInfo, Rise

_MAX_LABEL_DIGITS = 10
_DOT_GRID_COLUMNS = 300
_DOT_GRID_ROWS = 80


class Point(NamedTuple):
    """A candidate's dot in the chart."""

    candidate: Candidate
    x: float
    """Candidates go from left to right in the order in which they were written."""
    y: float | None
    """None if the candidate has no score."""


@dataclass(frozen=True)
class Staircase:
    dots: list[Point]
    """One for each candidate, in the same order."""
    steps: list[tuple[float, float]]
    """The corners at which the lead changed."""
    low_label: str
    """The label at the bottom of the score axis."""
    high_label: str
    """The label at the top of the score axis."""
    axis: "_ScoreAxis"

    @classmethod
    def of(cls, problem: ProblemInfo, candidates: Sequence[Candidate], history: Sequence[Rise]) -> Self:
        last_index = max(1, len(candidates) - 1)
        x_by_id = {candidate.candidate_id: index / last_index for index, candidate in enumerate(candidates)}
        rises = [rise for rise in history if rise.candidate_id in x_by_id]
        scores = [candidate.val_score for candidate in candidates if candidate.val_score is not None]
        scores += [rise.score for rise in rises]
        axis = _ScoreAxis.fitting(problem, scores, rises)

        dots = []
        for candidate in candidates:
            y = None if candidate.val_score is None else axis.height(candidate.val_score)
            dots.append(Point(candidate, x_by_id[candidate.candidate_id], y))

        steps = []
        x = 0.0
        for rise in rises:
            # Tuning can lift an old candidate into the lead, and the stairs do not turn back for it.
            x = max(x, x_by_id[rise.candidate_id])
            steps.append((x, axis.height(rise.score)))

        low_label, high_label = axis.labels(scores)
        return cls(dots, steps, low_label, high_label, axis)

    def visible_dots(self, columns: int = _DOT_GRID_COLUMNS, rows: int = _DOT_GRID_ROWS) -> list[Point]:
        """Keep only the last of any dots that would cover each other."""
        dot_by_cell = {}
        for dot in self.dots:
            row = None if dot.y is None else round(dot.y * rows)
            dot_by_cell[round(dot.x * columns), row] = dot
        return list(dot_by_cell.values())


@dataclass(frozen=True)
class _ScoreAxis:
    """The vertical axis. A score beyond either end is drawn at that end."""

    low: float
    high: float
    shows_speedups: bool
    """Speed-ups get a log scale."""

    @classmethod
    def fitting(cls, problem: ProblemInfo, scores: list[float], rises: list[Rise]) -> Self:
        low = min(scores, default=0)
        high = max(scores, default=0)
        shows_speedups = wording.seeks_speed(problem)
        if not shows_speedups and len(rises) > 1:
            # One very bad score would flatten the stairs. So the axis goes only as far to the bad side of the first
            # leader as the last leader is to its good side.
            total_gain = rises[-1].score - rises[0].score
            worst_shown = rises[0].score - total_gain
            if problem.higher_is_better:
                low = max(low, worst_shown)
            else:
                high = min(high, worst_shown)
        return cls(low, high, shows_speedups)

    def height(self, score: float) -> float:
        span = self._scaled(self.high) - self._scaled(self.low)
        if not span:
            return 0.5
        height = (self._scaled(score) - self._scaled(self.low)) / span
        return min(1.0, max(0.0, height))

    def clamp(self, score: float) -> float:
        return min(self.high, max(self.low, score))

    def labels(self, scores: list[float]) -> tuple[str, str]:
        """The labels of the low and the high end. An end with scores beyond it is marked with ≤ or ≥."""
        if not scores:
            return "", ""
        if self.shows_speedups:
            low_label, high_label = wording.ratio(self.low), wording.ratio(self.high)
        else:
            low_label, high_label = _distinct_labels(self.low, self.high)
        if min(scores) < self.low:
            low_label = f"≤{low_label}"
        if max(scores) > self.high:
            high_label = f"≥{high_label}"
        return low_label, high_label

    def _scaled(self, score: float) -> float:
        if self.shows_speedups:
            return math.log(score)
        return score / 2  # halved, so that no difference overflows


def _distinct_labels(low: float, high: float) -> tuple[str, str]:
    """Format two numbers with the fewest digits that tell them apart."""
    # With only four digits, numbers in this range would be written with an exponent.
    min_digits = 7 if 1e4 <= max(abs(low), abs(high)) < 1e7 else 4
    for digits in range(min_digits, _MAX_LABEL_DIGITS + 1):
        low_label, high_label = f"{low:.{digits}g}", f"{high:.{digits}g}"
        if low_label != high_label:
            return low_label, high_label
    return f"{low:.{min_digits}g}", f"{high:.{min_digits}g}"
