"""What all searches share of this machine."""

import asyncio
from pathlib import Path

from skyd_daemon.execution.sandbox import Sandboxes
from skyd_daemon.execution.service import Service


class Machine:
    """Whoever times code holds the `stopwatch`, so that two timings never disturb each other."""

    def __init__(self, home: Path) -> None:
        self.home = home
        self.sandboxes = Sandboxes(home)
        self.stopwatch = asyncio.Lock()
        self.worker = Service("skyd_daemon.worker", {"HYPOTHESIS_STORAGE_DIRECTORY": str(home / "cache")})
        self.tuner = Service("skyd_daemon.agents.tuner")
        self.profiles: dict[str, str] = {}
        self._gateways: dict[frozenset[tuple[str, str]], Service] = {}

    def gateway(self, environment: dict[str, str]) -> Service:
        """litellm reads its settings from the environment, so clients with different ones cannot share."""
        key = frozenset(environment.items())
        if key not in self._gateways:
            self._gateways[key] = Service("skyd_daemon.agents.gateway", environment)
        return self._gateways[key]

    async def close(self) -> None:
        await asyncio.gather(*(service.close() for service in (self.worker, self.tuner, *self._gateways.values())))
