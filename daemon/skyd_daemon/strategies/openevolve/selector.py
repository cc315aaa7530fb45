"""OpenEvolve's selector, which keeps the islands, moves programs between them, and picks a parent and its context."""

import random

import msgspec

from skyd_daemon.strategies import members
from skyd_daemon.strategies.base import View
from skyd_daemon.strategies.members import Member, MembersAt
from skyd_daemon.strategies.openevolve.grid import Cell, Grid
from skyd_daemon.strategies.steps import Step
from skyd_protocol import algorithms
from skyd_protocol.records import Selection

# An archive that could hold the whole population would favour nobody.
_LARGEST_ARCHIVE_SHARE = 0.25
# How many bins from the parent's, along each axis, a cell may be to count as near it.
_NEARBY_BINS = 2
_DRAWS_PER_CONTEXT_PROGRAM = 3

_Island = dict[str, Member]


class _Saved(msgspec.Struct):
    islands: list[list[int]]
    references: list[int]
    children_per_island: list[int]
    children_at_last_migration: int
    immigrants: set[tuple[int, str]]


class OpenEvolveSelector:
    def __init__(self, constants: algorithms.OpenEvolve) -> None:
        self._constants = constants
        self._grid = Grid(constants)
        self._islands: list[_Island] = [{} for _ in range(constants.num_islands)]
        self._children_per_island = [0] * constants.num_islands
        self._children_at_last_migration = 0
        self._immigrants: set[tuple[int, str]] = set()
        """The island and the id of each member that came by migration. It does not migrate on from there."""

    def learn(self, step: Step, member: Member | None) -> None:
        if member is None:
            return
        if step.action.island is None:
            home = self._home_of(step.action.target_id)
        else:
            home = step.action.island % len(self._islands)
        if not self._islands[home] and (alive := self._alive()):  # an empty island starts with the best program
            self._islands[home][alive[0].id] = alive[0]
        self._insert(member, home)

        if step.is_try:
            self._children_per_island[home] += 1
        most_children = max(self._children_per_island)
        if most_children - self._children_at_last_migration >= self._constants.migration_interval:
            self._children_at_last_migration = most_children
            self._migrate()
        self._remove_excess(newcomer=member)

    def save(self) -> bytes:
        saved = _Saved(
            [members.positions(island.values()) for island in self._islands],
            members.positions(self._grid.references),
            self._children_per_island,
            self._children_at_last_migration,
            self._immigrants,
        )
        return msgspec.msgpack.encode(saved)

    async def restore(self, saved: bytes, members_at: MembersAt) -> None:
        state = msgspec.msgpack.decode(saved, type=_Saved)
        self._islands = [{member.id: member for member in await members_at(island)} for island in state.islands]
        self._children_per_island = state.children_per_island
        self._children_at_last_migration = state.children_at_last_migration
        self._immigrants = state.immigrants
        self._grid.references = await members_at(state.references)
        self._grid.fit(self._alive())

    async def select(self, view: View) -> Selection | None:
        alive = self._alive()
        if not alive:
            return None
        visited = view.population.turns % len(self._islands)
        if not self._islands[visited]:
            return Selection(alive[0].id, island=visited)
        parent = self._pick_parent(self._islands[visited], alive, view.rng)
        home = visited if parent.id in self._islands[visited] else self._home_of(parent.id)
        return Selection(parent.id, self._pick_context(parent, self._islands[home], view.rng), island=home)

    def _alive(self) -> list[Member]:
        """Return the members of all the islands, the best first, without repeats."""
        return members.ranked(dict.fromkeys(member for island in self._islands for member in island.values()))

    def _home_of(self, member_id: str | None) -> int:
        """Return the index of the first island that has this member, or 0 if none has."""
        return next((index for index, island in enumerate(self._islands) if member_id in island), 0)

    def _insert(self, member: Member, home: int) -> None:
        """Add a member to an island. If it beats the best of its cell there, that one leaves."""
        island = self._islands[home]
        self._grid.fit([*self._alive(), member])
        rival = self._grid.elites(island.values()).get(self._grid.cell_of(member))
        if rival and member.fitness > rival.fitness:
            del island[rival.id]
        island[member.id] = member

    def _migrate(self) -> None:
        """Copy the best of each island to its two neighbours in a ring."""
        self._grid.choose_references(self._alive())
        moves: list[tuple[Member, int]] = []
        for index, island in enumerate(self._islands):
            count = max(1, int(self._constants.migration_rate * len(island)))
            for member in members.ranked(island.values())[:count]:
                if (index, member.id) not in self._immigrants:
                    moves.append((member, (index + 1) % len(self._islands)))
                    moves.append((member, (index - 1) % len(self._islands)))
        for member, destination in moves:
            if member.id not in self._islands[destination]:
                self._insert(member, destination)
                self._immigrants.add((destination, member.id))

    def _remove_excess(self, newcomer: Member) -> None:
        """Remove the worst members until the islands together are within the limit. The best and the newcomer stay."""
        excess = sum(map(len, self._islands)) - self._constants.population_size
        removable: list[tuple[_Island, str]] = []
        for member in reversed(self._alive()[1:]):
            if member is not newcomer:
                removable += [(island, member.id) for island in self._islands if member.id in island]
        for island, member_id in removable[: max(0, excess)]:
            del island[member_id]
        self._immigrants = {
            (index, member_id) for index, member_id in self._immigrants if member_id in self._islands[index]
        }
        self._grid.fit(self._alive())

    def _pick_parent(self, island: _Island, alive: list[Member], rng: random.Random) -> Member:
        """Draw from the island to explore, from the archive to exploit, or else from all the islands."""
        draw = rng.random()
        if draw < self._constants.exploration_ratio:
            return rng.choice(list(island.values()))
        if draw < self._constants.exploration_ratio + self._constants.exploitation_ratio:
            archive = self._archive(alive)
            on_island = [member for member in archive if member.id in island]
            return rng.choice(on_island or archive)
        return rng.choice(alive)

    def _archive(self, alive: list[Member]) -> list[Member]:
        """Return the best of the members that lead a cell on some island."""
        elites: set[Member] = set()
        for island in self._islands:
            elites.update(self._grid.elites(island.values()).values())
        size = min(self._constants.archive_size, max(1, int(_LARGEST_ARCHIVE_SHARE * len(alive))))
        return [member for member in alive if member in elites][:size]

    def _pick_context(self, parent: Member, island: _Island, rng: random.Random) -> tuple[str, ...]:
        """Return the island's best members, then leaders of cells near the parent's, and then any at random."""
        count = self._constants.num_context_programs
        others = [member for member in members.ranked(island.values()) if member.id != parent.id]
        chosen = others[: max(1, int(self._constants.elite_selection_ratio * count))]
        if len(island) > count:
            elites = self._grid.elites(others)
            for _ in range(_DRAWS_PER_CONTEXT_PROGRAM * (count - len(chosen))):
                cell = self._nearby_cell(parent, rng)
                if cell in elites:
                    chosen.append(elites[cell])
        chosen += rng.sample(others, min(count, len(others)))
        return members.ids(chosen)[:count]

    def _nearby_cell(self, member: Member, rng: random.Random) -> Cell:
        shifted = [index + rng.randint(-_NEARBY_BINS, _NEARBY_BINS) for index in self._grid.cell_of(member)]
        return tuple(min(count - 1, max(0, index)) for index, count in zip(shifted, self._grid.bin_counts, strict=True))
