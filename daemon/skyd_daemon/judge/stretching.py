"""Looks for a text on which a change gains, where the usual inputs show little difference in speed.

Many changes mend a cost that grows too fast on one kind of text, such as a long run of spaces. Tests seldom hold such a
text, and larger typical inputs do not either. So one piece of a real call's text is repeated many times.
"""

from skyd_daemon.judge.comparer import Comparer
from skyd_daemon.judge.corpus.oracle import requests_for
from skyd_daemon.judge.corpus.timing_inputs import WORKING_SECONDS, RealCall, TimingGroup
from skyd_daemon.judge.worker_api import DrawStretched, Input, Origin
from skyd_daemon.runner.messages.calls import CallStatus

_CALL_SECONDS = 0.25
_MISSES = 4
_LONG_ENOUGH_SECONDS = 0.005
_MOST_LENGTHENED = 24
_LEAST_LIKELY_GAIN = 1.4
_MOST_GROUPS = 3


async def stretched_groups(comparer: Comparer, rewrite_source: str) -> list[TimingGroup]:
    """Return those on which one rough reading shows the most gain. A text grows until the original is slow on it."""
    oracle, corpus = comparer.oracle, comparer.corpus
    request = DrawStretched(oracle.space, (rewrite_source, corpus.original.source), corpus.seed)
    all_series = await oracle.worker.call(request)
    gains: dict[TimingGroup, float] = {}
    while all_series := [series for series in all_series if series]:
        readings = await _readings(comparer, [series[0].recipe for series in all_series])
        still_quick = []
        for first, *longer in all_series:
            if first.recipe not in readings:
                continue
            original, rewrite = readings[first.recipe]
            if original > WORKING_SECONDS and original > _LEAST_LIKELY_GAIN * rewrite:
                group = TimingGroup(first.description, original, count=1, calls=(RealCall(first.recipe, 1, original),))
                gains[group] = original / (rewrite + WORKING_SECONDS)
            if original < _LONG_ENOUGH_SECONDS:
                still_quick.append(longer)
        all_series = still_quick[:_MOST_LENGTHENED]
    return sorted(gains, key=gains.__getitem__, reverse=True)[:_MOST_GROUPS]


async def _readings(comparer: Comparer, recipes: list[str]) -> dict[str, tuple[float, float]]:
    """Return each version's seconds where the original returns in time. The results are compared, as on any input."""
    inputs = [Input(recipe, Origin.LARGE) for recipe in dict.fromkeys(recipes)]
    cases = await comparer.oracle.answers(inputs, _CALL_SECONDS, _MISSES)
    suite = await comparer.oracle.as_suite([case for case in cases if case.expected.status is CallStatus.RETURNED])
    observations = await comparer.pair.rewrite.observe(requests_for(suite))
    await comparer.compare(suite, observations)
    pairs = zip(suite, observations, strict=True)
    return {case.input.recipe: (case.expected.seconds, seen.seconds) for case, seen in pairs}
