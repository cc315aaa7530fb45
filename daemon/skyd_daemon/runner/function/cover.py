"""The job that runs inputs through the probed code (see `branches`), and says how to get further."""

import contextlib
import time
from collections.abc import Iterator

from ..effects.access import denial
from ..effects.watcher import Effects
from ..values import databases
from ..values.trees import Writer
from ..wire import Message
from . import call as calling
from . import probes
from .call import Call, CallTimeout
from .circumstances import applied
from .load import LoadedFunction
from .probes import Probe

_DEPTH = 2000
_HINTS_FOR_A_SITE = 3


def cover(target: LoadedFunction, params: Message) -> Iterator[Message]:
    """Yield each input's features, and as `hints` the operands of comparisons that have yet to fall every way."""
    reached = set(params["reached"])
    best: dict[int, list[float]] = {}
    deadline = time.monotonic() + params["seconds"]
    effects = Effects(target, closely=True, allowed=params["allowed"])
    with contextlib.closing(effects), probes.installed(target) as probe:
        for recipe, seconds in params["inputs"]:
            status = "timed out"
            probe.clear()
            with calling.gentle_limit(seconds):
                status = _run(target, recipe, effects, probe)
            if status != "returned":
                databases.close_abandoned()
            features = [] if status in ("unbuilt", "denied") else probe.features
            reached.update(features)
            hints = []
            for site, (distance, left, right) in probe.near.items():
                told = best.setdefault(site, [])
                is_news = len(told) < _HINTS_FOR_A_SITE or distance < min(told)
                if is_news and not reached >= {site, site + 1, site + 2}:
                    told.append(distance)
                    hints.append([site, ascii(left), ascii(right)])
            yield {"status": status, "features": features, "hints": hints}
            if time.monotonic() > deadline:
                return


def _run(target: LoadedFunction, recipe: str, effects: Effects, probe: Probe) -> str:
    calling.seed()
    try:
        call = Call(target, recipe, _DEPTH)
    except Exception:  # noqa: BLE001 - constructors are the user's code
        return "unbuilt"
    probe.clear()
    with effects.listening(), applied(call.circumstances, target, effects.logs, probe):
        calling.make([call])
        with contextlib.suppress(RecursionError):
            Writer(_DEPTH).top(call.result)  # reads the iterators that lie within it
    if effects.take_denial() or probe.denial or denial(call.error):
        return "denied"
    if isinstance(call.error, CallTimeout):
        return "timed out"
    return "raised" if call.error else "returned"
