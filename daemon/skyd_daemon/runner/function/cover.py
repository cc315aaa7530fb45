"""The job that finds which code each input runs, and gives hints for reaching more. `branches.py` explains how."""

import contextlib
import time
from collections.abc import Iterator

from .. import repeatable
from ..effects.access import denial
from ..effects.watcher import Effects
from ..messages.calls import CallCoverage, CallRequest, CallStatus, Cover, Operands
from ..values import databases
from ..values.trees import Writer
from . import call as calling
from . import probes
from .call import Call
from .circumstances import applied
from .limits import CallTimeout, lift_limits, soft_limit
from .load import LoadedFunction
from .probes import Probe

# After this many hints for one comparison, another is given only if its operands are closer than any before.
_FREE_HINTS = 3


def cover(target: LoadedFunction, job: Cover) -> Iterator[CallCoverage]:
    """Yield the features that each call hits, until the job's time is spent."""
    reached = set(job.reached)
    hinted_distances: dict[int, list[float]] = {}
    deadline = time.monotonic() + job.seconds
    # The probes come first, or putting them in would count as the first call's doing.
    with (
        probes.installed(target) as probe,
        contextlib.closing(Effects(target, closely=True, allowed_reads=job.allowed_reads)) as effects,
    ):
        for request in job.calls:
            status, needs_new_fork = CallStatus.TIMED_OUT, bool(target.site)  # unless the block gets to its end
            probe.clear()
            with soft_limit(request.seconds):
                status, needs_new_fork = _make_call(target, request, effects, probe)
            if status is not CallStatus.RETURNED:
                databases.close_abandoned()

            features = frozenset(() if status in (CallStatus.UNBUILT, CallStatus.DENIED) else probe.features)
            reached.update(features)
            yield CallCoverage(status, features, _new_hints(probe, reached, hinted_distances))
            if needs_new_fork or time.monotonic() > deadline:
                return


def _make_call(target: LoadedFunction, request: CallRequest, effects: Effects, probe: Probe) -> tuple[CallStatus, bool]:
    """Return how the call ended, and whether it has left its site unfit for another."""
    repeatable.begin_call()
    try:
        call = Call(target, request.recipe, request.depth)
    except Exception:  # noqa: BLE001 - constructors are the user's code
        return CallStatus.UNBUILT, False

    probe.clear()  # building the arguments may have run the function
    writer = Writer(request.depth, names=target.site.objects.names if target.site else {})
    with effects.listening(), applied(call.circumstances, target, effects.logs, probe):
        calling.make([call])
        with contextlib.suppress(RecursionError):
            writer.top(call.result)  # this reads the iterators that are nested in the result

    if target.site:
        lift_limits()
        target.site.tables.flush()
        taken = effects.take(writer, is_last=False)
        denied, needs_new_fork = taken.denial, taken.facts.disturbs or call.needs_new_fork_after
    else:
        denied, needs_new_fork = effects.take_denial(), False
    if denied or probe.denial or denial(call.error):
        return CallStatus.DENIED, needs_new_fork
    if isinstance(call.error, CallTimeout):
        return CallStatus.TIMED_OUT, needs_new_fork
    return CallStatus.RAISED if call.error else CallStatus.RETURNED, needs_new_fork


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
