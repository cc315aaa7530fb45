"""Blend, which favours good parents with few children, makes each move as often as it pays, and restarts when stuck."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

from msgspec.structs import replace

from skyd_daemon.strategies import members
from skyd_daemon.strategies.base import View
from skyd_daemon.strategies.improve import ImprovePolicy, improve_another
from skyd_daemon.strategies.members import Member
from skyd_daemon.strategies.population import Population
from skyd_daemon.strategies.steps import NO_SCORE, Step, relative_gain
from skyd_protocol import algorithms
from skyd_protocol.records import Action, Operator, Selection, Stance, Status


class _Move(NamedTuple):
    operator: str
    stance: Stance | None


_RANK_EXPONENT = -6
_DRAFTS_PER_RUN = 2
_LEAST_GAIN = 0.001

_BASE_WEIGHTS = {
    _Move(Operator.IMPROVE, Stance.EXPLORE): 1.5,
    _Move(Operator.IMPROVE, None): 1,
    _Move(Operator.IMPROVE, Stance.REFINE): 0.25,
    _Move(Operator.ENSEMBLE, Stance.COMBINE): 0.5,
    _Move(Operator.TUNE, None): 0.1,
}
_YIELD_DECAY = 0.8
# Added to each move's yield, so that one which has gained nothing lately is still tried.
_YIELD_FLOOR = 0.3


@dataclass
class _Run:
    """A stretch of the search that opens with drafts, and ends when its best has stopped improving."""

    member_ids: set[str] = field(default_factory=set)
    pool: dict[str, Member] = field(default_factory=dict)
    """Its best few members, the best first."""
    best_fitness: float = NO_SCORE
    drafts: int = 0
    tries_without_gain: int = 0


class WeightedSelector:
    """Draws a parent from the pool of the present run. The end of the budget goes to the best of all runs."""

    def __init__(self, constants: algorithms.Blend) -> None:
        self._constants = constants
        self._run = _Run()

    def learn(self, step: Step, member: Member | None) -> None:
        run, parent_id = self._run, step.action.target_id
        if parent_id is not None and parent_id not in run.member_ids:
            return  # the step belongs to an earlier run
        if step.action.operator == Operator.DRAFT:
            run.drafts += 1
        if step.is_try:
            run.tries_without_gain += 1
        if member:
            run.member_ids.add(member.id)
            run.pool[member.id] = member
            run.pool = {kept.id: kept for kept in members.ranked(run.pool.values())[: self._constants.pool_size]}
            if step.beats(run.best_fitness) and relative_gain(step.fitness, run.best_fitness) > _LEAST_GAIN:
                run.best_fitness = step.fitness
                run.tries_without_gain = 0
        if run.tries_without_gain >= self._constants.restart_after:
            self._run = _Run()

    async def select(self, view: View) -> Selection | None:
        population, pool = view.population, self._run.pool
        context_size = self._constants.num_context_programs
        can_draft = not population.is_exhausted(Operator.DRAFT)
        cannot_start_run = not pool and not can_draft
        if view.is_in_last(self._constants.final_share) or cannot_start_run:
            top = view.top(context_size + 1)
            if top:
                return Selection(top[0], top[1:])

        drafts = self._run.drafts + population.count_in_flight(Operator.DRAFT)
        if not pool or (can_draft and drafts < _DRAFTS_PER_RUN):
            return None
        weights = [
            rank**_RANK_EXPONENT / (1 + population.children[member_id]) for rank, member_id in enumerate(pool, start=1)
        ]
        parent_id = view.rng.choices(list(pool), weights)[0]
        other_ids = tuple(member_id for member_id in pool if member_id != parent_id)
        return Selection(parent_id, other_ids[:context_size])


class ByYieldPolicy:
    """Draws a move by its base weight times its yield, which is what it has lately gained on its parents."""

    def __init__(self, constants: algorithms.Blend) -> None:
        self.tunes = constants.tune
        self._yields = dict.fromkeys(_BASE_WEIGHTS, 0.0)

    def learn(self, step: Step, member: Member | None) -> None:
        move = _Move(step.action.operator, step.action.stance)
        if move not in self._yields:
            return
        self._yields[move] *= _YIELD_DECAY
        if step.beats(step.parent_fitness):
            # Without the square root, one lucky leap would outweigh everything else.
            self._yields[move] += math.sqrt(relative_gain(step.fitness, step.parent_fitness))

    def choose(self, selection: Selection | None, view: View) -> Action | None:
        population = view.population
        if selection is None or population.candidates[selection.target_id].status is not Status.PASSING:
            return ImprovePolicy().choose(selection, view)
        moves = [move for move in _BASE_WEIGHTS if self._is_possible(move.operator, selection, population)]
        if not moves:
            return improve_another(selection, population)
        best_yield = max(self._yields.values()) or 1
        weights = [_BASE_WEIGHTS[move] * (_YIELD_FLOOR + self._yields[move] / best_yield) for move in moves]
        chosen = view.rng.choices(moves, weights)[0]
        return Action.at(replace(selection, stance=chosen.stance), chosen.operator)

    def _is_possible(self, operator: str, selection: Selection, population: Population) -> bool:
        if population.is_exhausted(operator, selection.target_id):
            return False
        if operator == Operator.ENSEMBLE:
            return bool(selection.inspiration_ids)
        if operator == Operator.TUNE:
            return self.tunes and bool(population.candidates[selection.target_id].parameters)
        return True
