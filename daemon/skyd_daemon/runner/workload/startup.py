"""What runs first in each Python that a workload starts. `host.py` has `sitecustomize` call `begin`.

What it imports adds to the time that is reported for the command.
"""

import importlib.machinery
import os
import sys

from ..effects.after_import import after_import
from ..sandbox import file_metadata


def begin(setup: str | None, notes: str, added_path: str, profiled_by: int | None) -> None:
    """`added_path` is what `PYTHONPATH` has gained. `profiled_by` is the process whose children take the samples."""
    after_import("multiprocessing", _allow_process_pools)
    file_metadata.ignore_refusals()
    if profiled_by:
        from . import sampled

        sampled.begin(notes, profiled_by)
    _run_hidden_sitecustomize(notes, added_path)
    if setup:
        try:
            exec(compile(setup, "<setup>", "exec", dont_inherit=True), {"__name__": "__main__"})
        except Exception as error:  # noqa: BLE001 - Python would go on after an error in `sitecustomize`
            os.write(2, f"The setup code raises {error!r}\n".encode(errors="replace"))
            os._exit(1)


def _run_hidden_sitecustomize(notes: str, added_path: str) -> None:
    """Run the one that Python would have found without ours."""
    own_path = os.environ["PYTHONPATH"].replace(added_path, "").split(os.pathsep)
    added = set(added_path.split(os.pathsep)) - set(map(os.path.abspath, filter(None, own_path))) | {notes}
    spec = importlib.machinery.PathFinder.find_spec(
        "sitecustomize", [entry for entry in sys.path if entry not in added]
    )
    if spec and spec.loader:
        from importlib.util import module_from_spec

        spec.loader.exec_module(module_from_spec(spec))


def _allow_process_pools(_module: object) -> None:
    from ..sandbox import process_pools

    process_pools.allow()
