"""Who lives on which island, who migrates, and who is picked."""

import random

from skyd_daemon.strategies import members
from skyd_daemon.strategies.base import View
from skyd_daemon.strategies.members import Member
from skyd_daemon.strategies.openevolve.grid import Grid
from skyd_daemon.strategies.steps import Step
from skyd_protocol import algorithms
from skyd_protocol.records import Selection

# An archive that could hold the whole population would favour nobody.
_LARGEST_ARCHIVE_SHARE = 0.25
_REACH = 2
_TRIES_A_SLOT = 3


class OpenEvolveSelector:
    def __init__(self, constants: algorithms.OpenEvolve) -> None:
        self._constants = constants
        self._grid = Grid(constants)
        self._islands: list[dict[str, Member]] = [{} for _ in range(constants.num_islands)]
        self._children = [0] * constants.num_islands
        self._migrated_at = 0
        self._migrants: set[tuple[int, str]] = set()

    def learn(self, step: Step, member: Member | None) -> None:
        if member is None:
            return
        home = self._home(step.action.target_id, step.action.island)
        if not self._islands[home] and (alive := self._alive()):
            self._islands[home][alive[0].name] = alive[0]
        self._insert(member, home)
        self._children[home] += step.is_try
        if max(self._children) - self._migrated_at >= self._constants.migration_interval:
            self._migrated_at = max(self._children)
            self._migrate()
        self._cull(member)

    async def select(self, view: View) -> Selection | None:
        if not (alive := self._alive()):
            return None
        visited = view.population.turns % len(self._islands)
        if not self._islands[visited]:
            return Selection(alive[0].name, island=visited)
        parent = self._parent(self._islands[visited], alive, view.rng)
        home = visited if parent.name in self._islands[visited] else self._home(parent.name, None)
        return Selection(parent.name, self._context(parent, self._islands[home], view.rng), island=home)

    def _alive(self) -> list[Member]:
        return members.ranked(dict.fromkeys(each for island in self._islands for each in island.values()))

    def _home(self, parent: str | None, island: int | None) -> int:
        if island is not None:
            return island % len(self._islands)
        return next((index for index, each in enumerate(self._islands) if parent in each), 0)

    def _insert(self, member: Member, home: int) -> None:
        """The newcomer stays, and one that it beats in its cell leaves."""
        island = self._islands[home]
        self._grid.span([*self._alive(), member])
        rival = self._grid.elites(island.values()).get(self._grid[member])
        if rival and member.fitness > rival.fitness:
            del island[rival.name]
        island[member.name] = member

    def _migrate(self) -> None:
        self._grid.choose_references(self._alive())
        count, voyages = len(self._islands), []
        for index, island in enumerate(self._islands):
            top = members.ranked(island.values())[: max(1, int(self._constants.migration_rate * len(island)))]
            natives = (each for each in top if (index, each.name) not in self._migrants)
            voyages += [(each, (index + side) % count) for each in natives for side in (1, -1)]
        for member, index in voyages:
            if member.name not in self._islands[index]:
                self._insert(member, index)
                self._migrants.add((index, member.name))

    def _cull(self, newcomer: Member) -> None:
        excess = sum(map(len, self._islands)) - self._constants.population_size
        spare = [each for each in self._alive()[:0:-1] if each is not newcomer]
        for island, name in [(i, each.name) for each in spare for i in self._islands if each.name in i][
            : max(0, excess)
        ]:
            del island[name]
        self._migrants = {(index, name) for index, name in self._migrants if name in self._islands[index]}
        self._grid.span(self._alive())

    def _parent(self, island: dict[str, Member], alive: list[Member], rng: random.Random) -> Member:
        constants, draw = self._constants, rng.random()
        if draw < constants.exploration_ratio:
            return rng.choice(list(island.values()))
        if draw >= constants.exploration_ratio + constants.exploitation_ratio:
            return rng.choice(alive)
        elites = {each for other in self._islands for each in self._grid.elites(other.values()).values()}
        seats = min(constants.archive_size, max(1, int(_LARGEST_ARCHIVE_SHARE * len(alive))))
        archive = [each for each in alive if each in elites][:seats]
        return rng.choice([each for each in archive if each.name in island] or archive)

    def _context(self, parent: Member, island: dict[str, Member], rng: random.Random) -> tuple[str, ...]:
        count = self._constants.num_context_programs
        others = [each for each in members.ranked(island.values()) if each.name != parent.name]
        chosen = others[: max(1, int(self._constants.elite_selection_ratio * count))]
        if len(island) > count:
            elites, last = self._grid.elites(others), self._grid.bins - 1
            for _ in range(_TRIES_A_SLOT * (count - len(chosen))):
                cell = tuple(min(last, max(0, each + rng.randint(-_REACH, _REACH))) for each in self._grid[parent])
                chosen += [elites[cell]] if cell in elites else []
        return members.names([*chosen, *rng.sample(others, min(count, len(others)))])[:count]
