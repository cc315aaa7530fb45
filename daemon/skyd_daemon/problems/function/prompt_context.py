"""What opening a function has shown that is worth telling: a profile for the agent, and notes for the user."""

from skyd_daemon.execution.machine import Machine
from skyd_daemon.judge.worker_api import Origin
from skyd_daemon.problems.function.setup import OpenFunction
from skyd_daemon.runner.messages.calls import LineProfile
from skyd_protocol.phrases import some_of
from skyd_protocol.records import hash_of

_MOST_PROFILES = 256
_SHOWN_BRANCHES = 3


async def profile(opened: OpenFunction, machine: Machine) -> str:
    """The original's costly lines. Their shares are coarse and are remembered, so that one seed gives one prompt."""
    corpus, spec = opened.judge.corpus, opened.spec
    if corpus.insufficient_reason:
        return ""
    key = hash_of(repr((corpus.original.source, corpus.traits.space.context, spec.calls, spec.tests, corpus.seed)))
    if key not in machine.profiles:
        timing_inputs = await opened.judge.costly_inputs.timing()
        lines = await opened.original.profile(await timing_inputs.batch(timing_inputs.main, 0))
        machine.profiles.setdefault(key, _describe_costly_lines(lines))
        if len(machine.profiles) > _MOST_PROFILES:
            oldest = next(iter(machine.profiles))
            del machine.profiles[oldest]
    return machine.profiles[key]


def _describe_costly_lines(lines: list[LineProfile]) -> str:
    described = []
    for line in lines:
        if line.share > 0.5:
            described.append(f"over 50%: {line.text}")
        elif line.share > 0.15:
            described.append(f"15% to 50%: {line.text}")
    return "\n".join(described)


def notes(opened: OpenFunction) -> tuple[str, ...]:
    """Where the inputs come from, and what they miss."""
    corpus, tests = opened.judge.corpus, opened.tests
    lines = list(corpus.notes)
    from_tests = {case.input for case in corpus.cases if case.input.origin is Origin.TESTS}
    if from_tests:
        counts = f"Inputs from the project's tests: {len(from_tests)}."
        lines.insert(0, f"{counts} Tests that a faster rewrite must pass: {tests.count}.")

    branches = corpus.branches
    if branches.unreached:
        lines.append(
            f"The inputs reach {branches.reached} of the original's {branches.total} branches: "
            f"{some_of(branches.unreached, _SHOWN_BRANCHES)}. A --call can reach the rest."
        )
    return tuple(lines)
