"""AdaEvolve's selector, which picks an island and a parent, moves members between islands, and founds new islands."""

import random
from collections import Counter, defaultdict
from collections.abc import Sequence

import msgspec

from skyd_daemon.strategies import members
from skyd_daemon.strategies.adaevolve import pareto
from skyd_daemon.strategies.adaevolve.archive import Archive, EliteWeights
from skyd_daemon.strategies.adaevolve.ideas import Ideas, SavedIdeas
from skyd_daemon.strategies.adaevolve.island import Gains, Island
from skyd_daemon.strategies.base import Listing, View, without_float_error
from skyd_daemon.strategies.members import Member, MembersAt
from skyd_daemon.strategies.objectives import Objectives
from skyd_daemon.strategies.steps import Step
from skyd_protocol import algorithms
from skyd_protocol.records import Action, Operator, ProblemInfo, Selection, Stance, Topic

# A new island takes the preset that the fewest have.
_PRESETS = {
    "balanced": EliteWeights(pareto=0.4, fitness=0.3, novelty=0.3, protected_share=0.2),
    "quality": EliteWeights(pareto=0.2, fitness=0.6, novelty=0.2, protected_share=0.3),
    "diversity": EliteWeights(pareto=0.3, fitness=0.2, novelty=0.5, protected_share=0.1),
    "pareto": EliteWeights(pareto=0.6, fitness=0.2, novelty=0.2, protected_share=0.2),
    "exploration": EliteWeights(pareto=0.2, fitness=0.3, novelty=0.5, protected_share=0.05),
}
_FOUNDERS = 5
# Each island gets this many tries before its gains count.
_WARM_UP_TRIES = 3
# The share of the tries that refine, among those that do not explore.
_REFINING_SHARE = 0.7


class _SavedIsland(msgspec.Struct):
    preset: str
    weights: EliteWeights
    gains: Gains
    members: list[int]
    points: dict[str, pareto.Point]


class _Saved(msgspec.Struct):
    islands: list[_SavedIsland]
    ideas: SavedIdeas
    child_ids: dict[str | None, list[str]]
    tries: int
    tries_that_gained: int
    tries_at_last_founding: int


