"""Blend: good parents that have had few children, each move as often as it pays, and a restart on a plateau."""

import math
import statistics
from collections import Counter

from msgspec.structs import replace

from skyd_daemon.strategies import members
from skyd_daemon.strategies.base import View
from skyd_daemon.strategies.improve import Improve, elsewhere
from skyd_daemon.strategies.members import Member
from skyd_daemon.strategies.steps import NO_SCORE, Step, relative_gain
from skyd_protocol import algorithms
from skyd_protocol.records import Action, Operator, Selection, Stance, Status

_Move = tuple[str, Stance | None]

_SHARPNESS = 10
_DRAFTS = 4
_LEAST_GAIN = 0.001
_DECAY = 0.9
_PRIOR = 0.15


class Weighted:
    """The pool holds the best of the present run. A run opens with drafts, and ends when its best stands still."""

    def __init__(self, constants: algorithms.Blend) -> None:
        self._constants = constants
        self._pool: dict[str, Member] = {}
        self._run: set[str | None] = {None}
        self._drafts = self._idle = 0
        self._best = NO_SCORE

    def learn(self, step: Step, member: Member | None) -> None:
        if step.action.target_id not in self._run:
            return
        self._drafts += step.action.operator == Operator.DRAFT
        self._idle += step.is_try
        if member:
            self._run.add(member.name)
            kept = members.ranked((self._pool | {member.name: member}).values())[: self._constants.pool_size]
            self._pool = {each.name: each for each in kept}
            if step.beats(self._best) and relative_gain(step.fitness, self._best) > _LEAST_GAIN:
                self._best, self._idle = step.fitness, 0
        if self._idle >= self._constants.restart_after:
            self._pool, self._run, self._drafts, self._idle, self._best = {}, {None}, 0, 0, NO_SCORE

    async def select(self, view: View) -> Selection | None:
        population, count = view.population, self._constants.num_context_programs
        may_draft = not population.is_exhausted(Operator.DRAFT)
        is_final = round(view.progress + self._constants.final_share, 9) >= 1
        if (is_final or not (self._pool or may_draft)) and (top := view.top(count + 1)):
            return Selection(top[0], top[1:])
        drafting = sum(each.operator == Operator.DRAFT for each in population.in_flight.values())
        if not self._pool or (may_draft and self._drafts + drafting < _DRAFTS):
            return None
        pool = list(self._pool.values())
        weights = [
            merit / (1 + population.children[each.name]) for each, merit in zip(pool, _merits(pool), strict=True)
        ]
        (parent,) = view.rng.choices(pool, weights)
        return Selection(parent.name, members.names(each for each in pool if each is not parent)[:count])


def _merits(pool: list[Member]) -> list[float]:
    """A sigmoid of how far each stands above the median, in units of the pool's own spread."""
    middle = statistics.median(each.fitness for each in pool)
    spread = statistics.median(abs(each.fitness - middle) for each in pool) or math.ulp(middle)
    return [round(1 + math.tanh(_SHARPNESS * (each.fitness - middle) / spread / 2), 6) or 1e-6 for each in pool]


class ByYield:
    """A move's chance is in proportion to how often it has lately beaten its parent."""

    def __init__(self, constants: algorithms.Blend) -> None:
        self.tunes = constants.tune
        self._tries: Counter[_Move] = Counter()
        self._yields: dict[_Move, float] = {}

    def learn(self, step: Step, member: Member | None) -> None:
        move = step.action.operator, step.action.stance
        self._yields[move] = _DECAY * self._yields.get(move, _PRIOR) + (1 - _DECAY) * step.beats(step.before)

    def choose(self, selection: Selection | None, view: View) -> Action | None:
        population = view.population
        if selection is None or (target := population.candidates[selection.target_id]).status is not Status.PASSING:
            return Improve().choose(selection, view)
        moves: list[_Move] = [(Operator.IMPROVE, Stance.EXPLORE), (Operator.IMPROVE, Stance.REFINE)]
        moves += [(Operator.ENSEMBLE, Stance.COMBINE)] * bool(selection.inspiration_ids)
        moves += [(Operator.TUNE, None)] * bool(self.tunes and target.parameters)
        if not (moves := [each for each in moves if not population.is_exhausted(each[0], selection.target_id)]):
            return elsewhere(selection, population)
        ((operator, stance),) = view.rng.choices(moves, [max(0.03, self._yields.get(each, _PRIOR)) for each in moves])
        return Action.at(replace(selection, stance=stance), operator)
