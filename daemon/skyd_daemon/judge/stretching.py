"""Looks for a text on which a change gains, where the usual inputs show no difference in speed.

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
_LEAST_LIKELY_GAIN = 1.5
_MOST_GROUPS = 3


async def stretched_groups(comparer: Comparer, rewrite_source: str) -> list[TimingGroup]:
    """Return those on which one rough reading shows the most gain. The results are compared, as on any input."""
    oracle, corpus = comparer.oracle, comparer.corpus
    drawn = await oracle.worker.call(DrawStretched(oracle.space, (rewrite_source, corpus.original.source), corpus.seed))
    inputs = [Input(recipe, Origin.LARGE) for recipe in drawn]
    cases = await oracle.answers(inputs, _CALL_SECONDS, _MISSES)
    suite = await oracle.as_suite([case for case in cases if case.expected.status is CallStatus.RETURNED])
    observations = await comparer.pair.rewrite.observe(requests_for(suite))
    await comparer.compare(suite, observations)

    gains = {}
    for case, seen in zip(suite, observations, strict=True):
        recipe, seconds = case.input.recipe, case.expected.seconds
        if seconds > WORKING_SECONDS and seconds > _LEAST_LIKELY_GAIN * seen.seconds:
            group = TimingGroup(drawn[recipe], seconds, count=1, calls=(RealCall(recipe, 1, seconds),))
            gains[group] = seconds / (seen.seconds + WORKING_SECONDS)
    return sorted(gains, key=gains.__getitem__, reverse=True)[:_MOST_GROUPS]