class AdaEvolveSelector:
    def __init__(self, constants: algorithms.AdaEvolve, problem: ProblemInfo) -> None:
        self._constants = constants
        self._objectives = Objectives(problem, constants.higher_is_better)
        self._distance = members.cached(members.structure_distance)
        weights = EliteWeights(
            constants.pareto_weight, constants.fitness_weight, constants.novelty_weight, constants.archive_elite_ratio
        )
        self._islands = [self._new_island("balanced", weights) for _ in range(constants.num_islands)]
        self._ideas = Ideas(constants)
        self._child_ids: defaultdict[str | None, list[str]] = defaultdict(list)
        self._tries = 0
        self._tries_that_gained = 0
        self._tries_at_last_founding = 0

    def learn(self, step: Step, member: Member | None) -> None:
        self._ideas.learn(step)
        if step.is_try:
            self._learn_try(step, member)
        if member:
            # Every island gets the starting points. In a search without any, each gets the first child.
            for island in self._islands:
                if not step.is_try or not island.archive.members:
                    island.add_founder(member)

    def save(self) -> bytes:
        islands = []
        for island in self._islands:
            archive = island.archive
            positions = members.positions(archive.members)
            islands.append(_SavedIsland(island.preset, archive.weights, island.gains, positions, archive.points))
        counts = self._tries, self._tries_that_gained, self._tries_at_last_founding
        return msgspec.msgpack.encode(_Saved(islands, self._ideas.save(), dict(self._child_ids), *counts))

    async def restore(self, saved: bytes, members_at: MembersAt) -> None:
        state = msgspec.msgpack.decode(saved, type=_Saved)
        self._islands = []
        for saved_island in state.islands:
            island = self._new_island(saved_island.preset, saved_island.weights)
            island.gains = saved_island.gains
            island.archive.members = await members_at(saved_island.members)
            island.archive.points = saved_island.points
            self._islands.append(island)
        self._ideas.restore(state.ideas)
        self._child_ids.update(state.child_ids)
        self._tries, self._tries_that_gained = state.tries, state.tries_that_gained
        self._tries_at_last_founding = state.tries_at_last_founding

    async def select(self, view: View) -> Selection | None:
        ranked = self._all_members()
        if not ranked:
            return None
        island_index = self._pick_island(view)
        island = self._islands[island_index]
        idea = self._ideas.next_idea(view.population.in_flight.values())
        parent, stance = (ranked[0], Stance.EXPLORE) if idea else _pick_parent(island, view.rng)
        return Selection(
            parent.id,
            inspiration_ids=self._context(parent, island, ranked),
            stance=stance,
            instruction=idea,
            recalled_ids=self._latest_children(parent),
            island=island_index,
        )

    def wanted_topic(self) -> Topic | None:
        return Topic.IDEAS if self._ideas.are_wanted else None

    def listings(self, topic: Topic, view: View) -> list[Listing]:
        return self._ideas.listings()

    async def vet(self, topic: Topic, pieces: Sequence[str]) -> list[str]:
        return self._ideas.vet(pieces)

    def learn_advice(self, topic: Topic, texts: Sequence[str]) -> None:
        self._ideas.start_batch(texts)

    def _learn_try(self, step: Step, member: Member | None) -> None:
        home = self._island_of(step.action)
        self._tries += 1
        if step.beats(home.gains.best_fitness):
            self._tries_that_gained += 1
        home.count_try(step, overall_best=max(island.gains.best_fitness for island in self._islands))
        if member:
            home.add(member, step.margin)
        if step.candidate and step.action.operator != Operator.TUNE:
            self._child_ids[step.action.target_id].append(step.candidate.candidate_id)

        if self._constants.use_migration and self._tries % self._constants.migration_interval == 0:
            self._migrate()
        if self._needs_new_island():
            self._found_island()

    def _island_of(self, action: Action) -> Island:
        """Return the island that an action names. A client's action may name none, and then it is the parent's."""
        if action.island is not None:
            return self._islands[action.island % len(self._islands)]
        return next((island for island in self._islands if action.target_id in island.archive), self._islands[0])

    def _all_members(self) -> list[Member]:
        """Return the members of all the islands, the best first, without repeats."""
        by_id = {member.id: member for island in self._islands for member in island.archive.members}
        return members.ranked(by_id.values())

    def _pick_island(self, view: View) -> int:
        in_flight = Counter(action.island for action in view.population.in_flight.values() if action.island is not None)
        total_tries = self._tries + in_flight.total()
        if not self._constants.use_ucb_selection:
            return total_tries % len(self._islands)

        indexes = range(len(self._islands))
        warming_up = [
            index for index in indexes if self._islands[index].gains.tries + in_flight[index] < _WARM_UP_TRIES
        ]
        if warming_up:
            return view.rng.choice(warming_up)

        def bound(index: int) -> float:
            return without_float_error(self._islands[index].upper_confidence_bound(in_flight[index], total_tries))

        return max(indexes, key=bound)

    def _context(self, parent: Member, island: Island, ranked: list[Member]) -> tuple[str, ...]:
        """Return good members of the island that are unlike the parent, and then the best of all the islands."""
        count = self._constants.num_context_programs
        local = island.archive.most_unlike(parent, max(1, int(self._constants.local_inspiration_ratio * count)))
        best_overall = [member for member in ranked if member.id != parent.id]
        return members.ids(local + best_overall)[:count]

    def _latest_children(self, parent: Member) -> tuple[str, ...]:
        limit = self._constants.sibling_context_limit
        if limit == 0:
            return ()
        return tuple(self._child_ids.get(parent.id, [])[-limit:])

    def _migrate(self) -> None:
        """Copy the best of each island to the next one in a ring."""
        migrants = [island.archive.members[: self._constants.migration_count] for island in self._islands]
        for index, island in enumerate(self._islands):
            for migrant in migrants[index - 1]:
                if migrant.id not in island.archive:
                    island.add(migrant)

    def _needs_new_island(self) -> bool:
        constants = self._constants
        return (
            constants.use_dynamic_islands
            and len(self._islands) < constants.max_islands
            and self._tries - self._tries_at_last_founding >= constants.spawn_cooldown_iterations
            and self._tries_that_gained / self._tries < constants.spawn_productivity_threshold
        )

    def _found_island(self) -> None:
        islands_per_preset = Counter(island.preset for island in self._islands)
        preset = min(_PRESETS, key=lambda name: islands_per_preset[name])
        island = self._new_island(preset, _PRESETS[preset])
        for founder in self._all_members()[:_FOUNDERS]:
            island.add_founder(founder)
        self._islands.append(island)
        self._tries_at_last_founding = self._tries

    def _new_island(self, preset: str, weights: EliteWeights) -> Island:
        return Island(self._constants, Archive(self._constants, weights, self._distance, self._objectives), preset)


def _pick_parent(island: Island, rng: random.Random) -> tuple[Member, Stance | None]:
    """Draw a novel parent to explore from, or a strong one to refine, or else either kind with no stance."""
    chance = island.exploration_chance
    draw = rng.random()
    if draw < chance:
        return island.archive.draw_novel(rng), Stance.EXPLORE
    if draw < chance + _REFINING_SHARE * (1 - chance):
        return island.archive.draw_strong(rng), Stance.REFINE
    if rng.random() < 0.5:
        return island.archive.draw_novel(rng), None
    return island.archive.draw_top(rng), None
