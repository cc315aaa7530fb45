"""Compares what two versions did on many inputs, and picks the most convincing counterexample.

What counts as a difference on one input is in `differences.py`.
"""

import json

from skyd_daemon.judge.worker import float_scale, volatile_text
from skyd_daemon.judge.worker.differences import Observed, first_difference
from skyd_daemon.judge.worker.inputs.render import call_text
from skyd_daemon.judge.worker.inputs.simplify import complexity
from skyd_daemon.judge.worker_api import Compare, Comparison, InputSpace
from skyd_protocol.verdicts import Counterexample


def compare(request: Compare) -> Comparison:
    """Return the simplest input on which the versions differ, preferring one on which the original returns."""
    space = request.space

    def rank(position: int) -> tuple[bool, tuple[int, int, str]]:
        original_raised = '"raised": ' in request.expected[position]  # cheaper than parsing every observation
        return original_raised, complexity(request.recipes[position])

    messages_differ = False
    for position in sorted(range(len(request.recipes)), key=rank):
        recipe = request.recipes[position]
        original = _read(request.expected[position], space)
        rewrite = _read(request.seen[position], space)
        difference = first_difference(original, rewrite, float_scale.tolerance_for(space, recipe))
        if difference:
            counterexample = Counterexample(call_text(space, recipe), difference.original, difference.rewrite)
            return Comparison(position, counterexample)
        if original.get("message") != rewrite.get("message"):
            messages_differ = True
    return Comparison(messages_differ=messages_differ)


def _read(text: str, space: InputSpace) -> Observed:
    """Parse an observation, and remove from its messages what differs between two runs of the original."""
    observed: Observed = json.loads(text)
    for key in observed.keys() & volatile_text.TEXT_KEYS:
        if space.volatile_words:
            observed[key] = volatile_text.masked(observed[key], set(space.volatile_words))
        if space.has_workers and key != "files":
            observed[key] = _sorted_messages(observed[key])
    return observed


def _sorted_messages(messages: str | list[list[str]]) -> str | list[list[str]]:
    """Sort the lines of a stream, or a list of records. Threads and processes write them in no fixed order."""
    if isinstance(messages, str):
        return "".join(sorted(messages.splitlines(keepends=True)))
    return sorted(messages)
