"""What runs first in each Python that a workload starts. `host.py` has `sitecustomize` call `begin`."""

import contextlib
import os

from ..effects import metadata
from ..effects.after_import import after_import


def begin(setup: str | None, profiled_by: int | None) -> None:
    """`profiled_by` is the process whose children take the samples."""
    after_import("multiprocessing", _allow_process_pools)
    metadata.record_metadata()
    if profiled_by:
        _allow_sampling(profiled_by)
        os.register_at_fork(after_in_child=lambda: _allow_sampling(profiled_by))
        after_import("asyncio", _watch_event_loops)
    if setup:
        try:
            exec(compile(setup, "<setup>", "exec", dont_inherit=True), {"__name__": "__main__"})
        except Exception as error:  # noqa: BLE001 - Python would go on after an error in `sitecustomize`
            os.write(2, f"The setup code raises {error!r}\n".encode(errors="replace"))
            os._exit(1)


def _allow_process_pools(_module: object) -> None:
    from ..sandbox import process_pools

    process_pools.allow()


def _allow_sampling(host: int) -> None:
    """Many systems let only a process's ancestors read its memory, unless it names another."""
    from ..sandbox import kernel

    with contextlib.suppress(OSError):  # this system has no such rule
        kernel.prctl(kernel.SET_PTRACER, host)


def _watch_event_loops(_module: object) -> None:
    from . import awaits

    awaits.install()
