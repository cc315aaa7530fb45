"""What all searches share of this machine."""

import asyncio
import weakref
from pathlib import Path

from skyd_daemon.execution.cores import Cores
from skyd_daemon.execution.sandbox import Sandboxes
from skyd_daemon.execution.service import Service


class Machine:
    """Whoever times code holds the `stopwatch`, so that two timings never disturb each other."""

    def __init__(self, home: Path, scratch: Path | None = None) -> None:
        self.home = home
        self.sandboxes = Sandboxes(home, scratch)
        self.cores = Cores()
        self.stopwatch = asyncio.Lock()
        self.worker = Service("skyd_daemon.worker", {"HYPOTHESIS_STORAGE_DIRECTORY": str(home / "cache")})
        self.scanner = Service("skyd_daemon.scanner")
        self.tuner = Service("skyd_daemon.agents.tuner")
        self.cluster_service = Service("skyd_daemon.cluster.service")
        self.profiles: dict[str, str] = {}
        self._gateways: weakref.WeakValueDictionary[object, Service] = weakref.WeakValueDictionary()
        """One is forgotten, and its keys with it, once it has exited and no search holds it."""

    def gateway(self, environment: dict[str, str]) -> Service:
        """litellm reads its settings from the environment, so clients with different ones cannot share."""
        settings = {name: value.strip() for name, value in environment.items()}  # a key may end in a file's newline
        return self._gateways.setdefault(frozenset(settings.items()), Service("skyd_daemon.agents.gateway", settings))

    async def close(self) -> None:
        services = (self.worker, self.scanner, self.tuner, self.cluster_service, *self._gateways.values())
        await asyncio.gather(*(each.close() for each in services))
