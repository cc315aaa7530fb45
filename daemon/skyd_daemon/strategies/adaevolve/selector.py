"""Which island is visited and whom it puts forward; migration between islands, and the founding of new ones."""

import random
from collections import Counter, defaultdict
from collections.abc import Sequence

from skyd_daemon.strategies import members
from skyd_daemon.strategies.adaevolve.archive import Archive, EliteWeights
from skyd_daemon.strategies.adaevolve.ideas import Ideas
from skyd_daemon.strategies.adaevolve.island import Island
from skyd_daemon.strategies.base import Listing, View
from skyd_daemon.strategies.members import Member
from skyd_daemon.strategies.objectives import Objectives
from skyd_daemon.strategies.steps import Step
from skyd_protocol import algorithms
from skyd_protocol.records import Operator, ProblemInfo, Selection, Stance, Topic

_PRESETS = {
    "balanced": EliteWeights(0.4, 0.3, 0.3, 0.2),
    "quality": EliteWeights(0.2, 0.6, 0.2, 0.3),
    "diversity": EliteWeights(0.3, 0.2, 0.5, 0.1),
    "pareto": EliteWeights(0.6, 0.2, 0.2, 0.2),
    "exploration": EliteWeights(0.2, 0.3, 0.5, 0.05),
}
_FIRST_TRIES = 3
_EXPLOITING = 0.7
_FOUNDERS = 5


class AdaEvolveSelector:
    def __init__(self, constants: algorithms.AdaEvolve, problem: ProblemInfo) -> None:
        self._constants = constants
        self._goals = Objectives(problem, constants.higher_is_better)
        self._distance = members.cached(members.by_build)
        taste = EliteWeights(
            constants.pareto_weight, constants.fitness_weight, constants.novelty_weight, constants.archive_elite_ratio
        )
        self._islands = [self._island("balanced", taste) for _ in range(constants.num_islands)]
        self._ideas = Ideas(constants)
        self._children: defaultdict[str | None, list[str]] = defaultdict(list)
        self._tries = self._gains = self._spawned_at = 0

    def learn(self, step: Step, member: Member | None) -> None:
        self._ideas.learn(step)
        if step.is_try:
            self._count(step, member)
        for island in self._islands:
            if member and not (step.is_try and island.archive.members):
                island.found([member])

    async def select(self, view: View) -> Selection | None:
        if not (leaders := self._leaders()):
            return None
        index = self._next_island(view)
        island = self._islands[index]
        idea = self._ideas.next(view.population.in_flight.values())
        parent, stance = (leaders[0], Stance.EXPLORE) if idea else _parent(island, view.rng)
        count, siblings = self._constants.num_context_programs, self._constants.sibling_context_limit
        local = island.archive.unlike(parent, max(1, int(self._constants.local_inspiration_ratio * count)))
        context = members.names([*local, *(each for each in leaders if each.name != parent.name)])[:count]
        recalled = self._children.get(parent.name, [])[-siblings:] if siblings else []
        return Selection(parent.name, context, stance, idea, tuple(recalled), index)

    def wanted(self) -> Topic | None:
        return Topic.IDEAS if self._ideas.are_wanted else None

    def listings(self, topic: Topic, view: View) -> list[Listing]:
        return self._ideas.listings()

    async def vet(self, topic: Topic, pieces: Sequence[str]) -> list[str]:
        return self._ideas.vet(pieces)

    def hear(self, topic: Topic, texts: Sequence[str]) -> None:
        self._ideas.hear(texts)

    def _count(self, step: Step, member: Member | None) -> None:
        constants, action, islands = self._constants, step.action, self._islands
        parents_home = next((each for each in islands if action.target_id in each.archive), islands[0])
        island = parents_home if action.island is None else islands[action.island % len(islands)]
        self._tries += 1
        self._gains += step.beats(island.best)
        island.count(step, max(each.best for each in islands))
        if member:
            island.welcome(member, step.margin)
        if step.candidate and action.operator != Operator.TUNE:
            self._children[action.target_id].append(step.candidate.candidate_id)
        if constants.use_migration and self._tries % constants.migration_interval == 0:
            self._migrate()
        if constants.use_dynamic_islands and self._is_barren():
            self._spawn()

    def _leaders(self) -> list[Member]:
        return members.ranked({each.name: each for i in self._islands for each in i.archive.members}.values())

    def _next_island(self, view: View) -> int:
        indexes = range(len(self._islands))
        busy = Counter(each.island for each in view.population.in_flight.values() if each.island is not None)
        turn = self._tries + busy.total()
        if not self._constants.use_ucb_selection:
            return turn % len(indexes)
        if untried := [each for each in indexes if self._islands[each].tries + busy[each] < _FIRST_TRIES]:
            return view.rng.choice(untried)
        return max(indexes, key=lambda each: round(self._islands[each].promise(busy[each], turn), 9))

    def _migrate(self) -> None:
        leaving = [island.archive.members[: self._constants.migration_count] for island in self._islands]
        for index, island in enumerate(self._islands):
            for each in leaving[index - 1]:
                if each.name not in island.archive:
                    island.welcome(each)

    def _is_barren(self) -> bool:
        constants = self._constants
        return (
            len(self._islands) < constants.max_islands
            and self._tries - self._spawned_at >= constants.spawn_cooldown_iterations
            and self._gains / self._tries < constants.spawn_productivity_threshold
        )

    def _spawn(self) -> None:
        used = Counter(each.preset for each in self._islands)
        preset = min(_PRESETS, key=used.__getitem__)
        island = self._island(preset, _PRESETS[preset])
        island.found(self._leaders()[:_FOUNDERS])
        self._islands.append(island)
        self._spawned_at = self._tries

    def _island(self, preset: str, taste: EliteWeights) -> Island:
        return Island(self._constants, Archive(self._constants, taste, self._distance, self._goals), preset)


def _parent(island: Island, rng: random.Random) -> tuple[Member, Stance | None]:
    archive, intensity, draw = island.archive, island.intensity, rng.random()
    if draw < intensity:
        return archive.novel(rng), Stance.EXPLORE
    if draw < intensity + _EXPLOITING * (1 - intensity):
        return archive.strong(rng), Stance.REFINE
    return archive.novel(rng) if rng.random() < 0.5 else archive.favourite(rng), None
