"""Tracks an island's gains, which decide how much it explores and how often it is visited."""

import math
from dataclasses import dataclass

from skyd_daemon.strategies.adaevolve.archive import Archive
from skyd_daemon.strategies.members import Member
from skyd_daemon.strategies.steps import NO_SCORE, Step, relative_gain
from skyd_protocol import algorithms

# The usual constant of an upper confidence bound, about the square root of 2.
_UCB_EXPLORATION = 1.41


@dataclass
class Island:
    constants: algorithms.AdaEvolve
    archive: Archive
    preset: str
    """The name of its archive's weights."""
    best_fitness: float = NO_SCORE
    progress: float = 0.0
    """A decaying sum of the squares of its gains."""
    peak_progress: float = 0.0
    tries: int = 0
    decayed_tries: float = 0.0
    decayed_reward: float = 0.0

    @property
    def exploration_chance(self) -> float:
        """It is lowest while the island gains at its fastest, and rises as the gains fade."""
        constants = self.constants
        if not constants.use_adaptive_search:
            return constants.fixed_intensity
        pace = math.sqrt(self.progress / self.peak_progress) if self.peak_progress else 0.0
        return constants.intensity_max - (constants.intensity_max - constants.intensity_min) * pace

    def upper_confidence_bound(self, in_flight: int, total_tries: int) -> float:
        """Return an optimistic estimate of what a try here gains, given how many are in flight here."""
        mean_reward = self.decayed_reward / self.decayed_tries if self.decayed_tries else 0.0
        return mean_reward + _UCB_EXPLORATION * math.sqrt(math.log(total_tries + 1) / (self.tries + in_flight))

    def count_try(self, step: Step, overall_best: float) -> None:
        """Count a try, even one that failed or whose child the archive will not keep.

        The gain is relative to the best of all islands, so that a poor island's easy gains do not earn it more visits.
        """
        gain = 0.0
        if step.beats(self.best_fitness):
            gain = relative_gain(step.fitness, self.best_fitness, scale=overall_best)
        decay = self.constants.decay
        self.tries += 1
        self.decayed_tries = decay * self.decayed_tries + 1
        self.decayed_reward = decay * self.decayed_reward + gain
        self.progress *= decay

    def add(self, member: Member, margin: float = 0.0) -> None:
        """Add a child or a migrant. It counts as progress if it beats the island's best by more than the margin."""
        if member.fitness - margin > self.best_fitness:
            if self.best_fitness > NO_SCORE:
                self.progress += (1 - self.constants.decay) * relative_gain(member.fitness, self.best_fitness) ** 2
                self.peak_progress = max(self.peak_progress, self.progress)
            self.best_fitness = member.fitness
        self.archive.admit(member)

    def add_founder(self, member: Member) -> None:
        """Add a member that the island starts with, which does not count as progress."""
        self.best_fitness = max(self.best_fitness, member.fitness)
        self.archive.admit(member)
