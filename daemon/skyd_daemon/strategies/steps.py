"""The record from which algorithms learn what has happened in a search."""

from dataclasses import dataclass

from skyd_protocol.records import Action, Candidate, Operator, Usage

NO_SCORE = float("-inf")


@dataclass(frozen=True, slots=True)
class Step:
    """An attempt that ran to its end, or the scoring of the baseline or the seed."""

    action: Action
    candidate: Candidate | None = None
    """The candidate that it wrote or tuned, as that was when the step ended."""
    fitness: float = NO_SCORE
    """The candidate's score, with its sign turned so that higher is better."""
    parent_fitness: float = NO_SCORE
    """The fitness that it started from. For a combination, it is that of the best parent."""
    margin: float = 0.0
    """A lead of no more than this may be noise."""
    model: str | None = None
    """The model that the bandit picked, if there is a bandit."""
    usage: Usage | None = None
    advice: tuple[str, ...] = ()
    """The hashes of the texts that a request for advice brought."""

    @property
    def is_try(self) -> bool:
        """Whether it was an attempt at a better candidate, rather than a starting point or a request for advice."""
        return self.action.operator not in (Operator.BASELINE, Operator.SEED, Operator.ADVISE)

    def beats(self, fitness: float) -> bool:
        """Return whether its candidate is better than this fitness by more than the noise."""
        return self.fitness - self.margin > fitness


def relative_gain(fitness: float, before: float, scale: float | None = None) -> float:
    """Return a gain as a share, from 0 to 1, of `scale` or else of `before`. So the scores' unit does not matter."""
    if fitness <= before:
        return 0.0
    size = abs(before if scale is None else scale)
    if size == 0 or before == NO_SCORE:
        return 1.0
    return min(1.0, (fitness - before) / size)
