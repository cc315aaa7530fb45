"""Reads a search's candidates out: their texts, their diffs, and the edit that accepts one."""

import asyncio
import difflib
import io
from pathlib import Path

from msgspec.structs import replace

from skyd_daemon.problems.function import accept
from skyd_daemon.problems.masked import opening_masked, without_secret_cases
from skyd_daemon.search.attempt.tasks import artifacts_of, text_of
from skyd_daemon.search.registry import Registry
from skyd_daemon.search.search import Search
from skyd_daemon.secrets.project import ProjectSecrets
from skyd_protocol.errors import NotFound, Refused
from skyd_protocol.events import Dismissed, Withdrawn
from skyd_protocol.records import BASELINE_ID, Candidate, Edit, Source
from skyd_protocol.specs import FunctionSpec


async def source(registry: Registry, search: Search, name: str | None, with_diff: bool) -> Source:
    candidate = _candidate(search, name)
    text, prompt, reply = [
        digest and await registry.journal.text(digest)
        for digest in (candidate.source, candidate.prompt, candidate.reply)
    ]
    diff = await _diff(registry, search, text) if with_diff and text and candidate.attempt else ""
    return Source(candidate, text, diff, prompt, reply, await artifacts_of(registry.journal, candidate))


async def change(registry: Registry, search: Search, name: str | None, original: bool) -> str:
    """Of a function, this leaves out the file around it, so it costs the worker nothing while that is judging."""
    candidate, ledger = _candidate(search, name), search.ledger
    parent = None if original else ledger.population.candidates.get(candidate.parent_id or "")
    digests = parent.source if parent else ledger.original_source, candidate.source
    before, after = [await text_of(registry.journal, each) for each in digests]
    names = parent.candidate_id if parent else "original", candidate.candidate_id
    return await asyncio.to_thread(_unified, before, after, *names) if after else ""


async def accept_edit(registry: Registry, search: Search, name: str | None, text: str) -> Edit:
    ledger, spec = search.ledger, await search.record.definition()
    if not isinstance(spec, FunctionSpec):
        raise Refused(
            f"{search.ref} is not about a function in a file. Its result is in {search.summary().folder}/best."
        )
    candidate = _candidate(search, name)
    if candidate.candidate_id == BASELINE_ID or not candidate.source:
        cause = f"{candidate.candidate_id} is the original" if name else f"{search.ref} has found nothing faster"
        raise Refused(f"{cause}, so there is nothing to accept.")
    acceptance = accept.Acceptance(spec, ledger.started.problem, registry.machine, ledger.spec.seed, ledger.added_calls)
    secrets = ProjectSecrets(replace(spec, text=text), registry.machine.scanner)
    try:
        async with opening_masked(secrets):
            edit = await acceptance.edit(candidate, await registry.journal.text(candidate.source), text)
    except accept.Outdated as refusal:
        await search.record.remark(Withdrawn(str(refusal), refusal.by_own_file, refusal.lost))
        raise
    return replace(edit, judgement=await secrets.masked(edit.judgement))


async def as_test(registry: Registry, search: Search) -> str:
    if not isinstance(spec := await search.record.definition(), FunctionSpec):
        raise Refused(
            f"{search.ref} is not about a function, so it has no behaviour to pin. Its evaluator is its test."
        )
    secrets = ProjectSecrets(spec, registry.machine.scanner)
    async with opening_masked(secrets):
        test = await accept.as_test(spec, registry.machine, search.ledger.spec.seed, search.ledger.added_calls)
    return await asyncio.to_thread(without_secret_cases, test, await secrets.mask())


async def dismiss(search: Search, accepted: str | None) -> None:
    await search.record.remark(Dismissed(accepted and _candidate(search, accepted).candidate_id))


def _candidate(search: Search, name: str | None) -> Candidate:
    candidates = search.ledger.population.candidates
    if found := candidates.get(name) if name else search.summary().selected:
        return search.ledger.as_result(found)
    if not (name and candidates):
        raise NotFound(f"{search.ref} has no candidate with a score.")
    first, last = next(iter(candidates)), next(reversed(candidates))
    raise NotFound(f"{search.ref} has no candidate {name!r}. Its candidates are {first} to {last}.")


async def _diff(registry: Registry, search: Search, source: str) -> str:
    spec, original = await search.record.definition(), search.ledger.original_source
    if isinstance(spec, FunctionSpec):
        name, texts = Path(spec.path).name, (spec.text, await accept.with_rewrite(spec, source, registry.machine))
    else:
        name, texts = f"solution{spec.suffix}", (await text_of(registry.journal, original), source)
    return await asyncio.to_thread(_unified, *texts, f"a/{name}", f"b/{name}")


def _unified(before: str, after: str, old_name: str, new_name: str) -> str:
    old, new = ([line.rstrip("\n") for line in io.StringIO(text, newline=None)] for text in (before, after))
    return "".join(f"{line}\n" for line in difflib.unified_diff(old, new, old_name, new_name, lineterm=""))
