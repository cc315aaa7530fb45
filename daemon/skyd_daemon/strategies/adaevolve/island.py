"""An island's record, which sets how boldly it searches and how often it is visited."""

import math
from dataclasses import dataclass

from skyd_daemon.strategies.adaevolve.archive import Archive
from skyd_daemon.strategies.members import Member
from skyd_daemon.strategies.steps import NO_SCORE, Step, relative_gain
from skyd_protocol import algorithms

_OPTIMISM = 1.41


@dataclass
class Island:
    """`signal` is a fading sum of squared gains, and `peak` the most that it has been."""

    constants: algorithms.AdaEvolve
    archive: Archive
    preset: str
    best: float = NO_SCORE
    signal: float = 0.0
    peak: float = 0.0
    tries: int = 0
    visits: float = 0.0
    reward: float = 0.0

    @property
    def intensity(self) -> float:
        """The chance of exploring: least at the island's fastest progress, and rising as that fades."""
        constants = self.constants
        if not constants.use_adaptive_search:
            return constants.fixed_intensity
        pace = math.sqrt(self.signal / self.peak) if self.peak else 0.0
        return constants.intensity_max - (constants.intensity_max - constants.intensity_min) * pace

    def promise(self, in_flight: int, turn: int) -> float:
        """An upper confidence bound on what a try here yields."""
        mean = self.reward / self.visits if self.visits else 0.0
        return mean + _OPTIMISM * math.sqrt(math.log(turn + 1) / (self.tries + in_flight))

    def count(self, step: Step, overall_best: float) -> None:
        """Every try counts, also one that failed or that the archive turns away."""
        decay = self.constants.decay
        gain = relative_gain(step.fitness, self.best, overall_best) if step.beats(self.best) else 0.0
        self.tries += 1
        self.visits = decay * self.visits + 1
        self.reward = decay * self.reward + gain
        self.signal *= decay

    def welcome(self, member: Member, margin: float = 0.0) -> None:
        """A child or a migrant."""
        if member.fitness - margin > self.best:
            if self.best > NO_SCORE:
                self.signal += (1 - self.constants.decay) * relative_gain(member.fitness, self.best) ** 2
                self.peak = max(self.peak, self.signal)
            self.best = member.fitness
        self.archive.admit(member)

    def found(self, members: list[Member]) -> None:
        """What it starts with is no gain."""
        for each in members:
            self.best = max(self.best, each.fitness)
            self.archive.admit(each)
