"""The best-so-far staircase, in a unit square for a terminal or a page to scale."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

from skyd._text import wording
from skyd_protocol.records import Candidate, ProblemInfo, Rise


class Point(NamedTuple):
    """Candidates go left to right in the order of their writing. Without a score, `y` is None."""

    candidate: Candidate
    x: float
    y: float | None


@dataclass(frozen=True)
class Staircase:
    """`steps` are the corners at which the lead changed. `low` and `high` label the ends of the score axis."""

    dots: list[Point]
    steps: list[tuple[float, float]]
    low: str
    high: str

    @classmethod
    def of(cls, problem: ProblemInfo, candidates: Sequence[Candidate], history: Sequence[Rise]) -> Self:
        """Speed-ups get a log scale. One wild loser would flatten the stairs, so it sits on the axis's end instead."""
        is_function = wording.is_function(problem)
        places = {each.candidate_id: number / max(1, len(candidates) - 1) for number, each in enumerate(candidates)}
        rises = [each for each in history if each.candidate_id in places]
        scores = [each.val_score for each in candidates if each.val_score is not None] + [each.score for each in rises]
        least, most = low, high = min(scores, default=0), max(scores, default=0)
        if not is_function and len(rises) > 1:
            first, last = rises[0].score, rises[-1].score
            limit = first - (last - first)
            low, high = (max(low, limit), high) if problem.higher_is_better else (low, min(high, limit))

        def scaled(score: float) -> float:
            return math.log(score) if is_function else score / 2  # halved, so that no difference overflows

        def height(score: float) -> float:
            span = scaled(high) - scaled(low)
            return min(1.0, max(0.0, (scaled(score) - scaled(low)) / span)) if span else 0.5

        dots = [
            Point(each, places[each.candidate_id], None if each.val_score is None else height(each.val_score))
            for each in candidates
        ]
        # Tuning can lift an old candidate into the lead, and the stairs do not turn back for it.
        across = itertools.accumulate((places[each.candidate_id] for each in rises), max)
        steps = [(x, height(each.score)) for x, each in zip(across, rises, strict=True)]
        if not scores:
            return cls(dots, steps, "", "")
        below, above = (wording.ratio(low), wording.ratio(high)) if is_function else _distinct(low, high)
        return cls(dots, steps, "≤" * (least < low) + below, "≥" * (most > high) + above)


def _distinct(low: float, high: float) -> tuple[str, str]:
    """With as few digits as tell them apart."""
    fewest = 7 if 1e4 <= max(abs(low), abs(high)) < 1e7 else 4  # or they would be written with an exponent
    pairs = [(f"{low:.{digits}g}", f"{high:.{digits}g}") for digits in range(fewest, 11)]
    return next((each for each in pairs if each[0] != each[1]), pairs[0])
