"""Best-of-n: several children of one parent, and then on from the best."""

from skyd_daemon.strategies.base import View
from skyd_daemon.strategies.members import Member
from skyd_daemon.strategies.steps import NO_SCORE, Step
from skyd_protocol import algorithms
from skyd_protocol.records import Selection

_FEWEST_FOR_CONTEXT = 10


class BestOfNSelector:
    def __init__(self, constants: algorithms.BestOfN) -> None:
        self._constants = constants
        self._best: Member | None = None
        self._held: Member | None = None
        self._stored = 0

    def learn(self, step: Step, member: Member | None) -> None:
        if member is None:
            return
        if step.beats(self._best.fitness if self._best else NO_SCORE):
            self._best = member
        self._stored += bool(self._held) and step.action.target_id == (self._held and self._held.name)
        if not (self._held and step.is_try) or self._stored >= self._constants.best_of_n:
            self._held, self._stored = self._best, 0

    async def select(self, view: View) -> Selection | None:
        if self._held is None:
            return None
        count = self._constants.num_context_programs
        top = view.top(max(2 * count, _FEWEST_FOR_CONTEXT), but=self._held.name)
        return Selection(self._held.name, tuple(view.rng.sample(top, min(count, len(top)))))
