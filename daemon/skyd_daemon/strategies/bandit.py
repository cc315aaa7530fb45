"""Picks one of several models for each attempt, by what each has gained and what it costs.

It is an upper-confidence-bound bandit with one arm for each model. A model's value is the sum of its recent gains, a
bonus for having been tried little, and its cheapness. Old gains fade, since the best model may change during a search.
"""

import math
import random
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from skyd_daemon.strategies.base import without_float_error
from skyd_daemon.strategies.steps import NO_SCORE, Step, relative_gain
from skyd_protocol.records import Usage

_DECAY = 0.95
# The other attempts go to one of the other models at random.
_SHARE_FOR_BEST_MODEL = 0.8
_COST_OPTIMISM = 0.1
_LEAST_COST = 1e-7


@dataclass
class _Arm:
    """One model's record."""

    calls: int = 0
    decayed_reward: float = 0.0
    decayed_calls: float = 0.0
    spent: Usage = field(default_factory=Usage)
    billed_calls: int = 0
    """How many calls `spent` covers."""

    @property
    def mean_reward(self) -> float:
        return self.decayed_reward / self.decayed_calls if self.decayed_calls else 0.0


@dataclass
class _Range:
    """The least and the most of the values so far."""

    least: float = math.inf
    most: float = -math.inf

    def include(self, value: float) -> None:
        self.least = min(self.least, value)
        self.most = max(self.most, value)

    @property
    def width(self) -> float:
        return self.most - self.least


class Bandit:
    def __init__(self, models: Sequence[str]) -> None:
        self._arms = {model: _Arm() for model in models}
        self._starting_fitness = NO_SCORE
        self._reward_scale = 0.0
        """The largest recent reward. Means are divided by it, so that they stay comparable as gains shrink."""
        self._dollars_per_call = _Range()
        self._tokens_per_call = _Range()

    def learn(self, step: Step) -> None:
        if not step.is_try:
            self._starting_fitness = max(self._starting_fitness, step.fitness)
        arm = self._arms.get(step.model or "")
        if arm is None:
            return

        # Beating a poor parent earns nothing unless it also beats what the search started with.
        to_beat = max(step.parent_fitness, self._starting_fitness)
        reward = math.expm1(relative_gain(step.fitness, to_beat)) if step.beats(to_beat) else 0.0
        arm.calls += 1
        arm.decayed_reward += reward
        arm.decayed_calls += 1
        if step.usage:
            arm.billed_calls += 1
            arm.spent += step.usage
            self._dollars_per_call.include(step.usage.cost_usd or 0)
            self._tokens_per_call.include(step.usage.tokens)

        for any_arm in self._arms.values():
            any_arm.decayed_reward = _decayed(any_arm.decayed_reward)
            any_arm.decayed_calls *= _DECAY
        best_mean = max(any_arm.mean_reward for any_arm in self._arms.values())
        self._reward_scale = max(_decayed(max(self._reward_scale, reward)), best_mean)

    def choose(self, in_flight: Sequence[str], rng: random.Random) -> str:
        """Return the name of a model. `in_flight` has the model of each attempt that has not ended."""
        calls = Counter(in_flight) + Counter({model: arm.calls for model, arm in self._arms.items()})
        untried = [model for model in self._arms if not calls[model]]
        if untried:
            return rng.choice(untried)

        exploration = 2 * math.log(max(calls.total(), 2))
        costs = self._optimistic_costs(exploration)
        lowest_cost = min(costs.values(), default=_LEAST_COST)

        def value(model: str) -> float:
            gain = self._arms[model].mean_reward / self._reward_scale if self._reward_scale else 0.0
            uncertainty = math.sqrt(exploration / calls[model])
            cheapness = lowest_cost / costs.get(model, lowest_cost)
            return without_float_error(gain + uncertainty + cheapness)

        best = max(self._arms, key=value)
        others = [model for model in self._arms if model != best]
        if others and rng.random() >= _SHARE_FOR_BEST_MODEL:
            return rng.choice(others)
        return best

    def _optimistic_costs(self, exploration: float) -> dict[str, float]:
        """Return a low estimate of the cost of a call, for each model that has answered.

        It is in dollars, unless the price of one of them is unknown. Then it is in tokens for all.
        """
        billed = {model: arm for model, arm in self._arms.items() if arm.billed_calls}
        in_dollars = all(arm.spent.cost_usd is not None for arm in billed.values())
        cost_range = self._dollars_per_call if in_dollars else self._tokens_per_call
        costs = {}
        for model, arm in billed.items():
            total = (arm.spent.cost_usd or 0) if in_dollars else arm.spent.tokens
            uncertainty = _COST_OPTIMISM * cost_range.width * math.sqrt(exploration / arm.billed_calls)
            costs[model] = max(_LEAST_COST, total / arm.billed_calls - uncertainty)
        return costs


def _decayed(reward: float) -> float:
    """Return a reward one step later. A large one fades faster than a small one."""
    return _DECAY * reward / (1 + (1 - _DECAY) * reward)
