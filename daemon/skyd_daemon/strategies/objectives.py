"""A program's metrics as objectives, each turned so that higher is better, and Pareto ranks over them."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from skyd_daemon.problems.kinds import kind_named_in
from skyd_daemon.strategies.members import Member
from skyd_protocol.records import ProblemInfo

Point = tuple[float, ...]

_COST = re.compile(
    r"\w*time|token|s|ms|ns|sec|second|latency|duration|elapsed|loss|error|err|r?mse|mae|cost|penalty|violation"
    r"|failure|memory|byte|line|perplexity|regret"
)
_MERIT = {"score", "speedup", "reduction", "saved", "saving", "efficiency", "throughput", "gain", "improvement"}
_TIME_UNITS = {"s", "ms", "sec", "second", "minute", "hour"}
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")


def numbers(member: Member) -> dict[str, float]:
    """Its numeric metrics. A function has its length and its memory, from the evidence for its verdict."""
    found = dict(member.candidate.metrics)
    if judgement := member.candidate.judgement:
        found = {"lines": judgement.candidate_lines, "memory": judgement.memory and judgement.memory.candidate}
    return {name: each for name, each in found.items() if type(each) in (int, float) and abs(each) < math.inf}


def sounds_like_a_cost(metric: str) -> bool:
    """Whether its name suggests that lower is better, as `eval_time` does and `cost_savings` does not."""
    words = [word.lower() for word in _WORD.findall(metric)]
    if "per" in words:
        place = words.index("per")
        is_rate = not _TIME_UNITS.isdisjoint(words[place:])
        words = [each for each in words[:place] if not (is_rate and each in ("tokens", "bytes", "lines"))]
    forms = {*words, *(word.removesuffix("s") for word in words)}
    return forms.isdisjoint(_MERIT) and any(map(_COST.fullmatch, forms))


@dataclass(frozen=True)
class Objectives:
    """`declared` says of some metrics whether higher is better."""

    problem: ProblemInfo
    declared: Mapping[str, bool]

    def of(self, member: Member) -> dict[str, float]:
        """A metric whose direction is in doubt is left out."""
        directions = ((name, value, self.rises(name)) for name, value in numbers(member).items())
        turned = {name: value if rises else -value for name, value, rises in directions if rises is not None}
        return turned | {self.problem.metric: member.fitness}

    def rises(self, metric: str) -> bool | None:
        """Whether higher is better. For a user's metric it is, unless its name leaves that in doubt: then None."""
        if metric in self.declared:
            return self.declared[metric]
        if metric in (self.problem.metric, "score"):
            return self.problem.higher_is_better
        if metric in kind_named_in(self.problem).cost_metrics:
            return False
        return None if sounds_like_a_cost(metric) else True


def standings(points: Mapping[str, Point]) -> dict[str, tuple[int, float]]:
    """NSGA-II: for each point, how many fronts lie ahead of it, and how much room it has within its own."""
    rivals = {name: {e for e, other in points.items() if _dominates(other, point)} for name, point in points.items()}
    found: dict[str, tuple[int, float]] = {}
    depth = 0
    while front := [name for name in points if name not in found and rivals[name] <= found.keys()]:
        found |= {name: (depth, room) for name, room in _crowding(front, points).items()}
        depth += 1
    return found


def _dominates(one: Point, other: Point) -> bool:
    return one != other and all(map(float.__ge__, one, other))


def _crowding(front: Sequence[str], points: Mapping[str, Point]) -> dict[str, float]:
    """An end of the front counts as much as the widest gap could, so that it is favoured and not certain."""
    room = dict.fromkeys(front, 0.0)
    for values in zip(*(points[name] for name in front), strict=True):
        line = sorted(zip(values, front, strict=True))
        span = line[-1][0] - line[0][0]
        for _, name in (line[0], line[-1]):
            room[name] += 1
        if 0 < span < math.inf:
            for (below, _), (_, name), (above, _) in zip(line, line[1:], line[2:], strict=False):
                room[name] += (above - below) / span
    return room
