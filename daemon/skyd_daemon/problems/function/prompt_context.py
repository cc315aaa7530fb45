"""What opening a function has shown that is worth telling: to the model, and to the user."""

from skyd_daemon.execution.machine import Machine
from skyd_daemon.judge.corpus.corpus import Corpus
from skyd_daemon.judge.worker_api import Origin
from skyd_daemon.problems.function.setup import Opened
from skyd_protocol.phrases import some_of
from skyd_protocol.records import hash_of

_BANDS = ((0.5, "over 50%"), (0.15, "15% to 50%"))
_MOST_PROFILES = 256
_SHOWN_BRANCHES = 3


async def profile(opened: Opened, machine: Machine, seed: int) -> str:
    """The original's costly lines. They come in wide bands, and are remembered, so that one seed gives one prompt."""
    bench, spec = opened.bench, opened.spec
    if bench.doubt:
        return ""
    key = hash_of(repr((bench.source, bench.reference.domain.context, spec.calls, spec.tests, seed)))
    if key not in machine.profiles:
        await bench.workload.calibrate()
        lines = await bench.original.profile(await bench.workload.batch(bench.workload.main, 0))
        bands = [(next((name for least, name in _BANDS if each.share > least), None), each.text) for each in lines]
        machine.profiles.setdefault(key, "\n".join(f"{band}: {text}" for band, text in bands if band))
        if len(machine.profiles) > _MOST_PROFILES:
            del machine.profiles[next(iter(machine.profiles))]
    return machine.profiles[key]


def notes(bench: Corpus) -> tuple[str, ...]:
    said = list(bench.notes)
    if recorded := len({case.input for case in bench.cases if case.input.origin is Origin.TESTS}):
        said.insert(
            0,
            f"Inputs from the project's tests: {recorded}. Tests that a faster rewrite must pass: {bench.tests.count}.",
        )
    elif bench.tests.recipes and not any(case.input.is_example for case in bench.cases):
        said.append("The calls that the tests make cannot be made again without them, so they give no inputs.")
    if unreached := bench.branches.unreached:
        said.append(
            f"The inputs reach {bench.branches.reached} of the original's {bench.branches.total} branches: "
            f"{some_of(unreached, _SHOWN_BRANCHES)}. A --call can reach the rest."
        )
    return tuple(said)
