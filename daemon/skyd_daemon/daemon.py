"""The daemon's life: it takes its folder's lock, recovers, serves until it is told to stop, and closes."""

import asyncio
import contextlib
import gc
import logging
import os
import signal
import sys
from pathlib import Path

from filelock import FileLock, Timeout

from skyd_daemon.execution.machine import Machine
from skyd_daemon.execution.template import Template
from skyd_daemon.housekeeping import keep_house
from skyd_daemon.rpc.listener import Listener
from skyd_daemon.search.registry import Registry
from skyd_daemon.secrets.project import MaskingFormatter
from skyd_daemon.store.journal import Journal
from skyd_protocol import __version__, home
from skyd_protocol.errors import SkydError

log = logging.getLogger("skyd_daemon")

# A daemon that was told to stop may take this long to let go of its lock.
_HANDOVER_SECONDS = 10
# At Python's default threshold, loading a long search spends much of its time in collections that find no garbage.
_ALLOCATIONS_PER_COLLECTION = 50_000


async def _serve(folder: Path, gateway_template: Template | None) -> None:
    journal = Journal(folder / home.JOURNAL, folder / home.RESERVE)
    machine = Machine(folder, gateway_template=gateway_template)
    if gateway_template:
        machine.gateway_launcher.warm()
    registry = Registry(journal, machine)
    listener = Listener(registry, folder / home.SOCKET)
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, listener.stopping.set)
    with contextlib.suppress(OSError):  # the disk is full
        (folder / home.PID).write_text(str(os.getpid()), "ascii")
    housekeeping = asyncio.create_task(keep_house(registry, folder / home.LOG))
    try:
        await registry.recover()
        log.info("skyd %s started as process %d", __version__, os.getpid())
        await listener.serve()
    finally:
        housekeeping.cancel()
        await machine.close()
        await journal.close()
    log.info("Stopped")


def run(folder: Path, gateway_template: Template | None) -> None:
    """Run in `folder`, which is the working folder. `gateway_template` is one that has been started already."""
    gc.set_threshold(_ALLOCATIONS_PER_COLLECTION)
    gc.freeze()
    gc.enable()
    handler = logging.StreamHandler()
    handler.setFormatter(MaskingFormatter("%(asctime)s %(levelname)s %(message)s"))
    logging.basicConfig(level=logging.INFO, handlers=[handler])
    try:
        with FileLock(folder / home.DAEMON_LOCK, timeout=_HANDOVER_SECONDS, mode=0o600):
            asyncio.run(_serve(folder, gateway_template))
    except Timeout:
        sys.exit(f"Another daemon holds {folder / home.DAEMON_LOCK}. End that process first.")
    except SkydError as error:
        sys.exit(str(error))
