"""What has happened in a search, as its algorithm learns of it: one entry after another, none of which changes."""

from dataclasses import dataclass

from skyd_protocol.records import Action, Candidate, Operator, Usage

NO_SCORE = float("-inf")


@dataclass(frozen=True, slots=True)
class Step:
    """An attempt that ran to its end, or else the baseline or the seed. `candidate` is as it stood then.

    `fitness` is what this attempt scored and `before` what it started from, both turned so that higher is better.
    A lead within the `margin` may be noise. `advice` holds hashes.
    """

    action: Action
    candidate: Candidate | None = None
    fitness: float = NO_SCORE
    before: float = NO_SCORE
    margin: float = 0.0
    model: str | None = None
    usage: Usage | None = None
    advice: tuple[str, ...] = ()

    @property
    def is_try(self) -> bool:
        return self.action.operator not in (Operator.BASELINE, Operator.SEED, Operator.ADVISE)

    def beats(self, fitness: float) -> bool:
        return self.fitness - self.margin > fitness


def relative_gain(fitness: float, before: float, scale: float | None = None) -> float:
    """From 0 to 1, as a share of `scale` or else of `before`, so that the unit of the scores does not matter."""
    if fitness <= before:
        return 0.0
    size = abs(before if scale is None else scale)
    return min(1.0, (fitness - before) / size) if size and before > NO_SCORE else 1.0
