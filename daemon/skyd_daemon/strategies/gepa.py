"""GEPA: a gate that admits only gains, reflection on what it turned away, and merges of different metrics' leaders."""

import itertools
import random
from collections import Counter, deque

from skyd_daemon.strategies import members
from skyd_daemon.strategies.base import View
from skyd_daemon.strategies.members import Member
from skyd_daemon.strategies.objectives import Objectives
from skyd_daemon.strategies.steps import NO_SCORE, Step
from skyd_protocol import algorithms
from skyd_protocol.records import Action, Operator, ProblemInfo, Selection, Stance

_MERGE_PARTNERS = 5


class GepaSelector:
    def __init__(self, constants: algorithms.Gepa, problem: ProblemInfo) -> None:
        self._constants = constants
        self._objectives = Objectives(problem, constants.higher_is_better)
        self._pool: dict[str, Member] = {}
        self._metrics: dict[str, dict[str, float]] = {}
        self._rejects: deque[str] = deque(maxlen=min(constants.max_rejection_history, constants.max_recent_failures))
        self._merged: set[frozenset[str | None]] = set()
        self._has_just_gained = False
        self._stagnation = 0

    def learn(self, step: Step, member: Member | None) -> None:
        is_merge = step.action.operator == Operator.ENSEMBLE
        is_gain = step.fitness >= step.before if is_merge else step.beats(step.before)
        is_best = step.beats(max((each.fitness for each in self._pool.values()), default=NO_SCORE))
        admitted = member if is_gain or not self._constants.acceptance_gating else None
        if admitted:
            self._admit(admitted)
        elif step.candidate and step.is_try and step.action.operator != Operator.TUNE:
            self._rejects.append(step.candidate.candidate_id)
        if is_merge:
            self._merged.add(_pair(step.action))
        self._has_just_gained = bool(admitted) and step.is_try and not is_merge
        has_answered_stagnation = is_merge and (admitted or self._stagnation >= self._constants.merge_after_stagnation)
        self._stagnation = 0 if is_best or has_answered_stagnation else self._stagnation + step.is_try

    async def select(self, view: View) -> Selection | None:
        if not self._pool:
            return None
        pool, leads = members.ranked(self._pool.values()), self._leads()
        if merge := self._merge(pool, leads, view):
            return merge
        parent = self._parent(pool, leads, view.rng)
        count, others = self._constants.num_context_programs, [each for each in pool if each is not parent]
        leaders = [
            each
            for each in others[count:]
            if each.name in leads and not leads[each.name] <= leads.get(parent.name, set())
        ]
        context = members.names([*others[:count], *leaders[:count]])
        return Selection(parent.name, context, recalled_ids=tuple(self._rejects))

    def _admit(self, member: Member) -> None:
        self._pool[member.name], self._metrics[member.name] = member, self._objectives.of(member)
        if len(self._pool) > self._constants.population_size:
            pool = members.ranked(self._pool.values())
            pinned = {pool[0].name, member.name, *_front(pool, self._leads())}
            if spare := [each for each in pool if each.candidate.attempt and each.name not in pinned]:
                del self._pool[spare[-1].name], self._metrics[spare[-1].name]

    def _leads(self) -> dict[str, set[str]]:
        """For each member that is best at something, ties included, the metrics that it is best at."""
        tops: dict[str, float] = {}
        for metrics in self._metrics.values():
            for metric, value in metrics.items():
                tops[metric] = max(value, tops.get(metric, value))
        led = {name: {e for e, value in metrics.items() if value == tops[e]} for name, metrics in self._metrics.items()}
        return {name: metrics for name, metrics in led.items() if metrics}

    def _parent(self, pool: list[Member], leads: dict[str, set[str]], rng: random.Random) -> Member:
        mode = self._constants.candidate_selection_strategy
        if mode == "pareto":
            front = _front(pool, leads)
            return self._pool[rng.choices(front, [len(leads[name]) for name in front])[0]]
        return rng.choice(pool) if mode == "epsilon_greedy" and rng.random() < self._constants.epsilon else pool[0]

    def _merge(self, pool: list[Member], leads: dict[str, set[str]], view: View) -> Selection | None:
        constants, population = self._constants, view.population
        is_due = self._has_just_gained or self._stagnation >= constants.merge_after_stagnation
        is_under_way = any(each.operator == Operator.ENSEMBLE for each in population.in_flight.values())
        if not (constants.use_merge and is_due) or is_under_way or len(self._merged) >= constants.max_merge_attempts:
            return None
        of_leaders = itertools.combinations(_front(pool, leads), 2)
        with_best = ((pool[0].name, each.name) for each in pool[1:_MERGE_PARTNERS])
        for pairs in (of_leaders, with_best):
            fresh = [each for each in pairs if frozenset(each) not in self._merged]
            if fresh := [each for each in fresh if not population.is_exhausted(Operator.ENSEMBLE, each[0])]:
                one, other = view.rng.choice(fresh)
                strengths = " ".join(filter(None, (self._strengths(one, other), self._strengths(other, one))))
                return Selection(one, (other,), Stance.COMBINE, strengths or None)
        return None

    def _strengths(self, name: str, rival: str) -> str:
        theirs = self._metrics[rival]
        won = [metric for metric, value in self._metrics[name].items() if value > theirs.get(metric, NO_SCORE)]
        return f"{name} is better at {', '.join(won)}." if won else ""


def _front(pool: list[Member], leads: dict[str, set[str]]) -> list[str]:
    """The leaders, best first, less each whose every metric has another leader. The weakest are dropped first."""
    front = [each.name for each in pool if each.name in leads]
    leaders = Counter(metric for name in front for metric in leads[name])
    for name in front[::-1]:
        if all(leaders[metric] > 1 for metric in leads[name]):
            front.remove(name)
            leaders.subtract(leads[name])
    return front


def _pair(action: Action) -> frozenset[str | None]:
    return frozenset({action.target_id, *action.inspiration_ids})
