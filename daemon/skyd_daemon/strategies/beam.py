"""Beam search: a few candidates that are both good and unlike each other."""

import math
import statistics
from collections import deque

from skyd_daemon.strategies import members
from skyd_daemon.strategies.base import View
from skyd_daemon.strategies.members import Member
from skyd_daemon.strategies.steps import Step
from skyd_protocol import algorithms
from skyd_protocol.records import Selection

_REMEMBERED_PARENTS = 10


class BeamSearchSelector:
    def __init__(self, constants: algorithms.BeamSearch) -> None:
        self._constants = constants
        self._beam: dict[str, Member] = {}
        self._expanded: deque[Member] = deque(maxlen=_REMEMBERED_PARENTS)
        self._distance = members.cached(members.by_text, (constants.beam_width + _REMEMBERED_PARENTS) ** 2)

    def learn(self, step: Step, member: Member | None) -> None:
        if parent := self._beam.get(step.action.target_id or ""):
            self._expanded.append(parent)
        if member:
            self._beam[member.name] = member
        if len(self._beam) > self._constants.beam_width:
            self._prune()

    async def select(self, view: View) -> Selection | None:
        if not self._beam:
            return None
        name = self._parent(view).name
        return Selection(name, view.top(self._constants.num_context_programs, but=name))

    def _parent(self, view: View) -> Member:
        mode, temperature = self._constants.beam_selection_strategy, self._constants.beam_temperature
        merits = self._merits()
        if mode == "round_robin":
            return list(merits)[view.population.turns % len(merits)]
        busy = (self._beam.get(each.target_id or "") for each in view.population.in_flight.values())
        recent = [*self._expanded, *filter(None, busy)][-_REMEMBERED_PARENTS:]
        if mode == "diversity_weighted" and recent:
            for each, merit in merits.items():
                merits[each] = self._mixed(merit, statistics.fmean(self._distance(each, other) for other in recent))
        best = max(merits, key=merits.__getitem__)
        if mode == "best" or not temperature:
            return best
        weights = [math.exp((merit - merits[best]) / temperature) for merit in merits.values()]
        return view.rng.choices(list(merits), weights)[0]

    def _merits(self) -> dict[Member, float]:
        """Best first. Scores are scaled from 0 to 1 across the beam, so that they weigh alike against distances."""
        beam, penalty = members.ranked(self._beam.values()), self._constants.beam_depth_penalty
        low, span = beam[-1].fitness, beam[0].fitness - beam[-1].fitness
        shallowest = min(each.candidate.generation for each in beam)
        merits = {
            each: ((each.fitness - low) / span if 0 < span < math.inf else 1)
            * math.exp(-penalty * (each.candidate.generation - shallowest))
            for each in beam
        }
        return dict(sorted(merits.items(), key=lambda pair: -pair[1]))

    def _prune(self) -> None:
        merits = self._merits()
        gaps = dict.fromkeys(merits, 1.0)
        kept = next(iter(merits))
        self._beam = {kept.name: kept}
        while len(self._beam) < self._constants.beam_width:
            gaps = {each: min(gap, self._distance(each, kept)) for each, gap in gaps.items() if each is not kept}
            kept = max(gaps, key=lambda each: self._mixed(merits[each], gaps[each]))
            self._beam[kept.name] = kept

    def _mixed(self, merit: float, distance: float) -> float:
        weight = self._constants.beam_diversity_weight
        return (1 - weight) * merit + weight * distance
