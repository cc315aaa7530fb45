"""Makes a profiled Python ready to be sampled, and holds it until it is. `sampler.py` has the other side."""

import contextlib
import os
import time

from ..effects.after_import import after_import
from ..sandbox import kernel
from .names import WAITING_FOLDER

_POLLING_SECONDS = 0.002

_has_begun = False


def begin(notes: str, host: int) -> None:
    """`host` is the process whose children take the samples. Only the first call counts."""
    global _has_begun
    if _has_begun:
        return
    _has_begun = True
    _allow_sampling(host)
    os.register_at_fork(after_in_child=lambda: _allow_sampling(host))
    after_import("asyncio", _watch_event_loops)

    request = os.path.join(notes, WAITING_FOLDER, str(os.getpid()))
    open(request, "wb").close()
    while os.path.exists(request):
        time.sleep(_POLLING_SECONDS)


def _allow_sampling(host: int) -> None:
    """Many systems let only a process's ancestors read its memory, unless it names another."""
    with contextlib.suppress(OSError):  # this system has no such rule
        kernel.prctl(kernel.SET_PTRACER, host)


def _watch_event_loops(_module: object) -> None:
    from . import awaits

    awaits.install()
