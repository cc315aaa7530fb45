"""GEPA, which keeps only children that beat their parent, and shows the model those that did not.

It also merges the leaders of different metrics. A leader is a member that has the best value of at least one metric.
"""

import itertools
import random
from collections import Counter, deque

from skyd_daemon.strategies import members
from skyd_daemon.strategies.base import View
from skyd_daemon.strategies.members import Member
from skyd_daemon.strategies.objectives import Objectives
from skyd_daemon.strategies.population import Population
from skyd_daemon.strategies.steps import NO_SCORE, Step
from skyd_protocol import algorithms
from skyd_protocol.records import Operator, ProblemInfo, Selection, Stance

# When no pair of leaders is left to merge, the best member is merged with another of this many best.
_FALLBACK_MERGE_POOL = 5

_Leads = dict[str, set[str]]
"""For the id of each leader, the metrics in which it is the best or ties with the best."""


class GepaSelector:
    def __init__(self, constants: algorithms.Gepa, problem: ProblemInfo) -> None:
        self._constants = constants
        self._objectives = Objectives(problem, constants.higher_is_better)
        self._pool: dict[str, Member] = {}
        self._metrics: dict[str, dict[str, float]] = {}
        rejects_shown = min(constants.max_rejection_history, constants.max_recent_failures)
        self._rejected_ids: deque[str] = deque(maxlen=rejects_shown)
        self._merged_pairs: set[frozenset[str | None]] = set()
        self._has_just_gained = False
        self._tries_without_gain = 0

    def learn(self, step: Step, member: Member | None) -> None:
        action = step.action
        is_merge = action.operator == Operator.ENSEMBLE
        is_new_best = step.beats(max((kept.fitness for kept in self._pool.values()), default=NO_SCORE))
        is_admitted = member is not None and self._passes_gate(step)
        if member and is_admitted:
            self._admit(member)
        elif step.candidate and step.is_try and action.operator != Operator.TUNE:
            self._rejected_ids.append(step.candidate.candidate_id)

        if is_merge:
            self._merged_pairs.add(frozenset({action.target_id, *action.inspiration_ids}))
        self._has_just_gained = is_admitted and step.is_try and not is_merge
        # A merge that stagnation called for restarts the count even if it fails, or another would follow at once.
        if is_new_best or (is_merge and (is_admitted or self._is_stagnant())):
            self._tries_without_gain = 0
        elif step.is_try:
            self._tries_without_gain += 1

    async def select(self, view: View) -> Selection | None:
        if not self._pool:
            return None
        ranked, leads = members.ranked(self._pool.values()), self._leads()
        if self._is_merge_due(view.population) and (merge := self._pick_merge(ranked, leads, view)):
            return merge
        parent = self._pick_parent(ranked, leads, view.rng)
        return Selection(parent.id, self._context(parent, ranked, leads), recalled_ids=tuple(self._rejected_ids))

    def _passes_gate(self, step: Step) -> bool:
        if not self._constants.acceptance_gating:
            return True
        if step.action.operator == Operator.ENSEMBLE:
            return step.fitness >= step.parent_fitness  # a merge need only match its better parent
        return step.beats(step.parent_fitness)

    def _admit(self, newcomer: Member) -> None:
        """Add a member, and drop the worst from a full pool.

        The best, the newcomer, the starting points and the front are never dropped.
        """
        self._pool[newcomer.id] = newcomer
        self._metrics[newcomer.id] = self._objectives.of(newcomer)
        if len(self._pool) <= self._constants.population_size:
            return
        ranked = members.ranked(self._pool.values())
        protected_ids = {ranked[0].id, newcomer.id, *_front(ranked, self._leads())}
        droppable = [member for member in ranked if member.candidate.attempt and member.id not in protected_ids]
        if droppable:
            del self._pool[droppable[-1].id]
            del self._metrics[droppable[-1].id]

    def _leads(self) -> _Leads:
        best_values: dict[str, float] = {}
        for metrics in self._metrics.values():
            for metric, value in metrics.items():
                best_values[metric] = max(value, best_values.get(metric, value))
        leads = {}
        for member_id, metrics in self._metrics.items():
            if led := {metric for metric, value in metrics.items() if value == best_values[metric]}:
                leads[member_id] = led
        return leads

    def _pick_parent(self, ranked: list[Member], leads: _Leads, rng: random.Random) -> Member:
        mode = self._constants.candidate_selection_strategy
        if mode == "pareto":
            front = _front(ranked, leads)
            weights = [len(leads[leader_id]) for leader_id in front]
            return self._pool[rng.choices(front, weights)[0]]
        if mode == "epsilon_greedy" and rng.random() < self._constants.epsilon:
            return rng.choice(ranked)
        return ranked[0]

    def _context(self, parent: Member, ranked: list[Member], leads: _Leads) -> tuple[str, ...]:
        """Return the best other members, and then those that lead in a metric in which the parent does not."""
        count = self._constants.num_context_programs
        others = [member for member in ranked if member is not parent]
        parents_leads = leads.get(parent.id, set())
        other_leaders = [member for member in others[count:] if leads.get(member.id, set()) - parents_leads]
        return members.ids(others[:count] + other_leaders[:count])

    def _is_stagnant(self) -> bool:
        return self._tries_without_gain >= self._constants.merge_after_stagnation

    def _is_merge_due(self, population: Population) -> bool:
        if not self._constants.use_merge or len(self._merged_pairs) >= self._constants.max_merge_attempts:
            return False
        if population.count_in_flight(Operator.ENSEMBLE):
            return False
        return self._has_just_gained or self._is_stagnant()

    def _pick_merge(self, ranked: list[Member], leads: _Leads, view: View) -> Selection | None:
        def is_available(pair: tuple[str, str]) -> bool:
            is_exhausted = view.population.is_exhausted(Operator.ENSEMBLE, pair[0])
            return frozenset(pair) not in self._merged_pairs and not is_exhausted

        pairs_of_leaders = itertools.combinations(_front(ranked, leads), 2)
        pairs_with_best = [(ranked[0].id, partner.id) for partner in ranked[1:_FALLBACK_MERGE_POOL]]
        pairs = list(filter(is_available, pairs_of_leaders)) or list(filter(is_available, pairs_with_best))
        if not pairs:
            return None
        one, other = view.rng.choice(pairs)
        strengths = f"{self._strengths(one, other)} {self._strengths(other, one)}".strip()
        return Selection(one, (other,), Stance.COMBINE, instruction=strengths or None)

    def _strengths(self, member_id: str, rival_id: str) -> str:
        """Return a sentence for the prompt on the metrics in which one member beats another, if there are any."""
        ours, theirs = self._metrics[member_id], self._metrics[rival_id]
        won = [metric for metric, value in ours.items() if value > theirs.get(metric, NO_SCORE)]
        return f"{member_id} is better at {', '.join(won)}." if won else ""


def _front(ranked: list[Member], leads: _Leads) -> list[str]:
    """Return the ids of the leaders, the best first, without those that are redundant.

    A leader is redundant if each of its metrics has another leader. The weakest are dropped first.
    """
    front = [member.id for member in ranked if member.id in leads]
    leaders_per_metric = Counter(metric for leader_id in front for metric in leads[leader_id])
    for leader_id in front[::-1]:
        if all(leaders_per_metric[metric] > 1 for metric in leads[leader_id]):
            front.remove(leader_id)
            leaders_per_metric.subtract(leads[leader_id])
    return front
