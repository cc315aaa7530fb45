"""Tracks an island's gains, which decide how much it explores and how often it is visited."""

import math
from dataclasses import dataclass, field

from skyd_daemon.strategies.adaevolve.archive import Archive
from skyd_daemon.strategies.members import Member
from skyd_daemon.strategies.steps import NO_SCORE, Step, relative_gain
from skyd_protocol import algorithms

# The usual constant of an upper confidence bound, about the square root of 2.
_UCB_EXPLORATION = 1.41


@dataclass
class Gains:
    best_fitness: float = NO_SCORE
    progress: float = 0.0
    """A decaying sum of the squares of its gains."""
    peak_progress: float = 0.0
    tries: int = 0
    decayed_tries: float = 0.0
    decayed_reward: float = 0.0


@dataclass
class Island:
    constants: algorithms.AdaEvolve
    archive: Archive
    preset: str
    """The name of its archive's weights."""
    gains: Gains = field(default_factory=Gains)

    @property
    def exploration_chance(self) -> float:
        """It is lowest while the island gains at its fastest, and rises as the gains fade."""
        constants, gains = self.constants, self.gains
        if not constants.use_adaptive_search:
            return constants.fixed_intensity
        pace = math.sqrt(gains.progress / gains.peak_progress) if gains.peak_progress else 0.0
        return constants.intensity_max - (constants.intensity_max - constants.intensity_min) * pace

    def upper_confidence_bound(self, in_flight: int, total_tries: int) -> float:
        """Return an optimistic estimate of what a try here gains, given how many are in flight here."""
        gains = self.gains
        mean_reward = gains.decayed_reward / gains.decayed_tries if gains.decayed_tries else 0.0
        return mean_reward + _UCB_EXPLORATION * math.sqrt(math.log(total_tries + 1) / (gains.tries + in_flight))

    def count_try(self, step: Step, overall_best: float) -> None:
        """Count a try, even one that failed or whose child the archive will not keep.

        The gain is relative to the best of all islands, so that a poor island's easy gains do not earn it more visits.
        """
        gains, gain = self.gains, 0.0
        if step.beats(gains.best_fitness):
            gain = relative_gain(step.fitness, gains.best_fitness, scale=overall_best)
        decay = self.constants.decay
        gains.tries += 1
        gains.decayed_tries = decay * gains.decayed_tries + 1
        gains.decayed_reward = decay * gains.decayed_reward + gain
        gains.progress *= decay

    def add(self, member: Member, margin: float = 0.0) -> None:
        """Add a child or a migrant. It counts as progress if it beats the island's best by more than the margin."""
        gains = self.gains
        if member.fitness - margin > gains.best_fitness:
            if gains.best_fitness > NO_SCORE:
                gains.progress += (1 - self.constants.decay) * relative_gain(member.fitness, gains.best_fitness) ** 2
                gains.peak_progress = max(gains.peak_progress, gains.progress)
            gains.best_fitness = member.fitness
        self.archive.admit(member)

    def add_founder(self, member: Member) -> None:
        """Add a member that the island starts with, which does not count as progress."""
        self.gains.best_fitness = max(self.gains.best_fitness, member.fitness)
        self.archive.admit(member)
