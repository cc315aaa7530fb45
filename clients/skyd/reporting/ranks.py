"""Finds the inherited candidates whose rank has changed under a new evaluator."""

import bisect
import math
from collections.abc import Sequence
from typing import NamedTuple

from skyd._text import wording
from skyd_protocol.records import Candidate, ProblemInfo


class Move(NamedTuple):
    """A rank counts from 1, and equal scores share one. A failure has none."""

    candidate: Candidate
    old_score: float | None
    old_rank: int | None
    new_rank: int | None


def moves(candidates: Sequence[Candidate], earlier_first: Candidate, problem: ProblemInfo) -> list[Move]:
    """Those that count most come first: a fall from the top, or a rise to it.

    The baseline is ranked too. Its old score is that of the earlier search's first candidate.
    """
    old_scores = {each.candidate_id: each.inherited.score for each in candidates if each.inherited}
    if earlier_first.operator.is_starting_point:
        old_scores.setdefault(earlier_first.candidate_id, earlier_first.val_score)
    scored = [each for each in candidates if each.candidate_id in old_scores and each.trials]
    scores = [old_scores[each.candidate_id] for each in scored]
    new = _ranks([each.trials[0].val_score for each in scored], problem)
    changed = [
        move for move in map(Move, scored, scores, _ranks(scores, problem), new) if move.old_rank != move.new_rank
    ]

    def size(move: Move) -> float:
        return abs(math.log((move.new_rank or len(scored) + 1) / (move.old_rank or len(scored) + 1)))

    return sorted(changed, key=size, reverse=True)


def cells(move: Move) -> tuple[str, ...]:
    candidate = move.candidate
    scores = (move.old_score, candidate.trials[0].val_score)
    return (
        candidate.candidate_id,
        *(str(rank or "-") for rank in (move.old_rank, move.new_rank)),
        *("failed" if score is None else wording.score(score) for score in scores),
    )


def _ranks(scores: Sequence[float | None], problem: ProblemInfo) -> list[int | None]:
    sign = -1 if problem.higher_is_better else 1
    ordered = sorted(sign * score for score in scores if score is not None)
    return [None if score is None else bisect.bisect_left(ordered, sign * score) + 1 for score in scores]
