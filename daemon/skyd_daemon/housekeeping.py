"""What a daemon must do now and then to last: rotate its log, and let go of memory and old bytecode."""

import asyncio
import contextlib
import os
import shutil
from pathlib import Path

from skyd_daemon.execution import bytecode
from skyd_daemon.execution.idle_timer import IDLE_SECONDS
from skyd_daemon.search.registry import Registry
from skyd_protocol import home

_PERIOD_SECONDS = 10
_LARGEST_LOG_BYTES = 5 << 20


async def keep_house(registry: Registry, log: Path) -> None:
    await asyncio.to_thread(bytecode.remove_unused, registry.machine.home / home.BYTECODE)
    while True:
        await asyncio.to_thread(_rotate, log)
        registry.tidy()
        await asyncio.sleep(min(_PERIOD_SECONDS, IDLE_SECONDS))


def _rotate(log: Path) -> None:
    """Copy a log that is too large, and empty it. It cannot be renamed, since side processes hold it open."""
    with contextlib.suppress(OSError):
        if log.stat().st_size > _LARGEST_LOG_BYTES:
            with contextlib.suppress(OSError):  # on a full disk, emptying it matters more
                shutil.copyfile(log, log.with_name(f"{log.name}.1"))
            os.truncate(log, 0)
