"""Holds the resources that all searches on this machine share."""

import asyncio
import weakref
from pathlib import Path

from skyd_daemon.execution.cores import Cores
from skyd_daemon.execution.idle_timer import IDLE_SECONDS
from skyd_daemon.execution.launchers import ForkOf, NewProcess
from skyd_daemon.execution.memory_cache import MemoryCache
from skyd_daemon.execution.sandbox import Sandboxes
from skyd_daemon.execution.service import Service
from skyd_daemon.execution.standby import Standby
from skyd_daemon.execution.template import GATEWAY, Template

_CORPORA_BYTES = 6 << 20
_CORPUS_SECONDS = 2 * 60 * 60
_STANDBY_SECONDS = 120


class Machine:
    """The sandboxes, the cores and the services. A daemon has one, and so does each Dask worker."""

    def __init__(self, home: Path, scratch: Path | None = None, gateway_template: Template | None = None) -> None:
        self.home = home
        self.sandboxes = Sandboxes(home, scratch)
        self.cores = Cores()
        self.stopwatch = asyncio.Lock()
        """Held while code is timed, so that two timings never disturb each other."""
        self._server_turns: weakref.WeakValueDictionary[Path | None, asyncio.Lock] = weakref.WeakValueDictionary()
        self.worker = Service(NewProcess("skyd_daemon.worker"), {"HYPOTHESIS_STORAGE_DIRECTORY": str(home / "cache")})
        self.scanner = Service(NewProcess("skyd_daemon.scanner"))
        self.tuner = Service(NewProcess("skyd_daemon.agents.tuner"))
        self.cluster_service = Service(NewProcess("skyd_daemon.cluster.service"))
        self.profiles: dict[str, str] = {}
        """A cache of the descriptions of functions' costly lines, for prompts."""
        self.corpora: MemoryCache[object] = MemoryCache(_CORPORA_BYTES, _CORPUS_SECONDS)
        """See `problems/function/corpus_cache.py`."""
        self.standby = Standby(min(_STANDBY_SECONDS, IDLE_SECONDS))
        """The function that was checked last, with its runners."""
        self.gateway_launcher = ForkOf(gateway_template or Template(GATEWAY))
        self._gateways: weakref.WeakValueDictionary[object, Service] = weakref.WeakValueDictionary()
        """Held weakly, so that a gateway and its keys are forgotten once it has exited and no search uses it."""

    def server_turn(self, project: Path | None) -> asyncio.Lock:
        """Return the lock for tests that may reach a project's own servers, or with None, any that users name."""
        return self._server_turns.setdefault(project, asyncio.Lock())

    def gateway(self, environment: dict[str, str]) -> Service:
        """Return the gateway for these variables. litellm reads its settings from them, so each set needs its own."""
        settings = {name: value.strip() for name, value in environment.items()}  # a key may end in a file's newline
        return self._gateways.setdefault(frozenset(settings.items()), Service(self.gateway_launcher, settings))

    async def close(self) -> None:
        services = (self.worker, self.scanner, self.tuner, self.cluster_service, *self._gateways.values())
        await asyncio.gather(self.standby.close(), *(service.close() for service in services))
        await self.gateway_launcher.end_if_unused()
