"""Lets the searches on a function follow its file to a new name."""

import asyncio
import contextlib
import os
from pathlib import Path

from skyd_daemon.problems.kinds import kind_of
from skyd_daemon.search.registry import Registry
from skyd_protocol.errors import NotFound
from skyd_protocol.events import Moved, Started
from skyd_protocol.projects import project_root
from skyd_protocol.specs import ProblemSpec


async def follow(registry: Registry, path: str) -> None:
    """A search moves to `path` if its own file has gone from that project, and this one has its function unchanged.

    One that began at `path` moves back, since its file may have been away only for a while.
    """
    journal = registry.journal
    refs = await journal.refs_moved_from(path)
    for gone in await asyncio.to_thread(_gone_near, path, await journal.files()):
        refs += await journal.refs_on(gone, None)
    for ref in dict.fromkeys(refs):
        with contextlib.suppress(NotFound):  # it was removed meanwhile
            search = await registry.find(ref)
            if await asyncio.to_thread(_has_come_to, path, search.ledger.started, await search.event_log.definition()):
                await search.event_log.annotate(Moved(path))


def _gone_near(path: str, files: list[str]) -> list[str]:
    real = Path(path).resolve()
    missing = [Path(each) for each in files if not os.path.lexists(each)]
    return [str(each) for each in missing if real.is_relative_to(project_root(each.parent))]


def _has_come_to(path: str, started: Started, spec: ProblemSpec) -> bool:
    """A rename updates a file's ctime, so one that is older than the search is another copy."""
    was_saved = started.problem.on_disk != ""
    if not was_saved or not kind_of(spec).is_unchanged_in(started.problem, path):
        return False
    return os.stat(path).st_ctime > started.time
