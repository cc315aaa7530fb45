"""Reads a search's candidates out: their texts, their diffs, and the edit that accepts one."""

import asyncio
import difflib
import io

from skyd_daemon.problems.kind import AcceptRequest, OpenOptions, Outdated
from skyd_daemon.problems.kinds import kind_of
from skyd_daemon.problems.masked import opening_masked, without_secret_cases
from skyd_daemon.search.attempt.tasks import artifacts_of, text_of
from skyd_daemon.search.registry import Registry
from skyd_daemon.search.search import Search
from skyd_daemon.secrets.project import ProjectSecrets
from skyd_protocol.errors import NotFound
from skyd_protocol.events import Dismissed, Withdrawn
from skyd_protocol.records import Candidate, Edit, Source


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
    kind, candidate = kind_of(await search.event_log.definition()), _candidate(search, name)
    request = AcceptRequest(
        ref=search.ref,
        results_folder=str(search.folder),
        info=search.ledger.started.problem,
        candidate=candidate,
        was_named=bool(name),
        source=await text_of(registry.journal, candidate.source),
        text=text,
    )
    try:
        return await kind.accept(request, _options(registry, search))
    except Outdated as refusal:
        await search.event_log.annotate(Withdrawn(str(refusal), refusal.by_own_file, refusal.lost))
        raise


async def as_test(registry: Registry, search: Search) -> str:
    kind = kind_of(await search.event_log.definition())
    secrets = ProjectSecrets(kind.secret_sources, registry.machine.scanner)
    async with opening_masked(secrets):
        test = await kind.export_test(search.ref, _options(registry, search))
    return await asyncio.to_thread(without_secret_cases, test, await secrets.mask())


def _options(registry: Registry, search: Search) -> OpenOptions:
    return OpenOptions(registry.machine, search.ledger.spec.seed, search.ledger.added_calls)


async def dismiss(search: Search, accepted: str | None) -> None:
    await search.event_log.annotate(Dismissed(accepted and _candidate(search, accepted).candidate_id))


def _candidate(search: Search, name: str | None) -> Candidate:
    candidates = search.ledger.population.candidates
    if found := candidates.get(name) if name else search.summary().selected:
        return search.ledger.as_result(found)
    if not (name and candidates):
        raise NotFound(f"{search.ref} has no candidate with a score.")
    first, last = next(iter(candidates)), next(reversed(candidates))
    raise NotFound(f"{search.ref} has no candidate {name!r}. Its candidates are {first} to {last}.")


async def _diff(registry: Registry, search: Search, source: str) -> str:
    kind = kind_of(await search.event_log.definition())
    original = await text_of(registry.journal, search.ledger.original_source)
    before, after = await kind.diff(original, source, registry.machine)
    diffs = [await asyncio.to_thread(_unified, before[path], after[path], f"a/{path}", f"b/{path}") for path in after]
    return "".join(diffs)


def _unified(before: str, after: str, old_name: str, new_name: str) -> str:
    old, new = ([line.rstrip("\n") for line in io.StringIO(text, newline=None)] for text in (before, after))
    return "".join(f"{line}\n" for line in difflib.unified_diff(old, new, old_name, new_name, lineterm=""))
