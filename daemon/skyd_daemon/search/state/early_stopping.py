"""Counts the scored candidates since one last raised the metric that early stopping watches."""

import math

from skyd_protocol.records import Evaluation
from skyd_protocol.specs import EarlyStopping


class Stall:
    def __init__(self, rule: EarlyStopping | None, higher_is_better: bool) -> None:
        self.count = 0
        self._rule = rule
        self._sign = 1 if higher_is_better else -1
        self._best = -math.inf

    @property
    def is_too_long(self) -> bool:
        return self._rule is not None and self.count >= self._rule.patience

    def add(self, evaluation: Evaluation, is_a_try: bool) -> None:
        """A starting point or an inherited candidate is no try, and only sets the mark."""
        if self._rule is None or evaluation.score is None:
            return
        value = evaluation.metrics.get(self._rule.metric or "")
        value = value if isinstance(value, int | float) else self._sign * evaluation.score
        if value > self._best and value - self._best >= self._rule.threshold:
            self._best, self.count = value, 0
        elif is_a_try:
            self.count += 1
