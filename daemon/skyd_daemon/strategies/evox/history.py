"""Each strategy's time in charge, what it achieved, and how the population looked around it."""

import math
import statistics
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from skyd_daemon.runner.messages.programs import ProgramRow

UNIFORM = """\
import random


class Strategy:
    def __init__(self):
        self.programs = []

    def add(self, program):
        self.programs.append(program)

    def sample(self, k):
        parent = random.choice(self.programs)
        others = [each for each in self.programs if each.id != parent.id]
        return parent, None, random.sample(others, min(k, len(others)))
"""

_RECENT = 20


@dataclass
class StrategyPeriod:
    """`start` and `end` are the best scores before and after it. `first` and `last` count the programs by then."""

    source: str
    start: float
    end: float
    first: int
    last: int
    tries: int = 0

    @property
    def worth(self) -> float:
        """A gain counts for more where the score was already high, and for less the longer it took."""
        gain = (self.end - self.start) * (1 + math.log1p(max(0, self.start)))
        return round(gain / math.sqrt(max(1, self.tries)), 6)

    def told(self, programs: Sequence[ProgramRow]) -> str:
        before, after = described(programs[: self.first]), described(programs[: self.last])
        return f"It was worth {self.worth:g} over {self.tries} tries. Before it: {before} After it: {after}"


def described(programs: Sequence[ProgramRow]) -> str:
    if not programs:
        return "no programs."
    scores, recent = [each.score for each in programs], programs[-_RECENT:]
    parents = Counter(each.parent_id for each in recent if each.parent_id)
    return (
        f"{len(programs)} programs with {len(set(scores))} distinct scores: best {max(scores):.4g}, "
        f"median {statistics.median(scores):.4g}, worst {min(scores):.4g}. The last {len(recent)} came from "
        f"{len(parents)} parents."
    )
