"""Works out the edits that put a stack of steps into the user's files. Only a client ever makes them."""

import asyncio
import contextlib
from pathlib import Path

from skyd_daemon.problems.files import changed_files
from skyd_daemon.problems.function.accept import refusal, require_faster
from skyd_daemon.problems.kind import AcceptRequest, OpenOptions, Outdated
from skyd_daemon.problems.masked import opening_masked
from skyd_daemon.problems.workload.problem import WorkloadProblem
from skyd_daemon.problems.workload.profiling import secret_sources
from skyd_daemon.problems.workload.steps import Step, applied, source_of, steps_in, texts_of
from skyd_daemon.secrets.project import ProjectSecrets
from skyd_protocol.records import Edit, FileEdit, hash_of
from skyd_protocol.specs import WorkloadSpec
from skyd_protocol.verdicts import Judgement, Verdict


async def accept(spec: WorkloadSpec, request: AcceptRequest, options: OpenOptions) -> Edit:
    """What is written must be what was judged, so every step is judged again if any file that runs has changed."""
    judgement, name = require_faster(request), request.candidate.candidate_id
    steps = steps_in(request.source)
    secrets = ProjectSecrets(secret_sources(spec), options.machine.scanner, options.variables)
    async with opening_masked(secrets):
        before = await texts_of(steps, Path(spec.root))
        after = await applied(steps, before, options.machine.worker)
        changed = await asyncio.to_thread(changed_files, request.info.files)
        if changed:
            judgement = await _judge_again(spec, steps, options)
        if judgement.verdict is not Verdict.FASTER:
            message = refusal(f"{Path(changed[0]).name} has changed", name, judgement)
            raise Outdated(message, by_own_file=False, lost=())
    files = tuple(FileEdit(str(Path(spec.root, file)), hash_of(before[file]), text) for file, text in after.items())
    return Edit(name, "", await secrets.masked(judgement), bool(changed), files)


async def _judge_again(spec: WorkloadSpec, steps: list[Step], options: OpenOptions) -> Judgement:
    """Return the judgement of the whole stack, or of the first step that is no longer a gain."""
    async with contextlib.aclosing(await WorkloadProblem.open(spec, options)) as problem:
        for count in range(1, len(steps) + 1):
            judgement = (await problem.evaluate(await problem.restore(source_of(steps[:count])))).evaluation.judgement
            assert judgement
            if judgement.verdict is not Verdict.FASTER:
                break
    assert judgement
    return judgement
