"""Reads a search's candidates out: their texts, their diffs, and the edit that accepts one."""

import asyncio
import difflib
import io
from pathlib import Path

from skyd_daemon.problems.function import accepting
from skyd_daemon.search.registry import Registry
from skyd_daemon.search.search import Search
from skyd_protocol.errors import NotFound, Refused
from skyd_protocol.records import BASELINE_ID, Candidate, Edit, Source


async def source(registry: Registry, search: Search, name: str | None) -> Source:
    candidate = _candidate(search, name)
    text, prompt, reply = [
        digest and await registry.journal.text(digest)
        for digest in (candidate.source, candidate.prompt, candidate.reply)
    ]
    diff = ""
    if text and candidate.candidate_id != BASELINE_ID:
        spec = await registry.definition(search)
        after = await accepting.with_rewrite(spec, text, registry.machine)
        diff = await asyncio.to_thread(_diff, Path(spec.path).name, spec.text, after)
    return Source(candidate, text, diff, prompt, reply)


async def accept_edit(registry: Registry, search: Search, name: str | None, text: str) -> Edit:
    candidate = _candidate(search, name)
    if candidate.candidate_id == BASELINE_ID or not candidate.source:
        cause = f"{candidate.candidate_id} is the original" if name else f"{search.ref} has found nothing faster"
        raise Refused(f"{cause}, so there is nothing to accept.")
    ledger = search.ledger
    acceptance = accepting.Acceptance(
        await registry.definition(search), ledger.started.problem, registry.machine, ledger.spec.seed
    )
    return await acceptance.edit(candidate, await registry.journal.text(candidate.source), text)


def _candidate(search: Search, name: str | None) -> Candidate:
    candidates = search.ledger.population.candidates
    found = candidates.get(name) if name else search.ledger.summary().selected or candidates[BASELINE_ID]
    if found is None:
        raise NotFound(
            f"{search.ref} has no candidate {name!r}. Its candidates are {BASELINE_ID} to {next(reversed(candidates))}."
        )
    return found


def _diff(name: str, before: str, after: str) -> str:
    old, new = ([line.rstrip("\n") for line in io.StringIO(text, newline=None)] for text in (before, after))
    return "".join(f"{line}\n" for line in difflib.unified_diff(old, new, f"a/{name}", f"b/{name}", lineterm=""))
