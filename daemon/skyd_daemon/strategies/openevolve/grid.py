"""Sorts programs into the cells of a MAP-Elites grid, whose axes are features such as length and diversity."""

import math
import statistics
from collections.abc import Collection, Sequence

from skyd_daemon.strategies import members, objectives
from skyd_daemon.strategies.base import without_float_error
from skyd_daemon.strategies.members import Member
from skyd_protocol import algorithms

Cell = tuple[int, ...]
_Features = tuple[float | None, ...]
"""A program's value on each axis, or None if it lacks that metric."""

_DEFAULT_BINS = 10


class Grid:
    """The cell of every living program.

    Each axis spans the values of the living programs, so an old program moves to another cell as those change.
    """

    def __init__(self, constants: algorithms.OpenEvolve) -> None:
        self._axes = constants.feature_dimensions
        self._most_references = constants.diversity_reference_size
        self.references: list[Member] = []
        """The programs against which diversity is measured."""
        self._features: dict[Member, _Features] = {}
        self._cells: dict[Member, Cell] = {}
        bins_to_hold_archive = math.ceil(without_float_error(constants.archive_size ** (1 / len(self._axes))))
        bins = constants.feature_bins
        self.bin_counts = [
            bins.get(axis, _DEFAULT_BINS) if isinstance(bins, dict) else max(bins, bins_to_hold_archive)
            for axis in self._axes
        ]

    def cell_of(self, member: Member) -> Cell:
        return self._cells[member]

    def elites(self, island: Collection[Member]) -> dict[Cell, Member]:
        """Return the best of these members in each cell that has any."""
        worst_first = reversed(members.ranked(island))
        return {self._cells[member]: member for member in worst_first}

    def fit(self, alive: Sequence[Member]) -> None:
        """Scale the axes to these programs, and give each of them a cell."""
        if len(self.references) < min(len(alive), self._most_references):
            self.choose_references(alive)
        self._features = {member: self._features.get(member) or self._measure(member) for member in alive}
        values_by_axis = zip(*self._features.values(), strict=True)
        bins_by_axis = list(map(self._bins, values_by_axis, self.bin_counts))
        cells = zip(*bins_by_axis, strict=True)
        self._cells = dict(zip(self._features, cells, strict=True))

    def choose_references(self, alive: Sequence[Member]) -> None:
        """Pick new references, each as far as possible from those picked before it."""
        self.references = []
        self._features = {}  # every diversity has to be measured again
        distance_to_nearest = dict.fromkeys(alive, math.inf)
        while distance_to_nearest and len(self.references) < self._most_references:
            farthest = max(distance_to_nearest, key=lambda member: distance_to_nearest[member])
            self.references.append(farthest)
            del distance_to_nearest[farthest]
            for member, distance in distance_to_nearest.items():
                distance_to_nearest[member] = min(distance, members.size_distance(member, farthest))

    def _measure(self, member: Member) -> _Features:
        distances = [members.size_distance(member, other) for other in self.references if other is not member]
        features = {
            "complexity": len(member.source),
            "diversity": statistics.fmean(distances) if distances else 0.0,
            **objectives.numeric_metrics(member),
            "score": member.fitness,
        }
        return tuple(features.get(axis) for axis in self._axes)

    def _bins(self, values: Sequence[float | None], count: int) -> list[int]:
        """Return the bin of each value on one axis. A missing value goes in the middle, as all do if they are equal."""
        known = [value for value in values if value is not None]
        lowest = min(known, default=0)
        span = max(known, default=0) - lowest
        bins = []
        for value in values:
            share = (value - lowest) / span if value is not None and 0 < span < math.inf else 0.5
            bins.append(min(count - 1, int(without_float_error(share * count))))
        return bins
