"""What opening a function has shown: a briefing and a profile for the agent, and notes for the user."""

import asyncio
from collections.abc import Sequence

from skyd_daemon.execution.machine import Machine
from skyd_daemon.judge.worker_api import Label, Origin, SummariseCalls
from skyd_daemon.problems.base import Briefing
from skyd_daemon.problems.change.working_tree import python_files
from skyd_daemon.problems.function.setup import OpenFunction
from skyd_daemon.runner.messages.calls import LineProfile
from skyd_daemon.runner.messages.changes import Excerpt, FindSurroundings, Helper, Surroundings
from skyd_daemon.runner.test_paths import belongs_to_tests
from skyd_protocol.phrases import some_of
from skyd_protocol.records import hash_of

_MOST_PROFILES = 256
_SHOWN_BRANCHES = 3
_MOST_EXAMPLES = 3
_LONGEST_EXAMPLE_RECIPE = 1500


async def briefing(opened: OpenFunction, helpers: Sequence[Helper] = (), may_reveal: bool = True) -> Briefing:
    """With `may_reveal`, calls from the tests may be among the examples, and then no longer count as held out."""
    judge, project, worker = opened.judge, opened.target.project, opened.judge.pair.worker
    corpus, space = judge.corpus, judge.corpus.traits.space
    real_calls = corpus.timing_sources[-1].real_calls
    summary = await worker.call(SummariseCalls([call.recipe for call in real_calls]))

    small = [given for given in corpus.real_inputs if len(given.recipe) < _LONGEST_EXAMPLE_RECIPE]
    shown = [given for given in small if given.is_public]
    if may_reveal:
        private = [given for given in small if not given.is_public]
        shown += private[: (len(private) + 1) // 2]
    shown = shown[:_MOST_EXAMPLES]
    judge.corpus = corpus.with_revealed({given.recipe for given in shown})
    examples = [await worker.call(Label(space, given.recipe)) for given in shown]

    files = await asyncio.to_thread(python_files, project.root)
    others = [file for file in files if not belongs_to_tests(str(project.root), file)]
    keys = [f"{helper.file}::{helper.name}" for helper in helpers]
    job = FindSurroundings(opened.imported_files, others, list(summary.classes), keys)
    surroundings = await opened.original.find_surroundings(job)
    if surroundings is None:  # a huge project may take too long to search for callers
        alone = Excerpt(project.file, "", 1, opened.target.function.context, is_used=True, is_caller=False)
        surroundings = Surroundings([alone], "", [])
    return Briefing(
        root=project.root,
        file=project.file,
        interpreter=opened.spec.python,
        surroundings=surroundings,
        calls=summary.arguments,
        examples=tuple(examples),
        tolerance=space.tolerance,
        assumptions=space.assumptions,
    )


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
