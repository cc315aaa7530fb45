"""Works out the edits that put a faster candidate into the user's files. Only a client ever makes them."""

import asyncio
import contextlib
from pathlib import Path

from msgspec.structs import replace

from skyd_daemon.candidate import CandidateCode
from skyd_daemon.problems.files import changed_files
from skyd_daemon.problems.function.problem import FunctionProblem
from skyd_daemon.problems.function.target import Target
from skyd_daemon.problems.kind import AcceptRequest, OpenOptions, Outdated
from skyd_daemon.problems.masked import opening_masked
from skyd_daemon.secrets.project import ProjectSecrets, SecretSources
from skyd_daemon.source_api import Relocate
from skyd_protocol import rewrites
from skyd_protocol.errors import Refused
from skyd_protocol.fixes import EvolveAgain
from skyd_protocol.records import BASELINE_ID, Edit, FileEdit, hash_of
from skyd_protocol.specs import FunctionSpec
from skyd_protocol.verdicts import Judgement, Verdict


async def accept(spec: FunctionSpec, request: AcceptRequest, options: OpenOptions) -> Edit:
    """The edits, with the project's secrets masked in the verdict that comes with them."""
    judgement = require_faster(request)
    sources = SecretSources((Path(spec.path).parent,), unsaved_module=request.text, has_chosen_variables=True)
    secrets = ProjectSecrets(sources, options.machine.scanner, options.variables)
    async with opening_masked(secrets):
        edit = await _edit(spec, request, judgement, options)
    return replace(edit, judgement=await secrets.masked(edit.judgement))


def require_faster(request: AcceptRequest) -> Judgement:
    name, judgement = request.candidate.candidate_id, request.candidate.judgement
    if name == BASELINE_ID or not request.source:
        cause = f"{name} is the original" if request.was_named else f"{request.ref} has found nothing faster"
        raise Refused(f"{cause}, so there is nothing to accept.")
    if judgement is None or judgement.verdict is not Verdict.FASTER:
        cause = f"its verdict is {judgement.verdict}" if judgement else "it has no verdict"
        raise Refused(f"{name} cannot be accepted: {cause}, and only a faster candidate can be.")
    return judgement


async def _edit(spec: FunctionSpec, request: AcceptRequest, judgement: Judgement, options: OpenOptions) -> Edit:
    """What is written must be what was judged, so the candidate is judged again if anything around it has changed."""
    worker, name = options.machine.worker, request.candidate.candidate_id
    before = await Target.find(spec, worker)
    function, sections = rewrites.split(request.source)
    relocation = await worker.call(Relocate(Path(spec.path).name, before.location, request.text, function))
    now = await Target.find(replace(spec, text=request.text, name=None, line=relocation.line), worker)
    candidate = await now.candidate(request.source, fingerprint=name)

    changed_imports = await asyncio.to_thread(changed_files, request.info.files)
    has_code_changed = relocation.context_changed or bool(changed_imports)
    has_new_calls = judgement.added_calls < len(options.added_calls)
    # Any file may have gained a caller of a helper that the candidate changes.
    if has_code_changed or has_new_calls or sections:
        judgement = await _judge_again(now.spec, candidate, options)

    if judgement.verdict is Verdict.FASTER:
        files = await _file_edits(now, candidate)
        return Edit(name, candidate.files[now.project.file], judgement, has_code_changed, files)
    if has_code_changed:
        message = refusal(f"Code that {before.function.name} uses has changed", name, judgement)
        raise Outdated(message, by_own_file=not changed_imports, lost=_lost_paragraphs(before, request.text))
    cause = "A call has been added" if has_new_calls else "Its callers have been checked again"
    raise Refused(refusal(cause, name, judgement), EvolveAgain())


async def _judge_again(spec: FunctionSpec, candidate: CandidateCode, options: OpenOptions) -> Judgement:
    async with contextlib.aclosing(await FunctionProblem.open(spec, options)) as problem:
        return await problem.judge(candidate)


async def _file_edits(target: Target, candidate: CandidateCode) -> tuple[FileEdit, ...]:
    before = await target.texts_of(candidate.files)
    return tuple(
        FileEdit(str(target.project.root / path), hash_of(before[path]), text)
        for path, text in candidate.files.items()
        if text != before[path]
    )


def refusal(cause: str, name: str, judgement: Judgement) -> str:
    sentences = [f"{cause}, and the verdict on {name} is now {judgement.verdict}."]
    if why := judgement.counterexample or judgement.error:
        sentences.append(str(why))
    return " ".join(sentences)


def _lost_paragraphs(before: Target, text: str) -> tuple[str, ...]:
    """The paragraphs of code that the function used in its own file, and that the new text lacks."""
    paragraphs = [paragraph.strip() for paragraph in before.function.context.split("\n\n")]
    return tuple(paragraph for paragraph in paragraphs if paragraph in before.spec.text and paragraph not in text)
