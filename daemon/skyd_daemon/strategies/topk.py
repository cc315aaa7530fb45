"""Top-k: improve the best candidate, with the runners-up as context."""

from skyd_daemon.strategies.base import View
from skyd_protocol import algorithms
from skyd_protocol.records import Selection


class TopKSelector(algorithms.TopK, frozen=True):
    async def select(self, view: View) -> Selection | None:
        top = view.top(self.num_context_programs + 1)
        return Selection(top[0], top[1:]) if top else None
