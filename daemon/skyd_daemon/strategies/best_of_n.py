"""Best-of-n, which makes several children of one parent, and then moves on to the best candidate so far."""

from skyd_daemon.strategies.base import View
from skyd_daemon.strategies.members import Member
from skyd_daemon.strategies.steps import NO_SCORE, Step
from skyd_protocol import algorithms
from skyd_protocol.records import Selection

_SMALLEST_CONTEXT_POOL = 10


class BestOfNSelector:
    def __init__(self, constants: algorithms.BestOfN) -> None:
        self._constants = constants
        self._best: Member | None = None
        self._parent: Member | None = None
        self._scored_children = 0

    def learn(self, step: Step, member: Member | None) -> None:
        if member is None:
            return
        if step.beats(self._best.fitness if self._best else NO_SCORE):
            self._best = member
        if self._parent and step.action.target_id == self._parent.id:
            self._scored_children += 1
        is_starting = self._parent is None or not step.is_try
        if is_starting or self._scored_children >= self._constants.best_of_n:
            self._parent = self._best
            self._scored_children = 0

    async def select(self, view: View) -> Selection | None:
        if self._parent is None:
            return None
        count = self._constants.num_context_programs
        pool = view.top(max(2 * count, _SMALLEST_CONTEXT_POOL), excluding=self._parent.id)
        context = view.rng.sample(pool, min(count, len(pool)))
        return Selection(self._parent.id, tuple(context))
