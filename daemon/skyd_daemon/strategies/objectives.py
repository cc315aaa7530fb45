"""Turns a candidate's metrics into objectives, for all of which higher is better."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass

from skyd_daemon.problems.kinds import kind_named_in
from skyd_daemon.strategies.members import Member
from skyd_protocol.records import ProblemInfo

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_COST_WORD = re.compile(
    r"\w*time|token|s|ms|ns|sec|second|latency|duration|elapsed|loss|error|err|r?mse|mae|cost|penalty|violation"
    r"|failure|memory|byte|line|perplexity|regret"
)
_MERIT_WORDS = {"score", "speedup", "reduction", "saved", "saving", "efficiency", "throughput", "gain", "improvement"}
_TIME_UNITS = {"s", "ms", "sec", "second", "minute", "hour"}
_UNITS_OF_WORK = {"tokens", "bytes", "lines"}


def numeric_metrics(member: Member) -> dict[str, float]:
    """Return a member's finite numeric metrics. Those of a function are its length and the memory that it uses."""
    metrics = dict(member.candidate.metrics)
    if judgement := member.candidate.judgement:
        metrics = {"lines": judgement.candidate_lines}
        if judgement.memory:
            metrics["memory"] = judgement.memory.candidate
    return {name: value for name, value in metrics.items() if type(value) in (int, float) and abs(value) < math.inf}


def sounds_like_a_cost(metric: str) -> bool:
    """Return whether a name suggests that lower is better, as `eval_time` does and `cost_savings` does not."""
    words = [word.lower() for word in _WORD.findall(metric)]
    if "per" in words:
        per = words.index("per")
        words, denominator = words[:per], words[per:]
        if _TIME_UNITS.intersection(denominator):  # tokens are a cost, but `tokens_per_second` is a speed
            words = [word for word in words if word not in _UNITS_OF_WORK]
    with_singulars = {*words, *(word.removesuffix("s") for word in words)}
    return with_singulars.isdisjoint(_MERIT_WORDS) and any(map(_COST_WORD.fullmatch, with_singulars))


@dataclass(frozen=True)
class Objectives:
    """The directions of a problem's metrics."""

    problem: ProblemInfo
    declared: Mapping[str, bool]
    """Whether higher is better, for the metrics of which the user has said so."""

    def of(self, member: Member) -> dict[str, float]:
        """Return a member's metrics, with costs negated. A metric whose direction is in doubt is left out."""
        objectives = {}
        for metric, value in numeric_metrics(member).items():
            higher_is_better = self.higher_is_better(metric)
            if higher_is_better is not None:
                objectives[metric] = value if higher_is_better else -value
        objectives[self.problem.metric] = member.fitness
        return objectives

    def higher_is_better(self, metric: str) -> bool | None:
        """Return a metric's direction. By default higher is better, but if its name suggests a cost, return None."""
        if metric in self.declared:
            return self.declared[metric]
        if metric in (self.problem.metric, "score"):
            return self.problem.higher_is_better
        if metric in kind_named_in(self.problem).cost_metrics:
            return False
        return None if sounds_like_a_cost(metric) else True
