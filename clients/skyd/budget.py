"""Limits on a search, as a script gives them."""

from dataclasses import dataclass

import msgspec

from skyd._requests import settings
from skyd_protocol import specs
from skyd_protocol.errors import InvalidParams


@dataclass(frozen=True)
class Budget:
    """The first limit reached ends the search.

    `wall_clock` is seconds, or text such as `30m`; it runs only while an attempt is in flight. `patience` counts tries
    since the last gain. The baseline, the seed, replicates, holdout runs and duplicates cost no evaluation.
    """

    wall_clock: float | str | None = None
    evaluations: int | None = None
    tokens: int | None = None
    cost_usd: float | None = None
    patience: int | None = None

    def __post_init__(self) -> None:
        self.limits()

    def limits(self) -> specs.Budget:
        """The same, as the protocol has it."""
        try:
            seconds = settings.seconds(self.wall_clock) if isinstance(self.wall_clock, str) else self.wall_clock
        except InvalidParams as error:
            raise InvalidParams(f"{self.wall_clock!r} will not do for wall_clock: {error}.") from None
        given = specs.Budget(self.evaluations, seconds, self.tokens, self.cost_usd, self.patience)
        try:
            return msgspec.convert(msgspec.to_builtins(given, enc_hook=lambda each: each.item()), specs.Budget)
        except (msgspec.ValidationError, AttributeError) as error:
            raise InvalidParams(f"{self} will not do: {error}. Each limit is a number above 0.") from error
