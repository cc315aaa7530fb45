"""What runs first in each Python that a workload starts. `host.py` has `sitecustomize` call `begin`.

What it imports adds to the time that is reported for the command.
"""

import os

from ..effects.after_import import after_import
from ..sandbox import file_metadata


def begin(setup: str | None, notes: str, profiled_by: int | None) -> None:
    """`profiled_by` is the process whose children take the samples."""
    after_import("multiprocessing", _allow_process_pools)
    file_metadata.ignore_refusals()
    if profiled_by:
        from . import sampled

        sampled.begin(notes, profiled_by)
    if setup:
        try:
            exec(compile(setup, "<setup>", "exec", dont_inherit=True), {"__name__": "__main__"})
        except Exception as error:  # noqa: BLE001 - Python would go on after an error in `sitecustomize`
            os.write(2, f"The setup code raises {error!r}\n".encode(errors="replace"))
            os._exit(1)


def _allow_process_pools(_module: object) -> None:
    from ..sandbox import process_pools

    process_pools.allow()
