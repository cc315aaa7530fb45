"""The job that finds which code each input runs, and gives hints for reaching more. `branches.py` explains how."""

import contextlib
import time
from collections.abc import Iterator

from ..effects.access import denial
from ..effects.watcher import Effects
from ..messages.calls import CallCoverage, CallRequest, CallStatus, Cover, Operands
from ..values import databases
from ..values.trees import Writer
from . import call as calling
from . import probes
from .call import Call
from .circumstances import applied
from .limits import CallTimeout, soft_limit
from .load import LoadedFunction
from .probes import Probe

# After this many hints for one comparison, another is given only if its operands are closer than any before.
_FREE_HINTS = 3


def cover(target: LoadedFunction, job: Cover) -> Iterator[CallCoverage]:
    """Yield the features that each call hits, until the job's time is spent."""
    reached = set(job.reached)
    hinted_distances: dict[int, list[float]] = {}
    deadline = time.monotonic() + job.seconds
    effects = Effects(target, closely=True, allowed_reads=job.allowed_reads)
    with contextlib.closing(effects), probes.installed(target) as probe:
        for request in job.calls:
            status = CallStatus.TIMED_OUT  # it stays so if the limit interrupts the block
            probe.clear()
            with soft_limit(request.seconds):
                status = _make_call(target, request, effects, probe)
            if status is not CallStatus.RETURNED:
                databases.close_abandoned()

            features = frozenset(() if status in (CallStatus.UNBUILT, CallStatus.DENIED) else probe.features)
            reached.update(features)
            yield CallCoverage(status, features, _new_hints(probe, reached, hinted_distances))
            if time.monotonic() > deadline:
                return


def _make_call(target: LoadedFunction, request: CallRequest, effects: Effects, probe: Probe) -> CallStatus:
    calling.seed_generators()
    try:
        call = Call(target, request.recipe, request.depth)
    except Exception:  # noqa: BLE001 - constructors are the user's code
        return CallStatus.UNBUILT
    probe.clear()  # building the arguments may have run the function
    with effects.listening(), applied(call.circumstances, target, effects.logs, probe):
        calling.make([call])
        with contextlib.suppress(RecursionError):
            Writer(request.depth).top(call.result)  # this reads the iterators that are nested in the result
    if effects.take_denial() or probe.denial or denial(call.error):
        return CallStatus.DENIED
    if isinstance(call.error, CallTimeout):
        return CallStatus.TIMED_OUT
    return CallStatus.RAISED if call.error else CallStatus.RETURNED


def _new_hints(probe: Probe, reached: set[int], hinted_distances: dict[int, list[float]]) -> tuple[Operands, ...]:
    """Return the operands of the last call's comparisons, for those that have not yet had every outcome.

    `hinted_distances` records, for each comparison, how far apart the operands of its earlier hints were.
    """
    hints = []
    for site, (distance, left, right) in probe.near.items():
        less_equal_and_greater = {site, site + 1, site + 2}
        if less_equal_and_greater <= reached:
            continue
        earlier = hinted_distances.setdefault(site, [])
        if len(earlier) < _FREE_HINTS or distance < min(earlier):
            earlier.append(distance)
            hints.append(Operands(site, ascii(left), ascii(right)))
    return tuple(hints)
