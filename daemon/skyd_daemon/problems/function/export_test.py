"""Exports the behaviour that was checked as a pytest file."""

from pathlib import Path

from skyd_daemon.judge import worker_api
from skyd_daemon.judge.corpus.oracle import QUICK_SECONDS, distinct
from skyd_daemon.problems.function.setup import Opened


async def as_test(opened: Opened) -> str:
    bench, project = opened.bench, opened.project
    # A test is not run in a sandbox, so it gets no input that touches files or processes.
    cases = [case for case in distinct(bench.cases) if not (case.expected.acts or case.expected.leaves_files)]
    recipes = [case.input.recipe for case in cases if case.input.is_example or case.expected.seconds < QUICK_SECONDS]
    state = sorted({name for case in cases for name in case.expected.sets})
    file, base = (
        str(each.relative_to(project.root)) for each in (Path(opened.spec.path).resolve(), project.search_path[0])
    )
    domain, worker = bench.reference.domain, bench.reference.worker
    draft = await worker.call(worker_api.DraftTest(domain, recipes, project.module, file, base, state))
    return await worker.call(worker_api.WriteTest(domain, draft, await bench.original.pin(draft.head, draft.cases)))
