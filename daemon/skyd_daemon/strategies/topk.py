"""Top-k, which always improves the best candidate, with the runners-up as context."""

from skyd_daemon.strategies.base import View
from skyd_protocol import algorithms
from skyd_protocol.records import Selection


class TopKSelector:
    def __init__(self, constants: algorithms.TopK) -> None:
        self._constants = constants

    async def select(self, view: View) -> Selection | None:
        top = view.top(self._constants.num_context_programs + 1)
        if not top:
            return None
        return Selection(target_id=top[0], inspiration_ids=top[1:])
