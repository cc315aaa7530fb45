"""Exports the behaviour that was checked as a pytest file."""

import asyncio
from collections.abc import Collection, Mapping

from msgspec.structs import replace

from skyd_daemon.judge.corpus.oracle import QUICK_SECONDS, Case, distinct
from skyd_daemon.judge.worker_api import DraftTest, WriteTest
from skyd_daemon.problems.function.export_preamble import preamble
from skyd_daemon.problems.function.setup import OpenFunction

_END_OF_DOCSTRING = '"""\n\n'


async def write_test(opened: OpenFunction, variables: Mapping[str, str], secret_names: Collection[str]) -> str:
    """Return the test's source. The worker drafts it, the original runs the draft, and the worker completes it."""
    corpus = opened.judge.corpus
    worker = opened.judge.pair.worker
    project = opened.target.project
    space = corpus.traits.space
    # A test has no sandbox and the real clock, so it gets no input that touches files, processes or the time.
    cases = [case for case in distinct(corpus.cases) if _is_self_contained(case)]
    recipes = [case.input.recipe for case in cases if case.input.is_example or case.expected.seconds < QUICK_SECONDS]
    state = sorted({name for case in cases for name in case.expected.sets})
    import_root = str(project.search_path[0].relative_to(project.root))

    draft = await worker.call(DraftTest(space, recipes, project.module, project.file, import_root, state))
    first_steps = await asyncio.to_thread(preamble, project, corpus.preparation, variables, secret_names)
    draft = replace(draft, head=draft.head.replace(_END_OF_DOCSTRING, _END_OF_DOCSTRING + first_steps, 1))
    behaviours = await opened.original.record_expected(draft.head, draft.cases)
    return await worker.call(WriteTest(space, draft, behaviours))


def _is_self_contained(case: Case) -> bool:
    call = case.expected
    return not (case.input.is_at_site or call.acts or call.leaves_files or call.uses_clock)
