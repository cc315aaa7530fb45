"""Reads a search's candidates out: their texts, their diffs, and the edit that accepts one."""

import asyncio
import difflib
import io
import itertools
import os
from collections.abc import Mapping

from skyd_daemon.errors import NeedsUser
from skyd_daemon.problems.kind import AcceptRequest, OpenOptions, Outdated
from skyd_daemon.problems.kinds import kind_of
from skyd_daemon.problems.masked import opening_masked, without_secret_cases
from skyd_daemon.search.attempt.tasks import artifacts_of, text_of
from skyd_daemon.search.registry import Registry
from skyd_daemon.search.search import Search
from skyd_daemon.secrets.project import ProjectSecrets
from skyd_protocol import folders, rewrites
from skyd_protocol.errors import NotFound
from skyd_protocol.events import Dismissed, Withdrawn
from skyd_protocol.records import Candidate, Edit, Refusal, Source


async def source(registry: Registry, search: Search, name: str | None, with_diff: bool) -> Source:
    """Return a candidate with its texts. Here and below, no `name` means the selected candidate."""
    journal, candidate = registry.journal, _candidate(search, name)
    text = await journal.text(candidate.source) if candidate.source else None
    prompt = await journal.text(candidate.prompt) if candidate.prompt else None
    reply = await journal.text(candidate.reply) if candidate.reply else None
    diff = ""
    if with_diff and text and (candidate.attempt or candidate.inherited):
        diff = await _diff_of_files(registry, search, text)
    return Source(candidate, text, diff, prompt, reply, await artifacts_of(journal, candidate))


async def refusals(registry: Registry, search: Search, offset: int, limit: int) -> list[Refusal]:
    found = []
    for answer, ending in itertools.islice(reversed(list(search.ledger.refused)), offset, offset + limit):
        prompt, reply = await registry.journal.text(answer.prompt), await registry.journal.text(answer.reply)
        found.append(Refusal(ending.attempt, ending.kind, ending.reason or "", answer.model, prompt, reply))
    return found


async def change(registry: Registry, search: Search, name: str | None, original: bool, against: str | None) -> str:
    """Return a candidate's diff against its parent, the `original`, or another candidate.

    For a function this leaves out the file around it, and so takes no time from the worker, which may be judging.
    """
    candidate, ledger = _candidate(search, name), search.ledger
    old = _candidate(search, against) if against else ledger.population.candidates.get(candidate.parent_id or "")
    if old and not original:
        old_name, old_digest = old.candidate_id, old.source
    else:
        old_name, old_digest = "original", ledger.original_source
    before = await text_of(registry.journal, old_digest)
    after = await text_of(registry.journal, candidate.source)
    if not after:
        return ""
    if ledger.started.problem.is_folder:
        return await _diff_of(folders.files_in(before), folders.files_in(after))
    before, after = rewrites.to_compare(before, after)
    return await asyncio.to_thread(_unified_diff, before, after, old_name, candidate.candidate_id)


async def accept_edit(
    registry: Registry, search: Search, name: str | None, text: str, variables: Mapping[str, str]
) -> Edit:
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
        return await kind.accept(request, await _options(registry, search, variables))
    except Outdated as refusal:
        await search.event_log.annotate(Withdrawn(str(refusal), refusal.by_own_file, refusal.lost))
        raise
    except NeedsUser as needs_user:  # a file has changed while the candidate was judged again
        raise needs_user.error from None


async def as_test(registry: Registry, search: Search, variables: Mapping[str, str]) -> str:
    """Return a pytest file that pins what the function does, without the cases that would show a secret."""
    kind = kind_of(await search.event_log.definition())
    options = await _options(registry, search, variables)
    secrets = ProjectSecrets(kind.secret_sources, registry.machine.scanner, options.variables)
    secret_variables = await secrets.secret_names(options.variables) if options.variables else ()
    async with opening_masked(secrets):
        test = await kind.export_test(search.ref, options, secret_variables)
    return await asyncio.to_thread(without_secret_cases, test, await secrets.mask())


async def _options(registry: Registry, search: Search, offered: Mapping[str, str]) -> OpenOptions:
    variables = await registry.variables.recall(search.ref, offered)
    return OpenOptions(registry.machine, search.ledger.spec.seed, search.ledger.added_calls, variables)


async def dismiss(search: Search, accepted: str | None) -> None:
    accepted_id = _candidate(search, accepted).candidate_id if accepted else None
    await search.event_log.annotate(Dismissed(accepted_id))


def _candidate(search: Search, name: str | None) -> Candidate:
    candidates = search.ledger.population.candidates
    found = candidates.get(name) if name else search.summary().selected
    if found:
        return search.ledger.as_result(found)
    if not name or not candidates:
        raise NotFound(f"{search.ref} has no candidate with a score.")
    first, last = next(iter(candidates)), next(reversed(candidates))
    raise NotFound(f"{search.ref} has no candidate {name!r}. Its candidates are {first} to {last}.")


async def _diff_of_files(registry: Registry, search: Search, source: str) -> str:
    """Return the diff of every file that a candidate changes, against the files as they were at the start."""
    kind = kind_of(await search.event_log.definition())
    original = await text_of(registry.journal, search.ledger.original_source)
    return await _diff_of(*await kind.diff(original, source, registry.machine))


async def _diff_of(before: Mapping[str, str], after: Mapping[str, str]) -> str:
    diffs = []
    for path in {**after, **before}:
        names = f"a/{path}" if path in before else os.devnull, f"b/{path}" if path in after else os.devnull
        diffs.append(await asyncio.to_thread(_unified_diff, before.get(path, ""), after.get(path, ""), *names))
    return "".join(diffs)


def _unified_diff(before: str, after: str, old_name: str, new_name: str) -> str:
    lines = difflib.unified_diff(_lines(before), _lines(after), old_name, new_name, lineterm="")
    return "".join(f"{line}\n" for line in lines)


def _lines(text: str) -> list[str]:
    """Split at line ends only. `splitlines` would also split at a form feed, or at U+2028 in a string."""
    return [line.rstrip("\n") for line in io.StringIO(text, newline=None)]
