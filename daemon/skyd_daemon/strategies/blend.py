"""Blend: good parents that have had few children, each move as often as it pays, and a restart on a plateau."""

import math

from msgspec.structs import replace

from skyd_daemon.strategies import members
from skyd_daemon.strategies.base import View
from skyd_daemon.strategies.improve import ImprovePolicy, elsewhere
from skyd_daemon.strategies.members import Member
from skyd_daemon.strategies.steps import NO_SCORE, Step, relative_gain
from skyd_protocol import algorithms
from skyd_protocol.records import Action, Operator, Selection, Stance, Status

_Move = tuple[str, Stance | None]

_STEEPNESS = 6
_DRAFTS = 2
_LEAST_GAIN = 0.001
_DECAY = 0.8
_SHARES: dict[_Move, float] = {
    (Operator.IMPROVE, Stance.EXPLORE): 1.5,
    (Operator.IMPROVE, None): 1,
    (Operator.IMPROVE, Stance.REFINE): 0.25,
    (Operator.ENSEMBLE, Stance.COMBINE): 0.5,
    (Operator.TUNE, None): 0.1,
}
_LEAST_YIELD = 0.3


class WeightedSelector:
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
        weights = [rank**-_STEEPNESS / (1 + population.children[name]) for rank, name in enumerate(self._pool, 1)]
        (parent,) = view.rng.choices(list(self._pool), weights)
        return Selection(parent, tuple(name for name in self._pool if name != parent)[:count])


class ByYieldPolicy:
    """A move's chance is its usual share, times what it has lately gained on its parents.

    Gains count by their square roots, or one lucky leap would outweigh all else.
    """

    def __init__(self, constants: algorithms.Blend) -> None:
        self.tunes = constants.tune
        self._yields = dict.fromkeys(_SHARES, 0.0)

    def learn(self, step: Step, member: Member | None) -> None:
        if (move := (step.action.operator, step.action.stance)) in self._yields:
            gain = math.sqrt(relative_gain(step.fitness, step.before)) if step.beats(step.before) else 0
            self._yields[move] = _DECAY * self._yields[move] + gain

    def choose(self, selection: Selection | None, view: View) -> Action | None:
        population = view.population
        if selection is None or (target := population.candidates[selection.target_id]).status is not Status.PASSING:
            return ImprovePolicy().choose(selection, view)
        is_possible: dict[str, object] = {
            Operator.ENSEMBLE: selection.inspiration_ids,
            Operator.TUNE: self.tunes and target.parameters,
        }
        moves = [
            e for e in _SHARES if is_possible.get(e[0], True) and not population.is_exhausted(e[0], target.candidate_id)
        ]
        if not moves:
            return elsewhere(selection, population)
        most = max(self._yields.values()) or 1
        weights = [_SHARES[each] * (_LEAST_YIELD + self._yields[each] / most) for each in moves]
        ((operator, stance),) = view.rng.choices(moves, weights)
        return Action.at(replace(selection, stance=stance), operator)
