"""Independent sampling, in which every attempt starts from scratch."""

from skyd_daemon.strategies.base import View


class IndependentSelector:
    async def select(self, view: View) -> None:
        return None
