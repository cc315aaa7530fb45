"""Independent sampling: no attempt builds on another."""

from skyd_daemon.strategies.base import View
from skyd_protocol import algorithms


class IndependentSelector(algorithms.Independent, frozen=True):
    async def select(self, view: View) -> None:
        return None
