"""Chooses among models by what each has gained and what it costs."""

import math
import random
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from skyd_daemon.strategies.members import Member
from skyd_daemon.strategies.steps import NO_SCORE, Step, relative_gain
from skyd_protocol.records import Usage

_DECAY = 0.95
_WINNERS_SHARE = 0.8
_COST_OPTIMISM = 0.1
_LEAST_COST = 1e-7


@dataclass
class _Arm:
    """`reward` and `weight` fade. `billed` counts the calls that `spent` covers."""

    calls: int = 0
    reward: float = 0.0
    weight: float = 0.0
    billed: int = 0
    spent: Usage = Usage()  # noqa: RUF009 - it is frozen

    @property
    def mean(self) -> float:
        return self.reward / self.weight if self.weight else 0.0


class Bandit:
    """Where some model's price is unknown, tokens stand for the cost of all."""

    def __init__(self, models: Sequence[str]) -> None:
        self._arms = {name: _Arm() for name in models}
        self._floor = NO_SCORE
        self._largest = 0.0
        self._dollars: list[float] = []
        self._tokens: list[float] = []
        """The least and the most that a call has taken."""

    def learn(self, step: Step, member: Member | None) -> None:
        if not step.is_try:
            self._floor = max(self._floor, step.fitness)
        if (arm := self._arms.get(step.model or "")) is None:
            return
        before = max(step.before, self._floor)
        reward = math.expm1(relative_gain(step.fitness, before)) if step.beats(before) else 0.0
        arm.calls, arm.reward, arm.weight = arm.calls + 1, arm.reward + reward, arm.weight + 1
        if usage := step.usage:
            arm.billed, arm.spent = arm.billed + 1, arm.spent + usage
            self._dollars = _ends([*self._dollars, usage.cost_usd or 0])
            self._tokens = _ends([*self._tokens, usage.tokens])
        for each in self._arms.values():
            each.reward, each.weight = _faded(each.reward), _DECAY * each.weight
        self._largest = max(_faded(max(self._largest, reward)), *(each.mean for each in self._arms.values()))

    def choose(self, in_flight: Sequence[str], rng: random.Random) -> str:
        calls = Counter(in_flight) + Counter({name: arm.calls for name, arm in self._arms.items()})
        if untried := [name for name in self._arms if not calls[name]]:
            return rng.choice(untried)
        doubt = 2 * math.log(max(calls.total(), 2))
        costs = self._costs(doubt)
        cheapest = min(costs.values(), default=_LEAST_COST)

        def value(name: str) -> float:
            gain = self._arms[name].mean / self._largest if self._largest else 0.0
            return round(gain + math.sqrt(doubt / calls[name]) + cheapest / costs.get(name, cheapest), 9)

        winner = max(self._arms, key=value)
        others = [name for name in self._arms if name != winner]
        return rng.choice(others) if others and rng.random() >= _WINNERS_SHARE else winner

    def _costs(self, doubt: float) -> dict[str, float]:
        """The least that each model that has answered may well cost."""
        billed = {name: arm for name, arm in self._arms.items() if arm.billed}
        is_priced = all(arm.spent.cost_usd is not None for arm in billed.values())
        least, most = (self._dollars if is_priced else self._tokens) or (0, 0)
        totals = {name: (arm.spent.cost_usd or 0) if is_priced else arm.spent.tokens for name, arm in billed.items()}
        leeway = {name: _COST_OPTIMISM * (most - least) * math.sqrt(doubt / arm.billed) for name, arm in billed.items()}
        return {name: max(_LEAST_COST, totals[name] / arm.billed - leeway[name]) for name, arm in billed.items()}


def _faded(reward: float) -> float:
    return _DECAY * reward / (1 + (1 - _DECAY) * reward)


def _ends(values: Sequence[float]) -> list[float]:
    return [min(values), max(values)]
