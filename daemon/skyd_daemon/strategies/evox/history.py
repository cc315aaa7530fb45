"""Records what each strategy achieved while it was in charge, and describes that to the model."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass

from skyd_daemon.runner.messages.programs import ProgramRow

# The first strategy. The model is shown this source, but the selector has its own equivalent and never runs it.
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

_RECENT_PROGRAMS = 20


@dataclass
class StrategyPeriod:
    """A stretch of the search during which one strategy was in charge."""

    source: str
    best_at_start: float = 0
    best_at_end: float = 0
    programs_at_start: int = 0
    programs_at_end: int = 0
    tries: int = 0

    @property
    def worth(self) -> float:
        """Its gain, which counts for more if the score was already high, and for less the longer it took."""
        gain = (self.best_at_end - self.best_at_start) * (1 + math.log1p(max(0, self.best_at_start)))
        return round(gain / math.sqrt(max(1, self.tries)), 6)

    def successor(self, source: str) -> "StrategyPeriod":
        """Return a period for another strategy, which starts where this one ends."""
        return StrategyPeriod(source, self.best_at_end, self.best_at_end, self.programs_at_end, self.programs_at_end)

    def describe(self, programs: Sequence[ProgramRow]) -> str:
        before = describe_programs(programs[: self.programs_at_start])
        after = describe_programs(programs[: self.programs_at_end])
        return f"It was worth {self.worth:g} over {self.tries} tries. Before it: {before} After it: {after}"


def describe_programs(programs: Sequence[ProgramRow]) -> str:
    if not programs:
        return "no programs."
    scores = [program.score for program in programs]
    recent = programs[-_RECENT_PROGRAMS:]
    parent_ids = {program.parent_id for program in recent if program.parent_id}
    return (
        f"{len(programs)} programs with {len(set(scores))} distinct scores: best {max(scores):.4g}, "
        f"median {statistics.median(scores):.4g}, worst {min(scores):.4g}. The last {len(recent)} came from "
        f"{len(parent_ids)} parents."
    )
