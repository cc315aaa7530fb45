"""The limits on a search, in the form that a script gives them."""

from dataclasses import dataclass

import msgspec

from skyd._requests import settings
from skyd_protocol import specs
from skyd_protocol.errors import InvalidParams


@dataclass(frozen=True)
class Budget:
    """Limits on a search, which ends at the first one that it reaches. A limit of None does not apply.

    Attributes:
        wall_clock: Seconds, or text such as "30m". The clock runs only while an attempt is in flight.
        evaluations: How many trials to run. The baseline, the seed, replicates, holdout runs and duplicates are free.
        tokens: How many tokens the models may use, in prompts and replies together.
        cost_usd: How many US dollars the models may cost.
        patience: How many tries in a row may bring no gain.
    """

    wall_clock: float | str | None = None
    evaluations: int | None = None
    tokens: int | None = None
    cost_usd: float | None = None
    patience: int | None = None

    def __post_init__(self) -> None:
        self.limits()

    def limits(self) -> specs.Budget:
        """Return the budget as the protocol's record. Raises `InvalidParams` if a limit is not a number above 0."""
        unchecked = specs.Budget(self.evaluations, self._seconds(), self.tokens, self.cost_usd, self.patience)
        try:
            # Only decoding checks the ranges. `item` turns NumPy's numbers into Python's.
            return msgspec.convert(msgspec.to_builtins(unchecked, enc_hook=lambda number: number.item()), specs.Budget)
        except (msgspec.ValidationError, AttributeError) as error:
            raise InvalidParams(f"{self} will not do: {error}. Each limit is a number above 0.") from error

    def _seconds(self) -> float | None:
        if not isinstance(self.wall_clock, str):
            return self.wall_clock
        try:
            return settings.parse_duration(self.wall_clock)
        except InvalidParams as error:
            raise InvalidParams(f"{self.wall_clock!r} will not do for wall_clock: {error}.") from None
