"""Keeps the Pareto front of a search that has several objectives."""

import math
import operator
from collections.abc import Iterable

from skyd_daemon.strategies.objectives import Objectives
from skyd_protocol.records import Candidate, FrontPoint, ProblemInfo
from skyd_protocol.specs import SearchSpec

_Point = tuple[float, ...]


class Front:
    def __init__(self, spec: SearchSpec, problem: ProblemInfo) -> None:
        declared = spec.options.get("higher_is_better")
        directions = Objectives(problem, declared if isinstance(declared, dict) else {})
        self._signs = {name: -1 if directions.higher_is_better(name) is False else 1 for name in spec.objectives}
        self._metric = problem.metric
        self._points: dict[str, _Point] = {}
        """Higher is better in each part."""

    def __contains__(self, candidate_id: str) -> bool:
        return candidate_id in self._points

    def add(self, candidate: Candidate) -> None:
        """One that lacks an objective is left out, and so is one that only equals an earlier one."""
        if len(self._signs) < 2 or candidate.val_score is None:
            return
        metrics = candidate.metrics | {self._metric: candidate.val_score}
        if not all(type(metrics.get(name)) in (int, float) and math.isfinite(metrics[name]) for name in self._signs):
            return
        point = tuple(sign * metrics[name] for name, sign in self._signs.items())
        if not any(_is_as_good(other, point) for other in self._points.values()):
            self._points = {name: other for name, other in self._points.items() if not _is_as_good(point, other)}
            self._points[candidate.candidate_id] = point

    def rebuild(self, candidates: Iterable[Candidate]) -> None:
        self._points = {}
        for candidate in candidates:
            self.add(candidate)

    def points(self) -> tuple[FrontPoint, ...]:
        return tuple(
            FrontPoint(
                name, {each: sign * value for (each, sign), value in zip(self._signs.items(), point, strict=True)}
            )
            for name, point in sorted(self._points.items(), key=lambda item: item[1], reverse=True)
        )


def _is_as_good(one: _Point, other: _Point) -> bool:
    return all(map(operator.ge, one, other))
