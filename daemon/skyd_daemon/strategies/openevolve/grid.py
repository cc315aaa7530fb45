"""Sorts programs into the cells of a MAP-Elites grid, by what kind of program each is."""

import math
import statistics
from collections.abc import Collection, Sequence

from skyd_daemon.strategies import members, objectives
from skyd_daemon.strategies.members import Member
from skyd_protocol import algorithms

Cell = tuple[int, ...]


class Grid:
    """The axes always span the programs that are alive, so old ones move to new cells as the ranges change."""

    def __init__(self, constants: algorithms.OpenEvolve) -> None:
        self._axes = constants.feature_dimensions
        self._most_references = constants.diversity_reference_size
        self._references: list[Member] = []
        self._features: dict[Member, tuple[float | None, ...]] = {}
        self._cells: dict[Member, Cell] = {}
        self.bins = max(constants.feature_bins, math.ceil(round(constants.archive_size ** (1 / len(self._axes)), 9)))

    def __getitem__(self, member: Member) -> Cell:
        return self._cells[member]

    def span(self, alive: Sequence[Member]) -> None:
        if len(self._references) < min(len(alive), self._most_references):
            self.choose_references(alive)
        self._features = {each: self._features.get(each) or self._measured(each) for each in alive}
        columns = map(self._binned, zip(*self._features.values(), strict=True))
        self._cells = dict(zip(self._features, zip(*columns, strict=True), strict=True))

    def choose_references(self, alive: Sequence[Member]) -> None:
        """Diversity is measured against programs that are as far from each other as can be."""
        gaps = dict.fromkeys(alive, math.inf)
        self._references, self._features = [], {}
        while gaps and len(self._references) < self._most_references:
            self._references.append(farthest := max(gaps, key=gaps.__getitem__))
            gaps = {e: min(gap, members.by_size(e, farthest)) for e, gap in gaps.items() if e is not farthest}

    def elites(self, island: Collection[Member]) -> dict[Cell, Member]:
        """The best of each cell that is occupied."""
        return {self[each]: each for each in reversed(members.ranked(island))}

    def _measured(self, member: Member) -> tuple[float | None, ...]:
        distances = [members.by_size(member, each) for each in self._references if each is not member]
        built_in = {"complexity": len(member.source), "diversity": statistics.fmean(distances or [0])}
        features = built_in | objectives.numbers(member) | {"score": member.fitness}
        return tuple(features.get(axis) for axis in self._axes)

    def _binned(self, values: Sequence[float | None]) -> list[int]:
        """A program that lacks the metric goes in the middle, as all do when they are equal."""
        known = [each for each in values if each is not None]
        low, span = (min(known), max(known) - min(known)) if known else (0, 0)
        shares = ((each - low) / span if 0 < span < math.inf and each is not None else 0.5 for each in values)
        return [min(self.bins - 1, int(round(share * self.bins, 9))) for share in shares]
