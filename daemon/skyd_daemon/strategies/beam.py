"""Beam search, which keeps a few candidates that are both good and unlike each other, and extends those."""

import math
import statistics
from collections import deque

import msgspec

from skyd_daemon.strategies import members
from skyd_daemon.strategies.base import View
from skyd_daemon.strategies.members import Member, MembersAt
from skyd_daemon.strategies.steps import Step
from skyd_protocol import algorithms
from skyd_protocol.records import Selection

_REMEMBERED_PARENTS = 10


class _Saved(msgspec.Struct):
    beam: list[int]
    past_parents: list[int]


class BeamSearchSelector:
    def __init__(self, constants: algorithms.BeamSearch) -> None:
        self._constants = constants
        self._beam: dict[str, Member] = {}
        self._past_parents: deque[Member] = deque(maxlen=_REMEMBERED_PARENTS)
        self._distance = members.cached(members.text_distance, pairs=(constants.beam_width + _REMEMBERED_PARENTS) ** 2)

    def learn(self, step: Step, member: Member | None) -> None:
        if parent := self._beam.get(step.action.target_id or ""):
            self._past_parents.append(parent)
        if member:
            self._beam[member.id] = member
        if len(self._beam) > self._constants.beam_width:
            self._prune()

    def save(self) -> bytes:
        saved = _Saved(members.positions(self._beam.values()), members.positions(self._past_parents))
        return msgspec.msgpack.encode(saved)

    async def restore(self, saved: bytes, members_at: MembersAt) -> None:
        state = msgspec.msgpack.decode(saved, type=_Saved)
        self._beam = {member.id: member for member in await members_at(state.beam)}
        self._past_parents.extend(await members_at(state.past_parents))

    async def select(self, view: View) -> Selection | None:
        if not self._beam:
            return None
        parent = self._pick_parent(view)
        return Selection(parent.id, view.top(self._constants.num_context_programs, excluding=parent.id))

    def _pick_parent(self, view: View) -> Member:
        mode, temperature = self._constants.beam_selection_strategy, self._constants.beam_temperature
        merits = self._merits()
        if mode == "round_robin":
            return list(merits)[view.population.turns % len(merits)]
        recent_parents = self._recent_parents(view)
        if mode == "diversity_weighted" and recent_parents:
            for member, merit in merits.items():
                distance = statistics.fmean(self._distance(member, parent) for parent in recent_parents)
                merits[member] = self._with_diversity(merit, distance)

        best = max(merits, key=lambda member: merits[member])
        if mode == "best" or temperature == 0:
            return best
        softmax_weights = [math.exp((merit - merits[best]) / temperature) for merit in merits.values()]
        return view.rng.choices(list(merits), softmax_weights)[0]

    def _recent_parents(self, view: View) -> list[Member]:
        """Return the parents of the latest attempts, including those that are still in flight."""
        parents = list(self._past_parents)
        for action in view.population.in_flight.values():
            if parent := self._beam.get(action.target_id or ""):
                parents.append(parent)
        return parents[-_REMEMBERED_PARENTS:]

    def _merits(self) -> dict[Member, float]:
        """Return each member's fitness with a penalty for depth, the highest first.

        Fitness is scaled from 0 to 1 across the beam, so that it can be weighed against distances.
        """
        beam = members.ranked(self._beam.values())
        lowest = beam[-1].fitness
        span = beam[0].fitness - lowest
        first_generation = min(member.candidate.generation for member in beam)
        merits = {}
        for member in beam:
            scaled_fitness = (member.fitness - lowest) / span if 0 < span < math.inf else 1
            depth = member.candidate.generation - first_generation
            merits[member] = scaled_fitness * math.exp(-self._constants.beam_depth_penalty * depth)
        return {member: merits[member] for member in sorted(beam, key=lambda member: -merits[member])}

    def _prune(self) -> None:
        """Keep the best member, and then one at a time those that best combine merit with distance from the kept."""
        merits = self._merits()
        distance_to_kept = dict.fromkeys(merits, 1.0)
        last_kept = next(iter(merits))
        self._beam = {last_kept.id: last_kept}
        while len(self._beam) < self._constants.beam_width:
            del distance_to_kept[last_kept]
            for member, distance in distance_to_kept.items():
                distance_to_kept[member] = min(distance, self._distance(member, last_kept))
            last_kept = max(
                distance_to_kept, key=lambda member: self._with_diversity(merits[member], distance_to_kept[member])
            )
            self._beam[last_kept.id] = last_kept

    def _with_diversity(self, merit: float, distance: float) -> float:
        weight = self._constants.beam_diversity_weight
        return (1 - weight) * merit + weight * distance
